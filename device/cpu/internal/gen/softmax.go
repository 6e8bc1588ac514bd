package main

import "math"

func init() {
	define("softmax", "softmaxKernel", generateSoftmax)
	define("softmax", "softmaxColumnsKernel", generateSoftmaxColumns)
}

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
		k.storeFirst(top, at(tops, 0))
		k.storeFirst(sum, at(sums, 0))
		k.ADDQ(imm(k.size), tops)
		k.ADDQ(imm(k.size), sums)
		k.ADDQ(k.arg("cols"), out)
		k.ADDQ(k.arg("cols"), x)
	})
}

// exponentials writes exp(x − top) to out, and returns the sum in every lane. The partial vector stays in last,
// as a load must wait long for a masked store.
func (r row) exponentials(out, x, top register) (sum, last register) {
	sum, last = r.zero(), r.zero()
	lost := r.zero() // Kahan's correction, which long rows need
	r.walk(2, func(group []spot) {
		next := group[0].in(x)
		terms := make([]register, len(group))
		r.interleave(len(group), func(i int) {
			terms[i] = r.expNegative(r.sub(group[i].readPadded(x, r.constant(math.Inf(-1))), top))
			if group[i].mask != nil {
				r.store(terms[i], last)
			} else {
				group[i].write(terms[i], out)
			}
		})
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

// generateSoftmaxColumns takes a cache line of columns at a time.
func generateSoftmaxColumns(k *kernel) {
	k.flushDenormals()
	k.inBytes("cols")
	vectors, column := 64/k.bytes, k.integer(imm(0))
	down := func(body func(v int, x mem)) {
		x := k.address("x", column)
		k.repeat(k.get("rows"), func() {
			k.interleave(vectors, func(v int) { body(v, at(x, v*k.bytes)) })
			k.ADDQ(imm(valueOf(k.pkg, "shortRows")*k.size), x)
		})
	}
	k.while(column, k.arg("cols"), func() {
		tops, sums, factors := make([]register, vectors), make([]register, vectors), make([]register, vectors)
		for v := range vectors {
			tops[v], sums[v] = k.load(k.constant(math.Inf(-1))), k.zero()
		}
		down(func(v int, x mem) { k.packed("VMAX", x, tops[v], tops[v]) })
		down(func(v int, x mem) {
			e := k.expNegative(k.sub(k.load(x), tops[v]))
			k.store(e, x)
			k.packed("VADD", e, sums[v], sums[v])
		})
		for v := range vectors {
			k.store(tops[v], at(k.address("tops", column), v*k.bytes))
			k.store(sums[v], at(k.address("sums", column), v*k.bytes))
			factors[v] = k.div(k.splat(k.arg("scale")), sums[v])
		}
		down(func(v int, x mem) { k.store(k.mul(factors[v], x), x) })
		k.ADDQ(imm(64), column)
	})
}
