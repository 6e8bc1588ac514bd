package nn

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// Radial is a layer of Gaussian radial-basis units, y = exp(−|x − c|² / 2σ²), each of which learns its centre c and width σ.
// Its parameters are "centre", of units × inputs, and "log_width", which holds ln σ. The centres start as
// standard normal points, which suits standardised inputs.
type Radial struct {
	Units int     `json:"units"`
	Width float64 `json:"-"` // the first σ; 0 means √(inputs / 2)
}

// Plan implements [Layer].
func (l Radial) Plan(in Shape) (Shape, []Parameter, error) {
	if l.Units < 1 {
		return nil, nil, fmt.Errorf("it has %d units but needs at least 1", l.Units)
	}
	sigma := l.Width
	if sigma == 0 {
		sigma = math.Sqrt(float64(in.Len()) / 2)
	}
	centre := Parameter{Name: "centre", Shape: Shape{l.Units, in.Len()}, Draw: normal(1)}
	centre.axes, centre.order = channelsLast(l.Units, in)
	width := Parameter{Name: "log_width", Shape: Shape{l.Units}, Draw: func(*rand.Rand) float64 { return math.Log(sigma) }}
	return Shape{l.Units}, []Parameter{centre, width}, checkAmount("the width", l.Width)
}

type radialKernel[T tensor.Float] struct{ units int }

// measure sets h = |x − c|², and returns the centres and 1/σ².
func (k radialKernel[T]) measure(q *device.Queue, h tensor.Tensor[T], s Signals[T]) (centres, precision tensor.Tensor[T]) {
	centres, precision = s.Parameters[0].Reshape(k.units, -1), tensor.New[T](q, k.units)
	tensor.SquaredDistances(q, h, s.X, centres)
	tensor.Map(q, device.Map{Func: device.Exp, A: -2}, precision, s.Parameters[1], tensor.Tensor[T]{})
	return centres, precision
}

func (k radialKernel[T]) Forward(q *device.Queue, s Signals[T]) {
	_, precision := k.measure(q, s.Y, s)
	tensor.Mul(q, s.Y, s.Y, precision)
	tensor.Map(q, device.Map{Func: device.Exp, A: -0.5}, s.Y, s.Y, tensor.Tensor[T]{})
}

// Backward takes g = dy·y / σ². Then d(ln σ) = Σ g·h and dc = Σ g·(x − c) over the rows, and dx = Σ g·(c − x) over the units.
func (k radialKernel[T]) Backward(q *device.Queue, s Signals[T]) {
	h, g := tensor.New[T](q, s.Y.Shape()...), tensor.New[T](q, s.Y.Shape()...)
	centres, precision := k.measure(q, h, s)
	tensor.Mul(q, g, s.DY, s.Y)
	tensor.Mul(q, g, g, precision)
	if s.Gradients != nil {
		tensor.Dot(q, s.Gradients[1], g, h, 0)
		pull(q, s.Gradients[0].Reshape(k.units, -1), g.T(), centres, s.X)
	}
	if s.DX.Present() {
		pull(q, s.DX, g, s.X, centres)
	}
}

// pull sets dst[i] = Σ g[i, j]·(to[j] − from[i]).
func pull[T tensor.Float](q *device.Queue, dst, g, from, to tensor.Tensor[T]) {
	total := tensor.New[T](q, g.Size(0))
	tensor.Sum(q, total, g, 1)
	tensor.Mul(q, dst, from, total.Expand(1))
	tensor.Product[T]{Beta: -1}.MatMul(q, dst, g, to)
}
