package device

import (
	"errors"
	"fmt"
)

// DType is the type of a buffer's elements.
type DType uint8

// The element types. The zero DType is that of an absent view.
const (
	Float32 DType = iota + 1
	Float64
	Int32
)

// Size returns the bytes of one element.
func (t DType) Size() int {
	switch t {
	case Float32, Int32:
		return 4
	case Float64:
		return 8
	default:
		return 0
	}
}

func (t DType) String() string {
	switch t {
	case Float32:
		return "float32"
	case Float64:
		return "float64"
	case Int32:
		return "int32"
	default:
		return "nothing"
	}
}

// View is a batch of matrices in a buffer. Element (b, r, c) lies at
// Offset + b·BatchStride + r·RowStride + c·ColStride, counted in elements.
// Strides are never negative, and a stride of 0 repeats an input along that axis.
// The zero View stands for an optional operand that is left out.
type View struct {
	Buffer                            *Buffer
	Offset                            int
	Batch, Rows, Cols                 int
	BatchStride, RowStride, ColStride int
}

// Present reports whether the view has a buffer.
func (v View) Present() bool { return v.Buffer != nil }

// DType returns the type of the elements.
func (v View) DType() DType {
	if !v.Present() {
		return 0
	}
	return v.Buffer.dtype
}

// Memory returns the backend's handle to the buffer, in which the view starts at element Offset.
func (v View) Memory() Memory { return v.Buffer.block.memory }

// Len returns the number of elements.
func (v View) Len() int { return v.Batch * v.Rows * v.Cols }

// Span returns the number of elements from the view's first to its last, gaps included.
func (v View) Span() int {
	if v.Len() == 0 {
		return 0
	}
	return (v.Batch-1)*v.BatchStride + (v.Rows-1)*v.RowStride + (v.Cols-1)*v.ColStride + 1
}

// Contiguous reports whether the elements lie one after another, in row-major order.
func (v View) Contiguous() bool {
	return v.Len() == 0 || v.denseRows() && (v.Rows == 1 || v.RowStride == v.Cols) && (v.Batch == 1 || v.BatchStride == v.Rows*v.Cols)
}

func (v View) denseRows() bool { return v.Cols <= 1 || v.ColStride == 1 }

// T returns the view with each matrix transposed.
func (v View) T() View {
	v.Rows, v.Cols, v.RowStride, v.ColStride = v.Cols, v.Rows, v.ColStride, v.RowStride
	return v
}

// String gives the shape, leaving out a batch of one.
func (v View) String() string {
	switch {
	case !v.Present():
		return "missing"
	case v.Batch == 1:
		return fmt.Sprintf("%d×%d", v.Rows, v.Cols)
	default:
		return fmt.Sprintf("%d×%d×%d", v.Batch, v.Rows, v.Cols)
	}
}

// dense returns a contiguous view of the given shape that starts where v does.
func (v View) dense(batch, rows, cols int) View {
	return View{v.Buffer, v.Offset, batch, rows, cols, rows * cols, cols, 1}
}

// overlaps reports whether the spans of two views meet.
func (v View) overlaps(w View) bool {
	return v.Present() && v.Buffer == w.Buffer && v.Offset < w.Offset+w.Span() && w.Offset < v.Offset+v.Span()
}

// repeats reports whether the view names an element twice through a stride of 0.
func (v View) repeats() bool {
	return v.Len() > 0 && (v.Batch > 1 && v.BatchStride == 0 || v.Rows > 1 && v.RowStride == 0 || v.Cols > 1 && v.ColStride == 0)
}

// admit checks that the queue can touch every element of a view that is present.
func (q *Queue) admit(v View) error {
	b := v.Buffer
	if b.owner.device != q.device {
		return errors.New("the memory belongs to another device")
	}
	if b.owner != q {
		b.shared.Store(true) // before the test below, so that a concurrent Release waits for this queue
	}
	switch {
	case b.block == nil:
		return fmt.Errorf("the memory's allocation had failed: %w", ErrReleased)
	case b.released.Load():
		return ErrReleased
	case min(v.Offset, v.Batch, v.Rows, v.Cols, v.BatchStride, v.RowStride, v.ColStride) < 0:
		return fmt.Errorf("a %v view has a negative size, stride or offset: %w", v, ErrShape)
	case max(v.Offset, v.BatchStride, v.RowStride, v.ColStride) > MaxElements,
		float64(max(v.Batch, 1))*float64(max(v.Rows, 1))*float64(max(v.Cols, 1)) > MaxElements:
		return fmt.Errorf("a %v view is larger than the limit of %d: %w", v, MaxElements, ErrTooLarge)
	case v.Len() > 0 && v.Offset+v.Span() > b.length:
		return fmt.Errorf("a %v view at offset %d reaches past its buffer's %d elements: %w", v, v.Offset, b.length, ErrShape)
	}
	return nil
}
