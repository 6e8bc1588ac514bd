package cpu

import "github.com/warpfit/warpfit/device"

// output is where a product goes, and what happens to it on the way: C = f(alpha·product + beta·C + bias) ⊙ gate.
type output[T float] struct {
	c, bias, gate          matrices[T]
	alpha, beta            T
	activation, derivative formula[T]
	apply                  mapKernel[T]

	// consume, if set, gets each finished piece while that is in the cache. C need not receive it.
	consume func(t tile, piece grid[T])
}

func newOutput[T float](p *planner, c, bias device.View, activation device.Activation, gate device.Gate) *output[T] {
	o := &output[T]{c: matricesOf[T](c), alpha: 1, activation: activationFormula[T](device.Activate, activation), apply: newMapper[T](p)}
	if bias.Present() {
		o.bias = matrices[T]{elements[T](bias), bias.BatchStride, 0, 1}
	}
	if gate.Y.Present() && gate.Activation.Kind != device.Linear {
		o.gate, o.derivative = matricesOf[T](gate.Y), activationFormula[T](device.Backprop, gate.Activation)
	}
	return o
}

// fused reports whether a block kernel can apply the activation and the gate.
func (o *output[T]) fused() bool {
	return o.activation.kind <= device.ReLU && o.derivative.kind <= device.ReLU
}

// fuse gives a block that completes a tile as much of the epilogue as its kernel can do.
func (o *output[T]) fuse(b *block[T], t tile) {
	b.bias, b.biasNext = o.bias.from(t.batch, 0, t.col), o.bias.batch
	if o.fused() {
		b.relu = o.activation.kind == device.ReLU
		b.gate, b.gateRow, b.gateNext = o.gate.from(t.batch, t.row, t.col), o.gate.row, o.gate.batch
	}
}

// complete does what fuse left.
func (o *output[T]) complete(t tile, piece grid[T]) {
	if !o.fused() {
		o.activate(t, piece)
	}
	if o.consume != nil {
		o.consume(t, piece)
	}
}

func (o *output[T]) activate(t tile, piece grid[T]) {
	if o.activation.kind != device.Linear {
		o.apply.to(o.activation, piece, piece, grid[T]{}, t.rows, t.cols)
	}
	if o.gate.data != nil {
		o.apply.to(o.derivative, piece, piece, o.gate.in(t), t.rows, t.cols)
	}
}

// narrow is the number of columns below which a plain loop beats vectors.
const narrow = 8

// deliver takes a bare product through the whole epilogue. It needs dense rows, unless the tile is narrow.
func (o *output[T]) deliver(t tile, product grid[T]) {
	c, bias := o.c.in(t), o.bias.in(t)
	switch {
	case t.cols < narrow:
		o.deliverColumns(t, c, product, bias.data)
	case o.beta != 0:
		o.apply.to(formula[T]{function: device.Combine, a: o.alpha, b: o.beta}, c, product, c, t.rows, t.cols)
		if bias.data != nil {
			o.apply.to(formula[T]{function: device.Combine, a: 1, b: 1}, c, c, bias, t.rows, t.cols)
		}
	case bias.data != nil:
		o.apply.to(formula[T]{function: device.Combine, a: o.alpha, b: 1}, c, product, bias, t.rows, t.cols)
	default:
		o.apply.to(formula[T]{function: device.Affine, a: o.alpha}, c, product, grid[T]{}, t.rows, t.cols)
	}
	o.activate(t, c)
	if o.consume != nil {
		o.consume(t, c)
	}
}

func (o *output[T]) deliverColumns(t tile, c, product grid[T], bias []T) {
	alpha, beta := o.alpha, o.beta
	for j := range t.cols {
		var shift T
		if bias != nil {
			shift = bias[j]
		}
		to, sums := c.from(0, j), product.from(0, j)
		for r := range t.rows {
			u := alpha*sums[r*product.row] + shift
			if beta != 0 {
				u += beta * to[r*c.row]
			}
			to[r*c.row] = u
		}
	}
}
