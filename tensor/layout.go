package tensor

import (
	"fmt"
	"slices"

	"github.com/warpfit/warpfit/device"
)

// layout says where a tensor's elements lie. Entries from rank on are zero, so layouts compare with ==.
type layout struct {
	rank         int
	size, stride [maxRank]int
}

// dense returns the row-major layout of a shape.
func dense(shape []int) (layout, error) {
	if len(shape) > maxRank || len(shape) > 0 && slices.Min(shape) < 0 {
		return layout{}, shapeError("%v is not a shape of up to %d axes", slices.Clone(shape), maxRank)
	}
	l, length := layout{rank: len(shape)}, 1
	for i, size := range slices.Backward(shape) {
		if size > device.MaxElements/length {
			return layout{}, fmt.Errorf("tensor: %v is larger than the limit of %d elements: %w",
				slices.Clone(shape), device.MaxElements, device.ErrTooLarge)
		}
		l.size[i], l.stride[i] = size, length
		length *= max(size, 1)
	}
	return l, nil
}

// Shape returns the size of each axis.
func (l layout) Shape() []int { return slices.Clone(l.size[:l.rank]) }

// Rank returns the number of axes. A scalar has none.
func (l layout) Rank() int { return l.rank }

// Size returns the size of an axis, or 0 if there is none such. A negative axis counts from the last.
func (l layout) Size(axis int) int {
	if i, ok := l.axis(axis); ok {
		return l.size[i]
	}
	return 0
}

// Len returns the number of elements.
func (l layout) Len() int {
	length := 1
	for _, size := range l.size[:l.rank] {
		length *= size
	}
	return length
}

// Contiguous reports whether the elements lie one after another, in row-major order.
func (l layout) Contiguous() bool {
	next := 1
	for i := l.rank - 1; i >= 0; i-- {
		if l.size[i] != 1 && l.stride[i] != next {
			return l.Len() == 0
		}
		next *= l.size[i]
	}
	return true
}

func (l layout) axis(axis int) (index int, ok bool) {
	if axis < 0 {
		axis += l.rank
	}
	return axis, 0 <= axis && axis < l.rank
}

func (l layout) with(axis int) layout {
	copy(l.size[axis+1:], l.size[axis:])
	copy(l.stride[axis+1:], l.stride[axis:])
	l.rank++
	l.size[axis], l.stride[axis] = 1, 1
	if axis+1 < l.rank {
		l.stride[axis] = min(l.size[axis+1]*l.stride[axis+1], device.MaxElements)
	}
	return l
}

func (l layout) without(axis int) layout {
	copy(l.size[axis:], l.size[axis+1:])
	copy(l.stride[axis:], l.stride[axis+1:])
	l.rank--
	l.size[l.rank], l.stride[l.rank] = 0, 0
	return l
}

// mergeable reports whether an axis and the next can be walked as one.
func (l layout) mergeable(axis int) bool {
	return l.size[axis] <= 1 || l.size[axis+1] <= 1 || l.stride[axis] == l.size[axis+1]*l.stride[axis+1]
}

func (l layout) merged(axis int) layout {
	if l.size[axis+1] == 1 {
		return l.without(axis + 1)
	}
	l.size[axis+1] *= l.size[axis]
	return l.without(axis)
}

func (l layout) repeatedTo(to layout) (layout, bool) {
	added := to.rank - l.rank
	if added < 0 {
		return layout{}, false
	}
	for i := range to.rank {
		switch {
		case i >= added && l.size[i-added] == to.size[i]:
			to.stride[i] = l.stride[i-added]
		case i < added || l.size[i-added] == 1:
			to.stride[i] = 0
		default:
			return layout{}, false
		}
	}
	return to, true
}

// mergeAxes lowers the rank of equally shaped layouts as far as all of them allow, which lengthens kernels' inner loops.
func mergeAxes(layouts ...*layout) {
	for axis := layouts[0].rank - 2; axis >= 0; axis-- {
		if !slices.ContainsFunc(layouts, func(l *layout) bool { return !l.mergeable(axis) }) {
			for _, l := range layouts {
				*l = l.merged(axis)
			}
		}
	}
}
