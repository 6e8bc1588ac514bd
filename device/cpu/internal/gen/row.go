package main

import "github.com/mmcloughlin/avo/operand"

// row is a length that is cut into whole vectors and a partial one.
type row struct {
	*kernel
	full register // the bytes of the whole vectors
	rest op       // the elements of the partial one
	mask register // its lanes
}

// newRow prepares to walk along rows of n elements.
func (k *kernel) newRow(n op) row {
	full, rest := k.integer(n), k.integer(n)
	k.ANDQ(imm(-k.lanes), full)
	k.SHLQ(log2(k.size), full)
	k.ANDQ(imm(k.lanes-1), rest)
	return row{k, full, k.local(rest), k.firstLanes(rest)}
}

// storeRest writes the partial vectors of rows that lie stride apart, and may spoil the registers.
// AVX2's masked store is slow on many processors, and NEON has none, so they go by halves.
func (r row) storeRest(first mem, stride op, vectors ...register) {
	address := r.GP64()
	r.LEAQ(first, address)
	down := func(store func(v register, to mem)) {
		to := r.integer(address)
		for i, v := range vectors {
			if i > 0 {
				r.ADDQ(stride, to)
			}
			store(v, at(to, 0))
		}
	}
	if r.wide() {
		down(func(v register, to mem) { r.packed("VMOVU", v, r.mask, to) })
		return
	}
	for bytes := r.bytes / 2; bytes >= r.size; bytes /= 2 {
		r.TESTB(operand.U8(bytes/r.size), r.rest)
		r.unless(r.JE, func() {
			down(func(v register, to mem) {
				low := narrow(v, 16)
				r.emit(map[int]string{16: "VMOVUPS", 8: "VMOVSD", 4: "VMOVSS"}[bytes], low, to)
				if bytes == 16 {
					r.VEXTRACTF128(operand.U8(1), v, low)
				} else if bytes > r.size {
					r.VUNPCKHPD(low, low, low)
				}
			})
			r.ADDQ(imm(bytes), address)
		})
	}
}

// spot is the place of one vector in any row.
type spot struct {
	*kernel
	row    row
	index  register // bytes from the start of the row
	offset int      // and further bytes
	mask   register // nil for a whole vector
}

// in returns the spot's address in the row that starts at base.
func (s spot) in(base register) mem { return mem{Base: base, Index: s.index, Scale: 1, Disp: s.offset} }

// read returns the spot's vector, with zeros past the end of the row.
func (s spot) read(base register) register {
	if s.mask != nil {
		return s.loadMasked(s.mask, s.in(base), s.vector())
	}
	return s.load(s.in(base))
}

// readPadded is read, with the lanes of padding past the end of the row.
func (s spot) readPadded(base register, padding op) register {
	if s.mask != nil {
		return s.pick(s.mask, s.in(base), s.load(padding))
	}
	return s.load(s.in(base))
}

func (s spot) write(v, base register) {
	if s.mask != nil {
		s.row.storeRest(s.in(base), nil, s.load(v))
	} else {
		s.store(v, s.in(base))
	}
}

// walk emits loops along the row. body gets groups of unroll spots, then single ones, and then the partial one, if any.
func (r row) walk(unroll int, body func(group []spot)) {
	index := r.integer(imm(0))
	loop := func(vectors int, end op) {
		group := make([]spot, vectors)
		for i := range group {
			group[i] = spot{r.kernel, r, index, i * r.bytes, nil}
		}
		r.while(index, end, func() {
			body(group)
			r.ADDQ(imm(vectors*r.bytes), index)
		})
	}
	if unroll > 1 {
		end := r.GP64()
		r.LEAQ(at(r.full, -(unroll-1)*r.bytes), end)
		loop(unroll, end)
	}
	loop(1, r.full)
	r.ifSet(r.rest, func() { body([]spot{{r.kernel, r, index, 0, r.mask}}) })
}

// each is walk, for a body that treats every spot alike.
func (r row) each(unroll int, body func(spot)) {
	r.walk(unroll, func(group []spot) {
		for _, s := range group {
			body(s)
		}
	})
}
