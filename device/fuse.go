package device

import "slices"

// fuse joins each product that makes a weight gradient with the part of a later Update that consumes it,
// so that a backend need not write the gradient to memory and read it again.
func fuse(ops []Op) []Op {
	var fused []Op
	for _, op := range ops {
		if update, ok := op.(Update); ok {
			fused = appendUpdate(fused, update)
		} else {
			fused = append(fused, op)
		}
	}
	return fused
}

// appendUpdate adds u to ops, after carving out of it every gradient that a product in ops can deliver.
func appendUpdate(ops []Op, u Update) []Op {
	if u.W.Len() == 0 {
		return ops
	}
	for i, op := range slices.Backward(ops) {
		product, ok := op.(GEMM)
		if !ok || !feeds(product, u) || !canDelay(product, ops[i+1:]) {
			continue
		}
		start := product.C.Offset - u.G.Offset
		end := start + product.C.Len()
		ops = append(slices.Delete(ops, i, i+1), GEMMUpdate{product, u.part(start, end)})
		return appendUpdate(appendUpdate(ops, u.part(0, start)), u.part(end, u.W.Len()))
	}
	return append(ops, u)
}

// feeds reports whether a plain product writes a piece of u's gradient from inputs that u leaves alone.
func feeds(product GEMM, u Update) bool {
	c := product.C
	_, changed := u.Operands()
	return product.plain() && c.Buffer == u.G.Buffer && u.G.Offset <= c.Offset && c.Offset+c.Len() <= u.G.Offset+u.G.Len() &&
		!overlap([]View{product.A, product.B}, changed)
}

// canDelay reports whether op may run after the later operations instead of before them.
func canDelay(op Op, later []Op) bool {
	return !slices.ContainsFunc(later, func(other Op) bool { return !Independent(op, other) })
}

// Independent reports whether two operations may run in either order, or at once.
func Independent(a, b Op) bool {
	readsA, writesA := a.Operands()
	readsB, writesB := b.Operands()
	return !overlap(writesA, readsB) && !overlap(writesA, writesB) && !overlap(readsA, writesB)
}

func overlap(some, others []View) bool {
	return slices.ContainsFunc(some, func(v View) bool { return slices.ContainsFunc(others, v.overlaps) })
}
