package tensor

import "github.com/warpfit/warpfit/device"

// Map computes dst = op.Func(x, y) element by element, with the constants in op. It is the general form of the
// functions beside it. In all of them the inputs broadcast to dst's shape, and dst may be the very same view as an input.
// An input that the function does not take is the zero Tensor.
func Map[D, S device.Element](q *device.Queue, op device.Map, dst Tensor[D], x, y Tensor[S]) {
	x, y = x.broadcast(dst.layout), y.broadcast(dst.layout)
	layouts := append(make([]*layout, 0, 3), &dst.layout)
	for _, input := range []*Tensor[S]{&x, &y} {
		if input.err != nil {
			q.Fail(input.err)
			return
		}
		if input.Present() {
			layouts = append(layouts, &input.layout)
		}
	}
	mergeAxes(layouts...)
	if dst.rank < maxRank {
		op.Out, op.X, op.Y = dst.View(q), x.View(q), y.View(q)
		q.Run(op)
		return
	}
	for i := range dst.size[0] {
		Map(q, op, dst.entry(i), x.entry(i), y.entry(i))
	}
}

// entry is Index along the first axis, for an operand that may be left out.
func (t Tensor[T]) entry(i int) Tensor[T] {
	if !t.Present() {
		return t
	}
	return t.Index(0, i)
}

// Fill sets every element to value.
func Fill[T device.Element](q *device.Queue, dst Tensor[T], value float64) {
	Map(q, device.Map{Func: device.Fill, C: value}, dst, Tensor[T]{}, Tensor[T]{})
}

// Copy sets dst = x, converting the elements if their types differ.
func Copy[D, S device.Element](q *device.Queue, dst Tensor[D], x Tensor[S]) {
	Map(q, device.Map{Func: device.Copy}, dst, x, Tensor[S]{})
}

// Clone returns a contiguous copy of x.
func Clone[T device.Element](q *device.Queue, x Tensor[T]) Tensor[T] {
	dst := New[T](q, x.Shape()...)
	Copy(q, dst, x)
	return dst
}

// Affine sets dst = a·x + b.
func Affine[T device.Element](q *device.Queue, dst Tensor[T], a float64, x Tensor[T], b float64) {
	Map(q, device.Map{Func: device.Affine, A: a, C: b}, dst, x, Tensor[T]{})
}

// Combine sets dst = a·x + b·y.
func Combine[T device.Element](q *device.Queue, dst Tensor[T], a float64, x Tensor[T], b float64, y Tensor[T]) {
	Map(q, device.Map{Func: device.Combine, A: a, B: b}, dst, x, y)
}

// Add sets dst = x + y.
func Add[T device.Element](q *device.Queue, dst, x, y Tensor[T]) { Combine(q, dst, 1, x, 1, y) }

// Sub sets dst = x − y.
func Sub[T device.Element](q *device.Queue, dst, x, y Tensor[T]) { Combine(q, dst, 1, x, -1, y) }

// Mul sets dst = x·y, element by element.
func Mul[T Float](q *device.Queue, dst, x, y Tensor[T]) {
	Map(q, device.Map{Func: device.Multiply, A: 1}, dst, x, y)
}

// Div sets dst = x / y, element by element.
func Div[T Float](q *device.Queue, dst, x, y Tensor[T]) { Binary(q, device.Divide, dst, x, y) }

// Unary sets dst = f(x) for a function of one input, such as [device.Exp] or [device.Sqrt].
func Unary[T device.Element](q *device.Queue, f device.Func, dst, x Tensor[T]) {
	Map(q, device.Map{Func: f, A: 1}, dst, x, Tensor[T]{})
}

// Binary sets dst = f(x, y) for a function of two inputs, such as [device.Maximum] or [device.Less].
func Binary[T device.Element](q *device.Queue, f device.Func, dst, x, y Tensor[T]) {
	Map(q, device.Map{Func: f, A: 1, B: 1}, dst, x, y)
}

// Activate sets y = f(u).
func Activate[T Float](q *device.Queue, f device.Activation, y, u Tensor[T]) {
	Map(q, device.Map{Func: device.Activate, Activation: f}, y, u, Tensor[T]{})
}

// Backprop sets du = dy·f′(u), given the output y = f(u).
func Backprop[T Float](q *device.Queue, f device.Activation, du, dy, y Tensor[T]) {
	Map(q, device.Map{Func: device.Backprop, Activation: f}, du, dy, y)
}

// Gather sets row r of dst to row index[r] of x, or to zeros if x has no such row. The rows of a vector are its elements.
func Gather[T device.Element](q *device.Queue, dst, x Tensor[T], index Tensor[int32]) {
	if index.Len() != dst.Size(0) {
		index = index.fail("%d indices cannot fill %v", index.Len(), dst.Shape())
	}
	GatherAt(q, dst, x, index, Tensor[int32]{})
}

// GatherAt is [Gather] with piece number cursor of a longer index, cut into pieces that each fill dst.
// The cursor is one value on the device, so that a replayed program can walk through the batches of an epoch.
func GatherAt[T device.Element](q *device.Queue, dst, x Tensor[T], index, cursor Tensor[int32]) {
	q.Run(device.Gather{Out: dst.asRows().View(q), X: x.asRows().View(q), Index: index.View(q), Cursor: cursor.View(q)})
}

// asRows returns the tensor with one row for each entry of its first axis.
func (t Tensor[T]) asRows() Tensor[T] {
	switch t.rank {
	case 1:
		return t.Expand(1)
	case 2:
		return t
	default:
		return t.Reshape(t.Size(0), t.without(0).Len())
	}
}
