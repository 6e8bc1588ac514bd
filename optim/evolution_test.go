package optim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/nn"
	"github.com/warpfit/warpfit/optim"
)

// evolve returns the share of the data that an evolved network classifies rightly.
func evolve(t *testing.T, data nn.Data, layers string, generations int, seed uint64) float64 {
	t.Helper()
	hidden, err := nn.ParseLayers(layers)
	require.NoError(t, err)
	model, _, err := nn.Fit(t.Context(), testdevice.Open(t), data, hidden, nn.Options{Optimiser: optim.Evolution{}, Epochs: generations, Seed: seed})
	require.NoError(t, err)
	score, err := model.Score(t.Context(), data)
	require.NoError(t, err)
	t.Logf("%s, seed %d: %.1f%%", layers, seed, 100*score.Accuracy)
	return score.Accuracy
}

func TestEvolutionSolvesXOREvenWithStepUnits(t *testing.T) {
	xor := nn.Data{X: mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1}), Labels: []int{0, 1, 1, 0}}
	for _, layers := range []string{"4,tanh", "8,step"} {
		assert.Equal(t, 1.0, evolve(t, xor, layers, 50, 1))
	}
}

func TestEvolutionSolvesTheSpirals(t *testing.T) {
	if testing.Short() {
		t.Skip("takes hundreds of generations")
	}
	for seed := range uint64(2) {
		x, labels := synthetic.Spirals(seed)
		assert.GreaterOrEqual(t, evolve(t, nn.Data{X: x, Labels: labels}, "16,tanh", 500, seed), 0.98)
	}
}
