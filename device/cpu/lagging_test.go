package cpu

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/warpfit/warpfit/device"
)

// trainOnSingleSamples returns the weights and the last output after the replays, or after as many direct runs if there are none.
func trainOnSingleSamples(t *testing.T, w workbench, inputs, units int, watched bool, replays ...int) []float64 {
	defer w.q.Close()
	ops := w.step(device.SGD, inputs, units, 1)
	gradient, update := ops[0].(device.GEMM), ops[1].(device.Update)
	x, y, counter := gradient.A.T(), gradient.B, w.ints(1, 1)
	ops = append([]device.Op{
		device.Random{Distribution: device.Bernoulli, Out: x, A: 0.4, B: 0.5, Step: counter},
		device.GEMM{C: y, A: x, B: update.W, Alpha: 0.1, Bias: w.matrix(1, units), Activation: device.Activation{Kind: device.Tanh}},
		device.Map{Func: device.Affine, Out: counter, X: counter, A: 1, C: 1},
	}, ops...)
	if watched { // this must see the weights as they are, so their update cannot lag
		ops = append(ops, device.Map{Func: device.Affine, Out: update.W, X: update.W, A: 0.5})
	}
	program := w.record(t, ops...)
	for _, times := range replays {
		program.Replay(times)
	}
	for i := 0; replays == nil && i < 7*len(ops); i++ {
		w.q.Run(ops[i%len(ops)])
	}
	return append(w.values(t, update.W), w.values(t, y)...)
}

func TestALaggingUpdateChangesNothing(t *testing.T) {
	eachSet(t, func(t *testing.T, dev *device.Device) {
		for dtype, tolerance := range map[device.DType]float64{device.Float32: 1e-5, device.Float64: 1e-13} {
			for _, size := range [][2]int{{784, 40}, {300, 17}, {129, 48}, {65, 101}, {1000, 5}} {
				for _, watched := range []bool{false, true} {
					train := func(replays ...int) []float64 {
						return trainOnSingleSamples(t, newWorkbench(t, dev, dtype), size[0], size[1], watched, replays...)
					}
					name, together := fmt.Sprint(dtype, size, watched), train(7)
					assert.InDeltaSlice(t, train(), together, tolerance, name)
					assert.Equal(t, together, train(1, 2, 4), name)
				}
			}
		}
	})
}
