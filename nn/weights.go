package nn

import (
	"math/rand/v2"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// stored returns a parameter's part of a vector of weights, as its kernel sees it.
func stored[T tensor.Float](s *segment, w tensor.Tensor[T]) tensor.Tensor[T] {
	shape := s.Shape
	if s.order != nil {
		shape = make(Shape, len(s.order))
		for i, axis := range s.order {
			shape[i] = s.axes[axis]
		}
	}
	return w.Rows(s.start, s.end).Reshape(shape...)
}

func storedAll[T tensor.Float](segments []*segment, w tensor.Tensor[T]) []tensor.Tensor[T] {
	parts := make([]tensor.Tensor[T], len(segments))
	for i, s := range segments {
		parts[i] = stored(s, w)
	}
	return parts
}

// public returns a parameter's part of a vector of weights, with the elements in the order that users and files have.
func public[T tensor.Float](s *segment, w tensor.Tensor[T]) tensor.Tensor[T] {
	if s.order == nil {
		return stored(s, w)
	}
	back := make([]int, len(s.order))
	for i, axis := range s.order {
		back[axis] = i
	}
	return stored(s, w).Permute(back...)
}

// weights holds each parameter of a network on the host, in the order of the layers and as users see it.
type weights[T tensor.Float] [][]T

func (n *network[T]) read(q *device.Queue, w tensor.Tensor[T]) (weights[T], error) {
	values := make(weights[T], len(n.segments))
	for i, s := range n.segments {
		var err error
		if values[i], err = tensor.Read(q, public(s, w)); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (n *network[T]) write(q *device.Queue, w tensor.Tensor[T], values weights[T]) {
	for i, s := range n.segments {
		tensor.Write(q, public(s, w), values[i])
	}
}

// The uses of a seed, each of which gets random numbers of its own.
const (
	forWeights = iota
	forSplit
	forShuffle
	forDropout
)

func random(seed, use uint64, number int) *rand.Rand {
	return rand.New(rand.NewPCG(device.Mix(seed, use), device.Mix(uint64(number), use)))
}

// draw returns first weights. They are drawn on the host, so they are the same on every device.
func (n *network[T]) draw(seed uint64) weights[T] {
	values := make(weights[T], len(n.segments))
	for i, s := range n.segments {
		values[i] = make([]T, s.Shape.Len())
		if s.Draw != nil {
			r := random(seed, forWeights, i)
			for j := range values[i] {
				values[i][j] = T(s.Draw(r))
			}
		}
	}
	return values
}
