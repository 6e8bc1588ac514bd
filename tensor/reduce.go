package tensor

import "github.com/warpfit/warpfit/device"

// Reduce folds x along an axis, as op.Reduction and op.Accumulate say. It is the general form of the functions beside it.
// In all of them dst has x's shape without that axis, or is contiguous and of as many elements.
// y is the second factor of [device.Dot], which broadcasts to x, and is otherwise the zero Tensor.
func Reduce[D device.Element, S Float](q *device.Queue, op device.Reduce, dst Tensor[D], x, y Tensor[S], axis int) {
	i, ok := x.axis(axis)
	if !ok {
		q.Fail(x.fail("%v has no axis %d", x.Shape(), axis).err)
		return
	}
	if kept := x.without(i); dst.rank != kept.rank || dst.size != kept.size {
		dst = dst.Reshape(kept.Shape()...)
	}
	reduceRows(q, op, dst.Expand(dst.rank), x.moveToEnd(i), y.broadcast(x.layout).moveToEnd(i))
}

func reduceRows[D device.Element, S Float](q *device.Queue, op device.Reduce, dst Tensor[D], x, y Tensor[S]) {
	if x.rank < maxRank || dst.mergeable(0) && x.mergeable(0) && y.mergeable(0) {
		op.Out, op.X, op.Y = dst.View(q), x.View(q), y.View(q)
		q.Run(op)
		return
	}
	for i := range x.size[0] {
		reduceRows(q, op, dst.entry(i), x.entry(i), y.entry(i))
	}
}

func (t Tensor[T]) moveToEnd(axis int) Tensor[T] {
	if t.buffer != nil && t.err == nil {
		size, stride := t.size[axis], t.stride[axis]
		t.layout = t.without(axis)
		t.size[t.rank], t.stride[t.rank] = size, stride
		t.rank++
	}
	return t
}

// Sum sets dst to the sums of x along an axis. dst holds x's type or float64.
func Sum[D, S Float](q *device.Queue, dst Tensor[D], x Tensor[S], axis int) {
	Reduce(q, device.Reduce{Reduction: device.Sum}, dst, x, Tensor[S]{}, axis)
}

// Dot sets dst to the sums of x·y along an axis. dst holds x's type or float64.
func Dot[D, S Float](q *device.Queue, dst Tensor[D], x, y Tensor[S], axis int) {
	Reduce(q, device.Reduce{Reduction: device.Dot}, dst, x, y, axis)
}

// Max sets dst to the largest elements of x along an axis.
func Max[T Float](q *device.Queue, dst, x Tensor[T], axis int) {
	Reduce(q, device.Reduce{Reduction: device.Max}, dst, x, Tensor[T]{}, axis)
}

// Min sets dst to the smallest elements of x along an axis.
func Min[T Float](q *device.Queue, dst, x Tensor[T], axis int) {
	Reduce(q, device.Reduce{Reduction: device.Min}, dst, x, Tensor[T]{}, axis)
}

// ArgMax sets dst to the places of the first largest elements of x along an axis.
func ArgMax[T Float](q *device.Queue, dst Tensor[int32], x Tensor[T], axis int) {
	Reduce(q, device.Reduce{Reduction: device.ArgMax}, dst, x, Tensor[T]{}, axis)
}

// ArgMin sets dst to the places of the first smallest elements of x along an axis.
func ArgMin[T Float](q *device.Queue, dst Tensor[int32], x Tensor[T], axis int) {
	Reduce(q, device.Reduce{Reduction: device.ArgMin}, dst, x, Tensor[T]{}, axis)
}

// Softmax sets each row of dst to exp(x) / Σ exp(x) for that row of x. Both are contiguous.
func Softmax[T Float](q *device.Queue, dst, x Tensor[T]) {
	q.Run(device.Softmax{Out: dst.View(q), X: x.View(q)})
}
