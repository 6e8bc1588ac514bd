package nn

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/warpfit/warpfit/optim"
	"github.com/warpfit/warpfit/tensor"
)

// No one length suits all small tables: a noisy one is overfitted within twenty epochs, and a smooth function still gains
// after a thousand. So where it is cheap, a trial run on four fifths of the rows finds how long the others gain.
// The real run then has every row.
const (
	trialShare     = 0.2
	trialLeastRows = 50
	trialMostWork  = 2e10 // weights × samples × epochs: about a second on a CPU
	trialLongWork  = 2e9  // a regression may take more epochs than the default, up to this work
)

// chooseEpochs settles the length of a run whose options leave it open.
func (t *trainer[T]) chooseEpochs(ctx context.Context, data Data) error {
	o, s := &t.options, &t.state
	o.Epochs = cmp.Or(s.Planned, t.network.defaultEpochs(o.Optimiser, o.Batch, len(t.samples.chosen)))
	if s.Planned > 0 || len(s.History) > 0 || !t.suitsTrial() {
		return nil
	}
	if _, steps := o.Optimiser.(optim.Rule); steps && data.Labels == nil {
		o.Epochs = max(o.Epochs, min(int(trialLongWork/t.epochWork()), 10*o.Epochs, mostEpochs))
	}
	useful, err := t.runTrial(ctx, data)
	switch {
	case err == nil:
		s.Planned, o.Epochs = useful, useful
	case errors.Is(err, ErrDiverged), errors.Is(err, ctx.Err()): // the real run meets these too, and knows what to do
		return nil
	}
	return err
}

func (t *trainer[T]) suitsTrial() bool {
	o, n := t.options, t.network
	return o.Patience == 0 && o.Schedule == nil && len(t.samples.chosen) >= trialLeastRows && n.learners() > 1 && !n.convolves() &&
		t.epochWork()*float64(o.Epochs) <= trialMostWork
}

// epochWork is weights × samples. A method that uses curvature takes about P·outputs/6 times as long, of which only
// a hundredth counts: it overfits soonest, and a trial then saves more time than it takes.
func (t *trainer[T]) epochWork() float64 {
	weights, factor := float64(t.network.length), 1.0
	if usesCurvature(t.options.Optimiser) {
		factor = max(1, weights*float64(t.network.outputs)/600)
	}
	return factor * weights * float64(len(t.samples.chosen))
}

func usesCurvature(method optim.Method) bool {
	switch method.(type) {
	case optim.LevenbergMarquardt, optim.GaussNewton, optim.Newton:
		return true
	default:
		return false
	}
}

func (n *network[T]) convolves() bool {
	return slices.ContainsFunc(n.Layers, func(l Layer) bool {
		_, ok := l.(Conv)
		return ok
	})
}

// runTrial trains a model of its own from the same weights, and returns the last epoch whose validation loss was near the lowest.
func (t *trainer[T]) runTrial(ctx context.Context, data Data) (useful int, err error) {
	q, err := t.q.Device().NewQueue()
	if err != nil {
		return 0, err
	}
	m := &Model[T]{network: t.network, q: q, w: tensor.Clone(q, t.w), learnt: learnt[T]{scales: t.scales, measured: true}}
	defer m.Close()
	if err := q.Sync(); err != nil {
		return 0, err
	}
	trial, stop := context.WithCancel(ctx)
	defer stop()
	o, lowest, room := t.options, math.Inf(1), 0.0
	o.Validation, o.ValidationData, o.Checkpoint, o.Resume = trialShare, Data{}, "", false
	o.Progress = func(e Epoch, epochs int) {
		if e.Number == 1 {
			room = trialRoom(e.ValidationLoss, data)
		}
		if lowest = min(lowest, e.ValidationLoss); e.ValidationLoss <= lowest+room {
			useful = e.Number
		} else if e.Number > useful+max(epochs/5, 10) {
			stop()
		}
	}
	result, err := m.Train(trial, data, o)
	switch {
	case result.Stop == Cancelled:
		return useful, ctx.Err()
	case useful == len(result.History): // it may have converged sooner than the real run will
		return o.Epochs, err
	default:
		return useful, err
	}
}

// trialRoom returns the rise in the validation loss that does no harm, given that of the first epoch.
// Cross-entropy gets more, as growing confidence raises it well before any accuracy is lost.
func trialRoom(first float64, data Data) float64 {
	if data.Labels != nil {
		return 0.15
	}
	return 0.02 * math.Abs(first)
}
