package nn

import (
	"fmt"
	"slices"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// stage is a layer, with the activation after it if its kernel can take that along.
type stage[T tensor.Float] struct {
	layer      Layer
	kernel     Kernel[T]
	in, out    Shape
	segments   []*segment
	activation device.Activation // the kernel applies it
	gate       device.Activation // the gradient of the output is to be multiplied by its derivative
	gatesInput bool              // the kernel applies the gate of the stage before
	maxPooled  bool              // the next stage is a MaxPool
}

func (n *network[T]) addStages() error {
	shape := n.Input
	for i, layer := range n.Layers {
		if layer == nil {
			return fmt.Errorf("nn: layer %d is nil", i)
		}
		var err error
		if shape, err = n.add(i, shape); err != nil {
			return fmt.Errorf("nn: layer %d, %T: %w", i, layer, err)
		}
	}
	if shape.image() {
		n.stages = append(n.stages, stage[T]{layer: Flatten{}, kernel: flattenKernel[T]{shape[0]}, in: shape, out: Shape{shape.Len()}})
	}
	n.outputs = shape.Len()
	return nil
}

// add takes in layer i, and returns the shape of its output.
func (n *network[T]) add(i int, in Shape) (Shape, error) {
	layer, later := n.Layers[i], n.Layers[i+1:]
	if _, flattens := layer.(Flatten); flattens && (!in.image() || absorbsFlatten(later)) {
		return in, nil
	}
	out, parameters, err := withInit(layer, later).Plan(slices.Clone(in))
	if err != nil {
		return nil, err
	}
	if !validSample(out) {
		return nil, fmt.Errorf("its output of %v is not a vector or an image of up to %d values", out, device.MaxElements)
	}
	s := stage[T]{layer: layer, in: in, out: out}
	if s.kernel, s.gatesInput = kernelOf[T](layer, in); s.kernel == nil {
		return nil, fmt.Errorf("it does not implement Kernel[%v]", device.TypeOf[T]())
	}
	if s.segments, err = n.addSegments(i, parameters); err != nil {
		return nil, err
	}
	n.fuse(s)
	return out, nil
}

// fuse appends a stage, or joins it with the one before.
func (n *network[T]) fuse(s stage[T]) {
	before := &stage[T]{}
	if len(n.stages) > 0 {
		before = &n.stages[len(n.stages)-1]
	}
	if f, ok := activationOf(s.layer); ok {
		if f.Kind == device.Linear {
			return
		}
		switch before.layer.(type) {
		case Dense, Conv:
			if before.activation.Kind == device.Linear {
				before.activation, before.gate = f, f
				return
			}
		}
		s.activation, s.gate = f, f
	}
	// Only the largest pixels get a gradient, and those are the pool's output. So the gate and the sum for the
	// biases can both be taken on the smaller image.
	if _, pools := s.layer.(MaxPool); pools {
		s.gate, before.gate, before.maxPooled = before.gate, device.Activation{}, true
	}
	n.stages = append(n.stages, s)
}

// kernelOf returns the code of a layer, or nil, and whether that applies the gate to DX itself.
func kernelOf[T tensor.Float](layer Layer, in Shape) (kernel Kernel[T], gatesInput bool) {
	if _, ok := activationOf(layer); ok {
		return activationKernel[T]{}, false
	}
	switch l := layer.(type) {
	case Dense:
		return denseKernel[T]{l}, true
	case Conv:
		return convKernel[T]{l.window(in)}, true
	case MaxPool:
		return poolKernel[T]{window: l.window(in)}, true
	case AveragePool:
		return poolKernel[T]{window: MaxPool(l).window(in), average: true}, true
	case Flatten:
		return flattenKernel[T]{in[0]}, false
	case Dropout:
		return dropoutKernel[T]{1 - l.Rate}, false
	case Radial:
		return radialKernel[T]{l.Units}, false
	case Kernel[T]:
		return userKernel[T]{l}, false
	default:
		return nil, false
	}
}

// takesImageAsVector reports whether a layer flattens its input itself, by storing its weights to match.
func takesImageAsVector(layer Layer) bool {
	switch layer.(type) {
	case Dense, Radial:
		return true
	default:
		return false
	}
}

// absorbsFlatten reports whether the first of some layers to care about the order of its inputs takes an image as it is.
func absorbsFlatten(layers []Layer) bool {
	for _, layer := range layers {
		if _, activates := activationOf(layer); !activates && !isDropout(layer) {
			return takesImageAsVector(layer)
		}
	}
	return false
}

func isDropout(layer Layer) bool {
	_, ok := layer.(Dropout)
	return ok
}

// withInit resolves a layer's AutoInit from the layers after it.
func withInit(layer Layer, later []Layer) Layer {
	var next device.Activation
	for _, l := range later {
		f, activates := activationOf(l)
		if next = f; activates || takesImageAsVector(l) {
			break
		}
	}
	switch l := layer.(type) {
	case Dense:
		l.Init = l.Init.resolve(next, len(later) == 0)
		return l
	case Conv:
		l.Init = l.Init.resolve(next, len(later) == 0)
		return l
	default:
		return layer
	}
}
