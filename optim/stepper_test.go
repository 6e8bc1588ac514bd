package optim_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/optim"
	"github.com/warpfit/warpfit/tensor"
)

// formulas give each rule's step, before the rate, from the gradient g, the step number t and the moments.
var formulas = map[optim.Rule]func(g, t float64, m, v *float64) float64{
	optim.SGD{}: func(g, _ float64, _, _ *float64) float64 { return g },
	optim.Momentum{}: func(g, _ float64, m, _ *float64) float64 {
		*m = 0.9**m + g
		return *m
	},
	optim.Adam{}: func(g, t float64, m, v *float64) float64 {
		*m, *v = 0.9**m+0.1*g, 0.999**v+0.001*g*g
		return *m / (1 - math.Pow(0.9, t)) / (math.Sqrt(*v/(1-math.Pow(0.999, t))) + 1e-8)
	},
}

func TestReplayedStepsFollowTheirFormulas(t *testing.T) {
	segments := []optim.Segment{{End: 1}, {Start: 1, End: 2}, {Start: 2, End: 3, RateScale: 3, Decay: 0.5}, {Start: 4, End: 5}}
	scales, decays := []float64{1, 1, 3, 0, 1}, []float64{0, 0, 0.5, 0, 0}
	for rule, formula := range formulas {
		q := testdevice.Queue(t)
		want := []float64{1, -2, 3, 4, 0.5}
		w, g := tensor.FromSlice(q, want), tensor.New[float64](q, 5)
		stepper, err := optim.NewStepper(q, rule, w, segments...)
		require.NoError(t, err)
		program, err := q.Record(func() {
			tensor.Mul(q, g, w, w)
			stepper.Step(g)
		})
		require.NoError(t, err)
		program.Replay(3)
		stepper.SetRate(0.002)
		program.Replay(2)

		first := rule.LearningRate()
		for i := range want {
			var m, v float64
			for step, rate := range []float64{first, first, first, 0.002, 0.002} {
				want[i] -= rate * scales[i] * formula(want[i]*(want[i]+decays[i]), float64(step+1), &m, &v)
			}
		}
		assert.InDeltaSlice(t, want, read(t, q, w), 1e-12, "%T", rule)
	}
}

func TestBadSegmentsAreRefused(t *testing.T) {
	q := testdevice.Queue(t)
	for _, segments := range [][]optim.Segment{
		{{End: 6}}, {{End: 3}, {Start: 2, End: 5}}, {{End: 5, Decay: -1}}, {{End: 5, RateScale: math.NaN()}},
	} {
		_, err := optim.NewStepper(q, optim.SGD{}, tensor.New[float32](q, 5), segments...)
		assert.ErrorContains(t, err, "optim: segment")
	}
}
