package fit_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/cluster"
	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/energy"
	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/linear"
	"github.com/warpfit/warpfit/svm"
)

var (
	corners = mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	labels  = []int{0, 0, 1, 1}
)

func failure[T any](_ T, err error) error { return err }

// fitAll fits each classical model.
func fitAll(ctx context.Context, dev *device.Device) []error {
	return []error{
		failure(linear.FitLeastSquares(ctx, dev, corners, corners, linear.LeastSquaresOptions{})),
		failure(linear.FitPCA(ctx, dev, corners, linear.PCAOptions{})),
		failure(linear.FitPCA(ctx, dev, corners.T(), linear.PCAOptions{})),
		failure(linear.FitHebbian(ctx, dev, corners, linear.HebbianOptions{Epochs: 1})),
		failure(linear.FitDiscriminant(ctx, dev, corners, labels, linear.DiscriminantOptions{})),
		failure(linear.FitPerceptron(ctx, dev, corners, labels, linear.PerceptronOptions{Epochs: 1})),
		failure(linear.FitAdaline(ctx, dev, corners, labels, linear.AdalineOptions{Epochs: 1})),
		failure(linear.FitSoftmax(ctx, dev, corners, labels, linear.SoftmaxOptions{MaxIterations: 1})),
		failure(cluster.FitKMeans(ctx, dev, corners, 2, cluster.KMeansOptions{Starts: 1})),
		failure(cluster.FitCompetitive(ctx, dev, corners, 2, cluster.CompetitiveOptions{Epochs: 1})),
		failure(energy.FitHopfield(ctx, dev, mat.NewDense(1, 2, []float64{-1, 1}), energy.HopfieldOptions{})),
		failure(energy.FitRBM(ctx, dev, corners, 2, energy.RBMOptions{Epochs: 1})),
		failure(svm.Fit(ctx, dev, corners, labels, svm.Options{})),
	}
}

func TestEveryFitHeedsItsContextAndItsDeviceAndLeavesNoMemory(t *testing.T) {
	dev := testdevice.Open(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for i, err := range fitAll(cancelled, dev) {
		require.ErrorIs(t, err, context.Canceled, "fit %d", i)
	}
	for i, err := range fitAll(t.Context(), dev) {
		require.NoError(t, err, "fit %d", i)
	}
	require.Zero(t, dev.InUse())
	require.NoError(t, dev.Close())
	for i, err := range fitAll(t.Context(), dev) {
		require.ErrorIs(t, err, device.ErrClosed, "fit %d", i)
	}
}

func TestAModelThatHoldsNaNIsRefused(t *testing.T) {
	ctx, dev := t.Context(), testdevice.Open(t)
	row, one, pair := mat.NewDense(1, 2, []float64{1, math.NaN()}), []float64{0}, []int{0, 1}
	machine := svm.Model{
		Classes: pair, Support: row, Counts: pair, Coefficients: mat.NewDense(1, 1, one), Bias: one, Centre: []float64{0, 0},
	}
	for i, err := range []error{
		failure((&linear.Classifier{Discriminants: linear.Affine{Weights: row, Bias: one}, Classes: pair}).Predict(ctx, dev, corners)),
		failure((&cluster.Model{Centres: row}).Predict(ctx, dev, corners)),
		failure((&energy.Hopfield{Weights: mat.NewDense(2, 2, []float64{0, math.NaN(), 1, 0})}).Energy(ctx, dev, corners)),
		failure((&energy.RBM{Weights: row, VisibleBias: []float64{0, 0}, HiddenBias: one}).Transform(ctx, dev, corners)),
		failure(machine.Predict(ctx, dev, corners)),
	} {
		require.ErrorContains(t, err, "the model holds values that are not finite", "model %d", i)
	}
}
