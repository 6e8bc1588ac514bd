package cpu

import (
	"math"

	"github.com/warpfit/warpfit/device"
)

func init() {
	registerFloat(func(op device.Random) device.View { return op.Out }, planRandom[float32], planRandom[float64])
}

// drawing asks for the numbers that the generator gives from a state on.
type drawing[T float] struct {
	out   []T
	state uint64
	// The low end and the width; the mean and the deviation; or the least u that gives 0, and the other outcome.
	first, second T
	law           device.Distribution
}

type randomKernel[T float] func(d drawing[T])

// randomUnit is the spacing of u and v.
const randomUnit = 1.0 / (1 << 24)

func randomPortable[T float](d drawing[T]) {
	out, first, second := d.out, d.first, d.second
	for i := range out {
		h := device.Mix(d.state, uint64(i))
		u, v := randomUnit*float64(int64(h>>40)), randomUnit*float64(int64(h%(1<<24)))
		switch d.law {
		case device.Uniform:
			out[i] = first + second*T(u)
		case device.Normal:
			out[i] = first + second*T(math.Sqrt(-2*math.Log(1-u))*math.Cos(2*math.Pi*v))
		case device.Bernoulli:
			out[i] = [2]T{0, second}[math.Float64bits(u-float64(first))>>63] // a branch could not be predicted
		}
	}
}

// splitMixStep is what each number adds to the generator's state.
const splitMixStep = 0x9e3779b97f4a7c15

func planRandom[T float](p *planner, op device.Random) task {
	kernel, out, step := choose(p, randomKernel[T](randomPortable[T])), elements[T](op.Out), elements[int32](op.Step)
	first, second := T(op.A), T(op.B)
	switch op.Distribution {
	case device.Uniform:
		second = T(op.B - op.A)
	case device.Bernoulli:
		first = T(math.Ceil(op.A/randomUnit) * randomUnit)
	}
	return p.spread(len(out), 16, func(_, lo, hi int) {
		var n uint32
		if step != nil {
			n = uint32(step[0])
		}
		kernel(drawing[T]{out[lo:hi], device.Mix(device.Mix(op.Seed, 0), uint64(n)) + uint64(lo)*splitMixStep, first, second, op.Distribution})
	})
}
