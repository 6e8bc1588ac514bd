package nn

import (
	"fmt"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// Dense is a fully connected layer, y = W·x + b. It takes an image as [Flatten] would give it.
// Its parameters are "weight", of units × inputs, and "bias".
type Dense struct {
	Units int  `json:"units"`
	Init  Init `json:"-"`
}

// Plan implements [Layer].
func (l Dense) Plan(in Shape) (Shape, []Parameter, error) {
	if l.Units < 1 {
		return nil, nil, fmt.Errorf("it has %d units but needs at least 1", l.Units)
	}
	weight, bias, err := l.Init.parameters(l.Units, Shape{in.Len()}, 1)
	weight.axes, weight.order = channelsLast(l.Units, in)
	if l.byInput() {
		weight.order = append(weight.order[1:], 0)
	}
	return Shape{l.Units}, []Parameter{weight, bias}, err
}

// byInput reports whether the weights are stored as inputs × units. An input of 0 then spares a whole row of them,
// but rows shorter than a vector register would waste it.
func (l Dense) byInput() bool { return l.Units >= 16 }

// channelsLast returns the axes of an array that holds one input for each unit, and the order that matches a row of signals.
func channelsLast(units int, in Shape) (axes Shape, order []int) {
	if in.image() {
		return append(Shape{units}, in...), []int{0, 2, 3, 1}
	}
	return Shape{units, in.Len()}, []int{0, 1}
}

type denseKernel[T tensor.Float] struct{ Dense }

// matrix returns stored weights as inputs × units.
func (k denseKernel[T]) matrix(w tensor.Tensor[T]) tensor.Tensor[T] {
	if k.byInput() {
		return w.Reshape(-1, k.Units)
	}
	return w.Reshape(k.Units, -1).T()
}

// factors returns the two signals whose outer product is a sample's gradient, in the order in which the weights are stored.
func (k denseKernel[T]) factors(s Signals[T]) (left, right tensor.Tensor[T]) {
	if k.byInput() {
		return s.X, s.DY
	}
	return s.DY, s.X
}

func (k denseKernel[T]) Forward(q *device.Queue, s Signals[T]) {
	tensor.Product[T]{Bias: s.Parameters[1], Activation: s.activation}.MatMul(q, s.Y, s.X, k.matrix(s.Parameters[0]))
}

func (k denseKernel[T]) Backward(q *device.Queue, s Signals[T]) {
	if s.DX.Present() {
		tensor.Product[T]{GateOutput: s.gated(), Gate: s.gate}.MatMul(q, s.DX, s.DY, k.matrix(s.Parameters[0]).T())
	}
	if s.Gradients != nil {
		left, right := k.factors(s)
		tensor.MatMul(q, s.Gradients[0].Reshape(left.Size(1), -1), left.T(), right)
		tensor.Sum(q, s.Gradients[1], s.DY, 0)
	}
}
