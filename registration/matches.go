package registration

import (
	"math"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// report turns each problem's fit into its result.
func (b *batch[T]) report() error {
	for _, p := range b.problems {
		f, t := p.fit, p.transform()
		e := evaluator{t, b.ctx, b.q}
		moved, err := e.apply(p.original)
		if err != nil {
			return err
		}
		if p.strain, err = p.measureStrain(e); err != nil {
			return err
		}
		p.moved, p.result = moved, &Result{
			Transform: t, Moved: moved.dense(), Sigma: f.sigma * p.target.unit,
			Iterations: f.iterations, History: f.history, Stop: f.stop,
		}
	}
	if err := b.match(); err != nil {
		return err
	}
	return forEach(b.problems, func(_ int, p *problem) error {
		p.judge()
		return b.ctx.Err()
	})
}

// neighbours is what the device found for the moved sources. Its rows are in sorted order, each set padded to n or m.
type neighbours[T tensor.Float] struct {
	n, m                     int
	sourceOrder, targetOrder []int32
	nearest                  []int32 // for each source point
	squaredDistances         []T
	logDensities             []float64 // for each target point
}

// match fills in each result's matches, from a last E-step with every target point.
func (b *batch[T]) match() error {
	defer b.q.Scope()()
	q, sets := b.q, len(b.problems)
	found := neighbours[T]{n: b.source.points.Size(1), m: b.target.points.Size(1)}
	var err error
	if found.sourceOrder, err = tensor.Read(q, b.source.order); err != nil {
		return err
	}
	moved := *b.source
	moved.points = upload[T](q, sets, found.n, b.d, func(set, i int, point []float64) float64 {
		p, row := b.problems[set], int(found.sourceOrder[set*found.n+i])
		if row >= p.source.n {
			return 0
		}
		p.target.into.apply(point, p.moved.row(row))
		return p.source.weights[row]
	})
	nearest, distances := tensor.New[int32](q, sets, found.n, 1), tensor.New[T](q, sets, found.n, 1)
	q.Run(device.Nearest{Index: nearest.View(q), Distance: distances.View(q), X: moved.points.View(q), Y: b.target.points.View(q)})

	fits := b.fits()
	for i, f := range fits {
		// The centres have been moved already, and with uniform outliers a point that fits counts in full.
		fits[i] = new(*f)
		fits[i].model, fits[i].plan.contrast = newLinear(Rigid, identity(b.d), &landmarks{}), math.Inf(1)
	}
	step, logDensities := newEStep[T](q, b.d, sets, 0), tensor.New[float64](q, sets, found.m, 1)
	step.data, step.centres = b.target.points, moved.at(b.depths(fits, 0)).points
	step.op.NoOutliers, step.op.LogDensity = fits[0].outliers == 0, logDensities.View(q)
	if _, err = step.expect(fits); err != nil {
		return err
	}
	found.targetOrder, found.nearest = read(q, b.target.order, &err), read(q, nearest, &err)
	found.squaredDistances, found.logDensities = read(q, distances, &err), read(q, logDensities, &err)
	if err != nil {
		return err
	}
	return forEach(b.problems, func(i int, p *problem) error {
		p.result.InlierFraction = min(step.found(i).inliers(), 1)
		found.assign(fits[i])
		return nil
	})
}

// read returns a tensor's values, unless an earlier read has failed.
func read[T device.Element](q *device.Queue, t tensor.Tensor[T], err *error) (values []T) {
	if *err == nil {
		values, *err = tensor.Read(q, t)
	}
	return values
}

// assign matches a point with its nearest neighbour if that lies within the bulk of its Gaussian,
// or is at least likelier to come from it than from the outliers.
func (found *neighbours[T]) assign(f *fit) {
	p := f.problem
	r, n := p.result, p.source.n
	r.Matches, r.Probabilities, r.Distances = make([]int, n), make([]float64, n), make([]float64, n)
	gamma, usual := 1/(2*f.sigma*f.sigma), 1/float64(p.source.present)
	limit := float64(p.d)/2 + 2*math.Sqrt(float64(p.d))
	if f.outliers > 0 {
		limit = max(limit, math.Log(usual)-f.logOutlierTerm())
	}
	inChunks(found.n, rowGrain, func(lo, hi int) {
		for i := p.set*found.n + lo; i < p.set*found.n+hi; i++ {
			row, other := int(found.sourceOrder[i]), p.set*found.m+int(found.nearest[i])
			if row >= n {
				continue
			}
			h := float64(found.squaredDistances[i])
			r.Matches[row], r.Distances[row] = -1, math.Sqrt(h)*p.target.unit
			if gamma*h <= limit {
				weight := p.source.weights[row]
				if weight == 0 {
					weight = usual
				}
				r.Matches[row], r.Probabilities[row] = int(found.targetOrder[other]), min(1, weight*math.Exp(-gamma*h-found.logDensities[other]))
			}
		}
	})
}
