package cpu

import (
	"math"

	"github.com/warpfit/warpfit/device"
)

func init() {
	registerFloat(func(op device.Random) device.View { return op.Out }, planRandom[float32], planRandom[float64])
}

func planRandom[T float](p *planner, op device.Random) task {
	out, step := elements[T](op.Out), elements[int32](op.Step)
	return p.parallel(len(out), grainFor(8), func(_, lo, hi int) {
		var n uint32
		if step != nil {
			n = uint32(step[0])
		}
		draw(out[lo:hi], op.Distribution, op.A, op.B, device.Mix(device.Mix(op.Seed, 0), uint64(n)), uint64(lo))
	})
}

// draw fills out with the numbers of a generator's state, from number first on.
func draw[T float](out []T, law device.Distribution, a, b float64, state, first uint64) {
	const unit = 1.0 / (1 << 24)
	switch law {
	case device.Uniform:
		for i := range out {
			out[i] = T(a + (b-a)*unit*float64(int64(device.Mix(state, first+uint64(i))>>40)))
		}
	case device.Normal:
		for i := range out {
			h := device.Mix(state, first+uint64(i))
			u, v := unit*float64(int64(h>>40)), unit*float64(int64(h%(1<<24)))
			out[i] = T(a + b*math.Sqrt(-2*math.Log(1-u))*math.Cos(2*math.Pi*v))
		}
	case device.Bernoulli:
		// Indexing by a sign bit avoids a branch that cannot be predicted.
		threshold, outcomes := int64(math.Ceil(min(max(a, 0), 1)/unit)), [2]T{0, T(b)}
		for i := range out {
			out[i] = outcomes[uint64(int64(device.Mix(state, first+uint64(i))>>40)-threshold)>>63]
		}
	}
}
