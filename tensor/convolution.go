package tensor

import "github.com/warpfit/warpfit/device"

// Padding says how far a kernel may hang over the edge of an image, where it sees zeros.
type Padding uint8

// The paddings, with the size that each gives for an image of n, a kernel of k and a stride of 1.
const (
	Valid Padding = iota // n − k + 1
	Same                 // n; an even kernel hangs one further over the far edge, as in PyTorch
	Full                 // n + k − 1
)

// Window returns how a kernel slides over an image with this padding. A kernel that does not fit gives an empty output.
func (p Padding) Window(height, width, kernelHeight, kernelWidth, stride int) device.Window {
	w := device.Window{InH: height, InW: width, KernelH: kernelHeight, KernelW: kernelWidth, StrideH: stride, StrideW: stride}
	w.OutH, w.PadTop = p.slide(height, kernelHeight, stride)
	w.OutW, w.PadLeft = p.slide(width, kernelWidth, stride)
	return w
}

func (p Padding) slide(size, kernel, stride int) (out, before int) {
	total := int(p) * (kernel - 1)
	if stride < 1 || size+total < kernel {
		return 0, 0
	}
	return (size+total-kernel)/stride + 1, total / 2
}

// Correlate returns the cross-correlation of images with kernels, which is what a convolution layer computes.
// x is images × channels × height × width and w is outputs × channels × height × width, or each is one matrix.
func Correlate[T Float](q *device.Queue, x, w Tensor[T], stride int, padding Padding) Tensor[T] {
	if x.rank == 2 && w.rank == 2 {
		return Correlate(q, x.Expand(0).Expand(0), w.Expand(0).Expand(0), stride, padding).Index(0, 0).Index(0, 0)
	}
	window := padding.Window(x.Size(2), x.Size(3), w.Size(2), w.Size(3), stride)
	if x.rank != 4 || w.rank != 4 || x.size[1] != w.size[1] || window.OutH < 1 || window.OutW < 1 {
		x = x.fail("cannot slide kernels of %v over images of %v with a stride of %d", w.Shape(), x.Shape(), stride)
		q.Fail(x.err)
		return x
	}
	y := New[T](q, x.size[0], w.size[0], window.OutH, window.OutW)
	defer q.Scope()()
	pixels := func(t Tensor[T]) device.View { return t.Reshape(t.size[0], t.size[1]*t.size[2], t.size[3]).View(q) }
	channelsLast := func(t Tensor[T]) Tensor[T] { return t.Permute(0, 2, 3, 1) }
	out := New[T](q, channelsLast(y).Shape()...)
	q.Run(device.Conv{Window: window, Y: pixels(out), X: pixels(Clone(q, channelsLast(x))), W: pixels(Clone(q, channelsLast(w)))})
	Copy(q, channelsLast(y), out)
	return y
}

// Convolve returns the true convolution, y[p, q] = Σ w[m, n]·x[p − m, q − n]: it is [Correlate] with each kernel turned by 180°.
func Convolve[T Float](q *device.Queue, x, w Tensor[T], stride int, padding Padding) Tensor[T] {
	turned := turn(q, w)
	defer turned.Release()
	return Correlate(q, x, turned, stride, padding)
}

// turn returns a copy of w with its last two axes reversed.
func turn[T Float](q *device.Queue, w Tensor[T]) Tensor[T] {
	turned := New[T](q, w.Shape()...)
	defer q.Scope()()
	area := max(1, w.Size(-2)*w.Size(-1))
	order := make([]int32, w.Len())
	for i := range order {
		order[i] = int32(i - i%area + area - 1 - i%area)
	}
	Gather(q, turned.Reshape(-1), Clone(q, w).Reshape(-1), FromSlice(q, order))
	return turned
}

// LeftConvolutionMatrix returns order copies of an r × c matrix side by side, each one row lower than the last:
// a matrix of (order + r − 1) × (order·c). For an image x of R rows and a mask w of c columns, the full
// convolution is LeftConvolutionMatrix(w, R) · RightConvolutionMatrix(x, c).
func LeftConvolutionMatrix[T Float](q *device.Queue, w Tensor[T], order int) Tensor[T] {
	w = w.convolutionFactor(order)
	r, c := w.Size(0), w.Size(1)
	left := Zeros[T](q, order+r-1, order*c)
	Copy(q, left.strided([]int{order, r, c}, order*c+c, order*c, 1), w)
	return left
}

// RightConvolutionMatrix returns each row of an R × C matrix order times, each time one column further right:
// a matrix of (R·order) × (C + order − 1).
func RightConvolutionMatrix[T Float](q *device.Queue, x Tensor[T], order int) Tensor[T] {
	x = x.convolutionFactor(order)
	r, c := x.Size(0), x.Size(1)
	width := c + order - 1
	right := Zeros[T](q, r*order, width)
	Copy(q, right.strided([]int{r, order, c}, order*width, width+1, 1), x.Expand(1))
	return right
}

func (t Tensor[T]) convolutionFactor(order int) Tensor[T] {
	if t.rank != 2 || t.Len() == 0 || order < 1 {
		return t.fail("cannot make a convolution matrix of order %d from %v", order, t.Shape())
	}
	return t
}

func (t Tensor[T]) strided(shape []int, strides ...int) Tensor[T] {
	t.layout = layout{rank: len(shape)}
	copy(t.size[:], shape)
	copy(t.stride[:], strides)
	return t
}
