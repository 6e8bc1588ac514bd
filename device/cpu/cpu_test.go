package cpu

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/device/devicetest"
)

// testedSets holds the instruction sets to test, the fastest last.
var testedSets = supported()

func eachSet(t *testing.T, test func(t *testing.T, dev *device.Device)) {
	for _, set := range testedSets {
		t.Run([...]string{"plain", "avx2", "avx512", "neon"}[set], func(t *testing.T) {
			t.Parallel()
			test(t, openForTest(t, set, 3))
		})
	}
}

func TestSuite(t *testing.T) {
	eachSet(t, func(t *testing.T, dev *device.Device) { devicetest.Run(t, dev) })
}

func TestReplayAllocatesNothing(t *testing.T) {
	w := newWorkbench(t, openForTest(t, fastest(), 3), device.Float32)
	window, x, y, filters := slidingWindow(12, 3, 1, 1), w.batch(4, 144, 8), w.batch(4, 144, 16), w.batch(16, 9, 8)
	pool := device.Pool{Window: slidingWindow(12, 2, 2, 0), X: x, Y: w.batch(4, 36, 8)}
	tall := w.matrix(3000, 40)
	ops := []device.Op{
		device.Conv{Window: window, Y: y, X: x, W: filters}, device.ConvGradInput{Window: window, DX: x, DY: y, W: filters},
		device.ConvGradWeights{Window: window, DW: filters, DY: y, X: x}, pool, device.PoolGrad{Pool: pool, DX: w.batch(4, 144, 8), DY: pool.Y},
		device.GEMM{C: w.matrix(40, 40), A: tall.T(), B: tall, Alpha: 1}, device.Distances{H: w.matrix(3000, 5), X: tall, Y: w.matrix(5, 40)},
		device.Softmax{Out: tall, X: tall, Labels: w.ints(1, 3000), Loss: w.matrix(1, 3000)}, device.Random{Out: tall},
		device.Reduce{Out: w.matrix(40, 1), X: tall.T()}, device.Gather{Out: w.matrix(9, 40), X: tall, Index: w.ints(1, 9)},
		device.Map{Func: device.Exp, Out: w.matrix(40, 3000), X: tall.T()},
	}
	program := w.record(t, append(append(ops, w.step(device.Adam, 90, 70, 50)...), w.system(1, 40, 2)...)...)
	assert.Zero(t, testing.AllocsPerRun(3, func() { program.Replay(1) }))
}

func TestFunctionsAreAccurateOverTheirWholeRange(t *testing.T) {
	activation := func(kind device.ActivationKind) device.Map {
		return device.Map{Func: device.Activate, Activation: device.Activation{Kind: kind}}
	}
	functions := []struct {
		op    device.Map
		exact func(float64) float64
	}{
		{device.Map{Func: device.Exp, A: 1}, math.Exp},
		{device.Map{Func: device.Log}, math.Log},
		{device.Map{Func: device.Softplus}, func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }},
		{activation(device.Tanh), math.Tanh},
		{activation(device.Logistic), func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }},
	}
	inputs := []float64{0, 1, 1e-42, 88.7, 88.8, -87.3, 709, 710, -708, math.Inf(1), math.Inf(-1), math.NaN()}
	for x := 1e-37; x < 1e38; x *= 1.07 {
		inputs = append(inputs, x, -x)
	}
	eachSet(t, func(t *testing.T, dev *device.Device) {
		for dtype, limits := range map[device.DType][3]float64{
			device.Float32: {0x1p-23, 0x1p-126, math.MaxFloat32}, device.Float64: {0x1p-52, 0x1p-1022, math.MaxFloat64},
		} {
			w := newWorkbench(t, dev, dtype)
			for _, f := range functions {
				f.op.X, f.op.Out = w.holding(inputs...), w.matrix(1, len(inputs))
				w.q.Run(f.op)
				results := w.values(t, f.op.Out)
				for i, x := range w.values(t, f.op.X) {
					got, want := results[i], f.exact(x)
					if math.Abs(want) > limits[2] {
						require.Equal(t, want*math.Inf(1), got, "%v %+v of %v", dtype, f.op.Func, x)
					} else if !(math.Abs(got-want) <= 3*limits[0]*math.Abs(want)+limits[1]) && (!math.IsNaN(got) || !math.IsNaN(want)) {
						t.Fatalf("%v: function %v, kind %v of %v is %v, want %v", dtype, f.op.Func, f.op.Activation.Kind, x, got, want)
					}
				}
			}
		}
	})
}

func TestTinyNumbersBecomeZeroOnlyInsideKernels(t *testing.T) {
	eachSet(t, func(t *testing.T, dev *device.Device) {
		w := newWorkbench(t, dev, device.Float32)
		moment, product, tiny := w.holding(2e-38), w.holding(1), w.holding(1e-20)
		w.q.Run(device.Update{Rule: device.Momentum, W: w.holding(1), G: w.holding(0), M: moment, Rate: w.holding(1), Beta1: 0.25})
		w.q.Run(device.GEMM{C: product, A: tiny, B: tiny, Alpha: 1})
		assert.Equal(t, []float64{0}, w.values(t, moment))
		assert.Equal(t, []float64{0}, w.values(t, product))

		factor := float32(w.values(t, tiny)[0])
		assert.NotZero(t, math.Float32bits(factor*factor), "the kernels must restore the processor's mode")
	})
}

func TestRefusedMemoryIsAnError(t *testing.T) {
	_, err := allocate(math.MaxInt / 2)
	require.ErrorIs(t, err, device.ErrOutOfMemory)

	dev := open(plain, 64, 1<<20)
	defer dev.Close()
	w := newWorkbench(t, dev, device.Float32)
	w.q.Alloc(device.Float32, 1<<20)
	require.ErrorIs(t, w.q.Sync(), device.ErrOutOfMemory)

	transpose := device.Map{Func: device.Copy, Out: w.matrix(200, 200), X: w.matrix(200, 200).T()}
	w.q.Run(transpose)
	err = w.q.Sync()
	require.ErrorIs(t, err, device.ErrOutOfMemory)
	require.ErrorContains(t, err, "workspace")
	assert.Equal(t, []float64{3}, w.values(t, w.holding(3)), "the queue must be usable afterwards")
}
