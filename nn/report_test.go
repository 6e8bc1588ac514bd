package nn

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/optim"
)

// These tests repeat the examples of A. P. Papliński's report "Learning in Multidimensional Spaces" (2018).

func TestTheNetworkOfSection68EqualsItsFormula(t *testing.T) {
	m := build[float64](t, testdevice.Open(t), Architecture{Input: Shape{1}, Layers: parse(t, "3,tanh,1")})
	for name, values := range map[string][]float64{
		"0.weight": {2, 3, 0.75}, "0.bias": {-1, -4, -2}, "2.weight": {0.5, 0.1, -0.3}, "2.bias": {0},
	} {
		require.NoError(t, m.SetParameter(name, values))
	}
	var xs, want []float64
	for x := -2.0; x <= 6; x += 0.25 {
		xs, want = append(xs, x), append(want, 0.5*math.Tanh(2*x-1)+0.1*math.Tanh(3*x-4)-0.3*math.Tanh(0.75*x-2))
	}
	near(t, want, predictions(t, m, mat.NewVecDense(len(xs), xs)), 1e-14)
}

func TestTheFunctionsOfSection74AreApproximated(t *testing.T) {
	skipIfShort(t)
	x, y := synthetic.Surfaces()
	dev, data := testdevice.Open(t), Data{X: x, Targets: y}
	a := Architecture{Input: Shape{2}, Layers: parse(t, "24,logistic,2,tanh"), Scaling: NoScaling}
	median := func(o Options) float64 {
		var losses []float64
		for seed := range uint64(5) {
			m, err := New[float32](dev, a, seed)
			require.NoError(t, err)
			train(t, m, data, o)
			rmse := score(t, m, data).RMSE
			losses = append(losses, rmse*rmse) // ½|e|² over two outputs
			m.Close()
		}
		t.Logf("%T: %.3g", o.Optimiser, losses)
		return slices.Sorted(slices.Values(losses))[2]
	}
	// The report's rates are for the sum over the 256 samples.
	descent := Options{Optimiser: optim.SGD{Rate: 256}, LayerRates: []float64{0.035, 0.001}, Batch: FullBatch, Epochs: 2000}
	require.LessOrEqual(t, median(descent), 0.0043)
	require.Less(t, median(Options{Optimiser: optim.LevenbergMarquardt{}}), 2e-4)
}

func accuracy(t *testing.T, data Data, hidden []Layer, o Options) float64 {
	t.Helper()
	m, _, err := Fit(t.Context(), testdevice.Open(t), data, hidden, o)
	require.NoError(t, err)
	defer m.Close()
	return score(t, m, data).Accuracy
}

func TestALinearClassifierSeparatesFiveClusters(t *testing.T) {
	x, labels := synthetic.Blobs(100, mat.NewDense(5, 2, []float64{0, 8, 8, 2, 5, -7, -5, -7, -8, 2}), 1)
	o := Options{Optimiser: optim.SGD{Rate: 5}, Batch: FullBatch, Epochs: 40}
	require.Equal(t, 1.0, accuracy(t, Data{X: x, Labels: labels}, []Layer{}, o))
}

func TestSpiralsNeedAHiddenLayer(t *testing.T) {
	skipIfShort(t)
	require.InDelta(t, 0.5, accuracy(t, spirals(), []Layer{}, Options{}), 0.1)
	for _, o := range []Options{
		{}, {Batch: 1}, {Batch: FullBatch},
		{Optimiser: optim.SGD{}}, {Optimiser: optim.SGD{}, Batch: 1}, {Optimiser: optim.SGD{}, Batch: FullBatch},
		{Optimiser: &optim.Momentum{}}, {Optimiser: optim.ConjugateGradient{}}, {Optimiser: optim.LevenbergMarquardt{}, Epochs: 30},
	} {
		got := accuracy(t, spirals(), parse(t, "100,relu"), o)
		t.Logf("%T, batch %d: %.3f", o.Optimiser, o.Batch, got)
		require.GreaterOrEqual(t, got, 0.98, "%T, batch %d", o.Optimiser, o.Batch)
	}
}
