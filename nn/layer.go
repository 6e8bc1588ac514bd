package nn

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// Shape is the shape of one sample: {features} for a vector, or {channels, height, width} for an image.
type Shape []int

// Len returns the number of values.
func (s Shape) Len() int {
	length := 1
	for _, size := range s {
		length *= size
	}
	return length
}

func (s Shape) String() string {
	sizes := make([]string, len(s))
	for i, size := range s {
		sizes[i] = strconv.Itoa(size)
	}
	return strings.Join(sizes, "×")
}

func (s Shape) image() bool { return len(s) == 3 }

// fits reports whether every size is positive and the values fit in one array.
func (s Shape) fits() bool {
	length := 1
	for _, size := range s {
		if size < 1 || size > device.MaxElements/length {
			return false
		}
		length *= size
	}
	return true
}

// Layer describes one layer of a network. It holds only settings, so it is safe to share and to use again.
// A layer from outside this package also implements [Kernel].
type Layer interface {
	// Plan returns the shape of the output for an input of the given shape, and the parameters that the layer learns.
	Plan(in Shape) (out Shape, parameters []Parameter, err error)
}

// Parameter describes an array that a layer learns.
type Parameter struct {
	Name      string                   // such as "weight"; unique within the layer
	Shape     Shape                    // of up to four axes
	Penalised bool                     // whether L2 applies to it
	Draw      func(*rand.Rand) float64 // returns an element's first value; nil means 0

	// A built-in layer may store the array otherwise than users see it: split into axes, and with those in another order.
	axes  Shape
	order []int
}

// Kernel computes a layer. Its methods queue tensor operations, which are recorded once and replayed for every batch,
// so they cannot read or write host values. They may allocate scratch tensors, which last until the method returns.
// They must treat each row on its own, and may be called from several goroutines at once.
type Kernel[T tensor.Float] interface {
	// Forward sets s.Y from s.X and s.Parameters.
	Forward(q *device.Queue, s Signals[T])
	// Backward sets s.Gradients, summed over the rows, and s.DX if that is present. It changes nothing else.
	Backward(q *device.Queue, s Signals[T])
}

// Signals holds what enters and leaves a layer for one batch. X, Y, DX and DY are contiguous matrices of one sample a row.
// Here, between layers, an image's values go by row, column and then channel.
type Signals[T tensor.Float] struct {
	In         Shape              // the shape of a row of X
	X, Y       tensor.Tensor[T]   // the input and the output
	DX, DY     tensor.Tensor[T]   // the gradients of the loss with respect to them; DX is absent where nothing needs it
	Parameters []tensor.Tensor[T] // in the order of [Layer.Plan]
	Gradients  []tensor.Tensor[T] // of the loss with respect to the parameters

	activation device.Activation // follows the layer; DY is the gradient of its input
	gate       device.Activation // made X; its derivative multiplies DX
	biasDY     tensor.Tensor[T]  // has the same sum for each channel as DY, and may be smaller
	noise      noise
}

// noise says which random numbers a layer draws.
type noise struct {
	seed uint64
	step tensor.Tensor[int32]
}

// gated returns X if DX takes a gate, as the fused operations want it.
func (s Signals[T]) gated() tensor.Tensor[T] {
	if s.gate.Kind == device.Linear {
		return tensor.Tensor[T]{}
	}
	return s.X
}
