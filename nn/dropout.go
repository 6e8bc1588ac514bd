package nn

import (
	"fmt"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// Dropout sets a random share of its values to 0 at each training step, and scales the others up to keep their mean.
// It does nothing in prediction.
type Dropout struct {
	Rate float64 `json:"rate"` // the share to drop, from 0 up to 1
}

// Plan implements [Layer].
func (l Dropout) Plan(in Shape) (Shape, []Parameter, error) {
	if !(l.Rate >= 0 && l.Rate < 1) {
		return nil, nil, fmt.Errorf("its rate is %v but must be at least 0 and less than 1", l.Rate)
	}
	return in, nil, nil
}

type dropoutKernel[T tensor.Float] struct{ keep float64 }

func (k dropoutKernel[T]) Forward(q *device.Queue, s Signals[T]) { k.mask(q, s.Y, s.X, s.noise) }

func (k dropoutKernel[T]) Backward(q *device.Queue, s Signals[T]) { k.mask(q, s.DX, s.DY, s.noise) }

// mask draws the same mask whenever the step is the same, so it need not be kept.
func (k dropoutKernel[T]) mask(q *device.Queue, dst, src tensor.Tensor[T], n noise) {
	q.Run(device.Random{Distribution: device.Bernoulli, Out: dst.View(q), A: k.keep, B: 1 / k.keep, Seed: n.seed, Step: n.step.View(q)})
	tensor.Mul(q, dst, dst, src)
}
