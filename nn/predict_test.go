package nn

import (
	"context"
	"io"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/optim"
)

func TestAnyNumberOfRowsGetsTheSameAnswers(t *testing.T) {
	m := build[float64](t, testdevice.Open(t), zoo(t)["radial"])
	train(t, m, randomData(m, 10), Options{Epochs: 1})
	counts := []int{1, 2, 5, 7, 37}
	if !testing.Short() {
		counts = append(counts, 2*m.network.predictionChunk()+5)
	}
	for _, rows := range counts {
		x, all, one := synthetic.Normal(rows, 2, 3), make([]float64, 2*rows), make([]float64, 2)
		require.NoError(t, m.PredictInto(all, x.RawMatrix().Data))
		require.Equal(t, all, predictions(t, m, x))
		require.NoError(t, m.PredictInto(one, x.RawRowView(rows-1)))
		near(t, one, all[2*rows-2:], 1e-12)
	}
}

func TestPredictIntoAllocatesNothing(t *testing.T) {
	m := build[float32](t, testdevice.Open(t), zoo(t)["cnn"])
	x, y := make([]float32, 40), make([]float32, 3)
	var err error
	require.Zero(t, testing.AllocsPerRun(10, func() { err = m.PredictInto(y, x) }))
	require.NoError(t, err)
}

func TestManyGoroutinesPredictAtOnce(t *testing.T) {
	m := build[float64](t, testdevice.Open(t), zoo(t)["relu"])
	x := synthetic.Normal(64, 3, 1)
	want := predictions(t, m, x)
	var group sync.WaitGroup
	for row := range 64 {
		group.Go(func() {
			got := make([]float64, 3)
			for range 3 {
				if assert.NoError(t, m.PredictInto(got, x.RawRowView(row))) {
					assert.InDeltaSlice(t, want[3*row:3*row+3], got, 1e-12)
				}
			}
		})
	}
	group.Wait()
}

func TestAModelPredictsAndSavesWhileItTrains(t *testing.T) {
	m := build[float32](t, testdevice.Open(t), zoo(t)["relu"])
	data := randomData(m, 8)
	data.Classes = []string{"a", "b", "c"}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 5 {
				_, err := m.Score(t.Context(), data)
				assert.NoError(t, err)
				assert.NoError(t, m.Encode(io.Discard))
			}
		})
	}
	train(t, m, data, Options{Epochs: 10, Progress: watch(func(Progress) {
		_, err := m.Train(t.Context(), data, Options{})
		require.ErrorContains(t, err, "already being trained")
	})})
	group.Wait()
	require.Equal(t, data.Classes, m.Classes)
}

func TestOneOutputTellsTwoClassesApart(t *testing.T) {
	m := build[float32](t, testdevice.Open(t), Architecture{Input: Shape{1}, Layers: parse(t, "1"), Loss: BinaryCrossEntropy{}})
	data := Data{X: mat.NewVecDense(4, []float64{1, 2, 5, 6}), Labels: []int{1, 1, 0, 0}}
	train(t, m, data, Options{Optimiser: optim.SGD{Rate: 1}, Epochs: 20})
	require.Equal(t, Score{Accuracy: 1}, score(t, m, data))
}

func TestBadPredictionsAreNamed(t *testing.T) {
	m := build[float32](t, testdevice.Open(t), Architecture{Input: Shape{2}, Layers: parse(t, "1")})
	require.NoError(t, m.SetParameter("0.weight", []float32{4, 4}))
	for want, x := range map[string]mat.Matrix{
		"the data is empty":                  nil,
		"3 columns but the model takes 2":    mat.NewDense(1, 3, nil),
		"row 1, column 0 of the data is NaN": mat.NewDense(2, 2, []float64{0, 0, math.NaN(), 0}),
		"too large for the model's float32":  mat.NewDense(1, 2, []float64{0, 1e60}),
		"the prediction for row 1 overflows": mat.NewDense(2, 2, []float64{0, 0, 1e38, 1e38}),
	} {
		_, err := m.Predict(t.Context(), x)
		require.ErrorContains(t, err, want)
	}
	require.ErrorIs(t, m.PredictInto(make([]float32, 1), make([]float32, 3)), device.ErrShape)
	_, err := m.Predict(&fuse{t.Context(), 0}, mat.NewDense(1, 2, nil))
	require.ErrorIs(t, err, context.Canceled)
}
