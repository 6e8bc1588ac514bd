package nn

import (
	"cmp"
	"fmt"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// The paddings of a [Conv], with the size that each gives for an image of n, a kernel of k and a stride of 1.
const (
	Valid = tensor.Valid // n − k + 1
	Same  = tensor.Same  // n
	Full  = tensor.Full  // n + k − 1
)

// Conv is a convolution layer, which cross-correlates an image with a kernel for each output channel.
// Its parameters are "weight", of channels × input channels × height × width, and "bias".
type Conv struct {
	Channels int            `json:"channels"`
	Size     int            `json:"size"`             // the kernel's height
	Width    int            `json:"width,omitempty"`  // the kernel's width; 0 means Size
	Stride   int            `json:"stride,omitempty"` // 0 means 1
	Padding  tensor.Padding `json:"padding"`
	Init     Init           `json:"-"`
}

// MaxPool takes the largest value of each channel in a window that slides over an image.
type MaxPool struct {
	Size   int `json:"size"`             // the window's height
	Width  int `json:"width,omitempty"`  // the window's width; 0 means Size
	Stride int `json:"stride,omitempty"` // 0 sets the windows side by side
}

// AveragePool is [MaxPool] with the mean instead of the largest value.
type AveragePool MaxPool

// Plan implements [Layer].
func (l Conv) Plan(in Shape) (Shape, []Parameter, error) {
	if l.Channels < 1 {
		return nil, nil, fmt.Errorf("it has %d channels but needs at least 1", l.Channels)
	}
	if l.Padding > Full {
		return nil, nil, fmt.Errorf("there is no padding %d", l.Padding)
	}
	out, err := slide(in, l.window)
	if err != nil {
		return nil, nil, err
	}
	w := l.window(in)
	sees := Shape{in[0], w.KernelH, w.KernelW}
	weight, bias, err := l.Init.parameters(l.Channels, sees, w.KernelH*w.KernelW)
	weight.axes, weight.order = channelsLast(l.Channels, sees)
	out[0] = l.Channels
	return out, []Parameter{weight, bias}, err
}

// Plan implements [Layer].
func (l MaxPool) Plan(in Shape) (Shape, []Parameter, error) {
	out, err := slide(in, l.window)
	return out, nil, err
}

// Plan implements [Layer].
func (l AveragePool) Plan(in Shape) (Shape, []Parameter, error) { return MaxPool(l).Plan(in) }

func (l Conv) window(in Shape) device.Window {
	return l.Padding.Window(in[1], in[2], l.Size, cmp.Or(l.Width, l.Size), cmp.Or(l.Stride, 1))
}

func (l MaxPool) window(in Shape) device.Window {
	width := cmp.Or(l.Width, l.Size)
	w := Valid.Window(in[1], in[2], l.Size, width, cmp.Or(l.Stride, l.Size))
	across := Valid.Window(in[1], in[2], l.Size, width, cmp.Or(l.Stride, width))
	w.OutW, w.StrideW = across.OutW, across.StrideW
	return w
}

// slide returns the shape that a window makes of an image, with the same channels.
func slide(in Shape, window func(Shape) device.Window) (Shape, error) {
	if !in.image() {
		return nil, fmt.Errorf("it needs an image of channels × height × width, but gets a vector of %v", in)
	}
	w := window(in)
	if !(Shape{w.KernelH, w.KernelW}).fits() || !(Shape{w.StrideH, w.StrideW}).fits() {
		return nil, fmt.Errorf("a %d×%d window with a stride of %d is out of range", w.KernelH, w.KernelW, w.StrideH)
	}
	if w.OutH < 1 || w.OutW < 1 {
		return nil, fmt.Errorf("a %d×%d window does not fit in the %d×%d image that reaches it", w.KernelH, w.KernelW, in[1], in[2])
	}
	return Shape{in[0], w.OutH, w.OutW}, nil
}

// pixels returns the entries of a tensor's first axis as images of the given size, with channels last.
func pixels[T tensor.Float](q *device.Queue, t tensor.Tensor[T], height, width int) device.View {
	if !t.Present() {
		return device.View{}
	}
	return t.Reshape(t.Size(0), height*width, -1).View(q)
}

type convKernel[T tensor.Float] struct{ window device.Window }

func (k convKernel[T]) Forward(q *device.Queue, s Signals[T]) {
	w := k.window
	q.Run(device.Conv{
		Window: w, Y: pixels(q, s.Y, w.OutH, w.OutW), X: pixels(q, s.X, w.InH, w.InW),
		W: pixels(q, s.Parameters[0], w.KernelH, w.KernelW), Bias: s.Parameters[1].View(q), Activation: s.activation,
	})
}

func (k convKernel[T]) Backward(q *device.Queue, s Signals[T]) {
	w := k.window
	dy := pixels(q, s.DY, w.OutH, w.OutW)
	if s.DX.Present() {
		q.Run(device.ConvGradInput{
			Window: w, DX: pixels(q, s.DX, w.InH, w.InW), DY: dy, W: pixels(q, s.Parameters[0], w.KernelH, w.KernelW),
			Gate: device.Gate{Y: pixels(q, s.gated(), w.InH, w.InW), Activation: s.gate},
		})
	}
	if s.Gradients != nil {
		q.Run(device.ConvGradWeights{Window: w, DW: pixels(q, s.Gradients[0], w.KernelH, w.KernelW), DY: dy, X: pixels(q, s.X, w.InH, w.InW)})
		tensor.Sum(q, s.Gradients[1], s.biasDY.Reshape(-1, dy.Cols), 0)
	}
}

type poolKernel[T tensor.Float] struct {
	window  device.Window
	average bool
}

func (k poolKernel[T]) op(q *device.Queue, s Signals[T]) device.Pool {
	w := k.window
	return device.Pool{Window: w, Y: pixels(q, s.Y, w.OutH, w.OutW), X: pixels(q, s.X, w.InH, w.InW), Average: k.average}
}

func (k poolKernel[T]) Forward(q *device.Queue, s Signals[T]) { q.Run(k.op(q, s)) }

func (k poolKernel[T]) Backward(q *device.Queue, s Signals[T]) {
	w := k.window
	q.Run(device.PoolGrad{Pool: k.op(q, s), DX: pixels(q, s.DX, w.InH, w.InW), DY: pixels(q, s.DY, w.OutH, w.OutW), Gate: s.gate})
}

// Flatten turns an image into a vector, by channel, row and then column.
type Flatten struct{}

// Plan implements [Layer].
func (Flatten) Plan(in Shape) (Shape, []Parameter, error) { return Shape{in.Len()}, nil, nil }

// flattenKernel moves the channels to the front. It runs only where no later layer can take the image as it is.
type flattenKernel[T tensor.Float] struct{ channels int }

func (k flattenKernel[T]) Forward(q *device.Queue, s Signals[T]) {
	rows := s.X.Size(0)
	tensor.Copy(q, s.Y.Reshape(rows, k.channels, -1), s.X.Reshape(rows, -1, k.channels).T())
}

func (k flattenKernel[T]) Backward(q *device.Queue, s Signals[T]) {
	rows := s.X.Size(0)
	tensor.Copy(q, s.DX.Reshape(rows, -1, k.channels), s.DY.Reshape(rows, k.channels, -1).T())
}
