package devicetest

import (
	"fmt"
	"math"

	"github.com/warpfit/warpfit/device"
)

func (f *fixture) random(op device.Random) {
	f.queue(op)
	var step uint32
	if op.Step.Present() {
		step = uint32(int32(f.flat(op.Step, 0)))
	}
	key := device.Mix(device.Mix(op.Seed, 0), uint64(step))
	for i := range op.Out.Len() {
		h := device.Mix(key, uint64(i))
		u, v := float64(h>>40)/(1<<24), float64(h%(1<<24))/(1<<24)
		value, scale := op.B*indicator(u < op.A), 0.0
		switch op.Distribution {
		case device.Uniform:
			value, scale = op.A+(op.B-op.A)*u, math.Abs(op.A)+math.Abs(op.B)
		case device.Normal:
			radius := op.B * math.Sqrt(-2*math.Log(1-u))
			value, scale = op.A+radius*math.Cos(2*math.Pi*v), math.Abs(op.A)+4*radius
		}
		f.expect(asRow(op.Out), 0, 0, i, value, scale)
	}
}

func randomCases(add addCase) {
	for i, name := range []string{"Uniform", "Normal", "Bernoulli"} {
		for j, n := range []int{0, 1, 17, 257, 40000} {
			add(fmt.Sprintf("%s,n=%d", name, n), func(f *fixture) {
				op := device.Random{Distribution: device.Distribution(i), Out: f.output("Out", shifted, 1, 1, n), A: 0.25, B: 2, Seed: f.rng.Uint64()}
				if j%2 == 0 {
					op.Step = f.ints("Step", 3-j)
				}
				f.random(op)
			})
		}
	}
}
