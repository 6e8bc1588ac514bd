package nn

import (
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
func (t *trainer[T]) chooseEpochs(ctx context.Context, data Data) (err error) {
	o, s, n := &t.options, &t.state, t.network
	samples := len(t.samples.chosen)
	o.Epochs = defaultEpochs(o.Optimiser, o.Batch, samples)
	work := float64(n.length) * float64(samples)
	if s.Planned > 0 {
		o.Epochs = s.Planned
		return nil
	}
	if len(s.History) > 0 || o.validates() || o.Schedule != nil || samples < trialLeastRows || n.learners() == 1 ||
		n.convolves() || work*float64(o.Epochs) > trialMostWork {
		return nil
	}
	if _, steps := o.Optimiser.(optim.Rule); steps && data.Labels == nil {
		o.Epochs = max(o.Epochs, min(int(trialLongWork/work), 10*o.Epochs, mostEpochs))
	}
	history, err := t.runTrial(ctx, data)
	switch {
	case err == nil:
		s.Planned = usefulEpochs(history, o.Epochs, data.Labels != nil)
		o.Epochs = s.Planned
	case errors.Is(err, ErrDiverged), errors.Is(err, ctx.Err()): // the real run meets these too, and knows what to do
		return nil
	}
	return err
}

func (n *network[T]) convolves() bool {
	return slices.ContainsFunc(n.Layers, func(l Layer) bool {
		_, ok := l.(Conv)
		return ok
	})
}

// runTrial trains a model of its own from the same weights.
func (t *trainer[T]) runTrial(ctx context.Context, data Data) ([]Epoch, error) {
	q, err := t.q.Device().NewQueue()
	if err != nil {
		return nil, err
	}
	m := &Model[T]{network: t.network, q: q, w: tensor.Clone(q, t.w), learnt: learnt[T]{scales: t.scales, measured: true}}
	defer m.Close()
	if err := q.Sync(); err != nil {
		return nil, err
	}
	o := t.options
	o.Validation, o.Patience, o.Checkpoint, o.Resume, o.Progress = trialShare, max(o.Epochs/5, 10), "", false, nil
	result, err := m.Train(ctx, data, o)
	return result.History, err
}

// usefulEpochs returns the last epoch whose validation loss was near the lowest, or all that were planned if it never
// stopped falling. Cross-entropy gets more room, as growing confidence raises it well before any accuracy is lost.
func usefulEpochs(history []Epoch, planned int, classifies bool) int {
	lowest := history[0].ValidationLoss
	for _, e := range history {
		lowest = min(lowest, e.ValidationLoss)
	}
	room := 0.02 * math.Abs(lowest)
	if classifies {
		room += 0.1
	}
	useful := len(history)
	for history[useful-1].ValidationLoss > lowest+room {
		useful--
	}
	if useful == len(history) && lowest == history[useful-1].ValidationLoss {
		return planned
	}
	return useful
}
