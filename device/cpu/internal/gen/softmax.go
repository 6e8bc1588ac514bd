package main

import "math"

func init() { define("softmax", "softmaxKernel", generateSoftmax) }

func generateSoftmax(k *kernel) {
	k.flushDenormals()
	row := k.newRow(k.arg("cols"))
	k.inBytes("cols")
	out, x, tops, sums, scale := k.get("out"), k.get("x"), k.get("tops"), k.get("sums"), k.splat(k.arg("scale"))
	k.repeat(k.arg("rows"), func() {
		top := row.extreme(largest, x, func([]register) {})
		sum, last := row.exponentials(out, x, top)
		factor := k.div(scale, sum)
		row.each(foldUnroll, func(s spot) {
			if s.mask != nil {
				s.write(k.mul(factor, last), out)
			} else {
				s.write(k.mul(factor, s.in(out)), out)
			}
		})
		k.ifSet(tops, func() {
			k.storeFirst(top, at(tops, 0))
			k.storeFirst(sum, at(sums, 0))
			k.ADDQ(imm(k.size), tops)
			k.ADDQ(imm(k.size), sums)
		})
		k.ADDQ(k.arg("cols"), out)
		k.ADDQ(k.arg("cols"), x)
	})
}

// exponentials writes exp(x − top) to out, and returns the sum in every lane. The partial vector stays in last,
// as a load must wait long for a masked store.
func (r row) exponentials(out, x, top register) (sum, last register) {
	sum, last = r.zero(), r.zero()
	lost := r.zero() // Kahan's correction, which long rows need
	r.walk(foldUnroll, func(group []spot) {
		next := group[0].in(x)
		var terms []register
		for _, s := range group {
			e := r.expNegative(r.sub(s.readPadded(x, r.constant(math.Inf(-1))), top))
			if terms = append(terms, e); s.mask != nil {
				r.store(e, last)
			} else {
				s.write(e, out)
			}
		}
		term := r.tree("VADD", terms)
		if len(group) == 1 {
			r.packed("VADD", term, sum, sum)
			return
		}
		r.prefetchNextRow(next, group[0].in(out), len(group)*r.bytes)
		term = r.add(term, lost)
		total := r.add(sum, term)
		r.packed("VSUB", r.sub(total, sum), term, lost)
		r.store(total, sum)
	})
	return r.fold("VADD", sum), last
}

// prefetchNextRow overlaps the wait for memory with the exponentials, which is the only pass that computes much.
func (k *kernel) prefetchNextRow(x, out mem, bytes int) {
	for _, place := range []mem{x, out} {
		next := k.get("cols")
		k.ADDQ(place.Base, next)
		place.Base = next
		for offset := 0; offset < bytes; offset += 64 {
			k.PREFETCHT0(place.Offset(offset))
		}
	}
}
