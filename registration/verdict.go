package registration

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// judge gives the result its verdict and its warnings.
func (p *problem) judge() {
	r := p.result
	r.Warnings = p.faults()
	r.Trusted = len(r.Warnings) == 0
	warn := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	if r.Trusted && p.rivals.found && p.rivals.lead < p.rivals.tie {
		warn("the pose is ambiguous: a different one fits as well, so the one nearest the given pose was kept; landmarks would decide")
	}
	if r.Stop == IterationLimit && p.fit.plan.tolerance != 0 {
		warn("the fit had not converged after %d iterations", r.Iterations)
	}
	if strays := p.source.strays + p.target.strays; strays > 0 {
		warn("%d points lie so far from the rest that they were left out of the fit", strays)
	}
}

// faults returns the reasons not to trust the fit.
func (p *problem) faults() []string {
	r, matched := p.result, 0.0
	for i, match := range r.Matches {
		if match >= 0 {
			matched += p.source.weights[i]
		}
	}
	if tune("verdict", 0) > 0 {
		println(fmt.Sprintf("     lead %v %.3f agree %.2f inl %.2f matched %.2f strain %+.3v", p.rivals.found, p.rivals.lead, p.agreement(), r.InlierFraction, matched, p.strain))
	}
	switch {
	case p.strain.collapsed:
		return []string{"the fit collapsed: it shrank or flattened the source to almost nothing; try a simpler method, or give landmarks"}
	case max(matched, r.InlierFraction) < 0.15:
		return []string{fmt.Sprintf("the sets match too little: %.0f%% of the source and %.0f%% of the target", 100*matched, 100*r.InlierFraction)}
	case p.strain.folded > 0.01:
		return []string{fmt.Sprintf("the warp folds at %.0f%% of the source; raise beta or lambda", 100*p.strain.folded)}
	case p.rivals.found && p.rivals.lead < 0.3 && p.agreement() < 0.5:
		return []string{"the shapes do not match: no pose stands out, and most points lie off the other set; they may be unrelated"}
	}
	return nil
}

// strain describes what a transform does to a sample of the source.
type strain struct {
	collapsed bool
	folded    float64 // the share of the points
	rms       float64
}

func (p *problem) measureStrain(e evaluator) (s strain, err error) {
	if p.Method == Rigid || p.source.radius == 0 {
		return s, nil
	}
	if p.Method != NonRigid {
		stretches := p.fit.model.placed().stretches()
		s.collapsed = stretches[0]*p.radius() < 0.02*p.target.radius/p.target.unit || stretches[p.d-1] < 1e-3*stretches[0]
		return s, nil
	}
	sample := sampleOf(p.original, p.source.weights, 1024)
	volumes, err := e.volumes(sample)
	for _, volume := range volumes.data {
		if !(volume > 0) {
			s.folded += 1 / float64(sample.n)
		} else {
			s.rms += math.Pow(math.Log(volume), 2) / float64(sample.n)
		}
	}
	s.rms = math.Sqrt(s.rms)
	return s, err
}

// agreement returns the share of one set that lies on the other, for the set of which that is larger.
func (p *problem) agreement() float64 {
	const probes, references = 200, 4000
	source, target := p.source.weights, p.target.weights
	return max(
		shareOn(sampleOf(p.moved, source, probes), sampleOf(p.target.points, target, references)),
		shareOn(sampleOf(p.target.points, target, probes), sampleOf(p.moved, source, references)))
}

// shareOn returns the share of the probes that could be one of their nearest neighbours in the set, to judge by those
// neighbours' covariance. On a surface, that is to lie near it and on its local plane, within its noise.
func shareOn(probes, set points) float64 {
	d, k := set.d, 3*set.d+1
	if set.n < 2*k {
		return 1
	}
	covariance, mean, solution, agreeing := scaling(d, 0), make([]float64, d), make([]float64, d), 0
	for i := range probes.n {
		near := nearestRows(set, probes.row(i), k)
		clear(mean)
		clear(covariance.m)
		for _, row := range near {
			floats.AddScaled(mean, 1/float64(k), set.row(row))
		}
		var variance float64
		for _, row := range near {
			offset := floats.SubTo(solution, set.row(row), mean)
			variance += dot(offset, offset) / float64(k)
			for r, x := range offset {
				floats.AddScaled(covariance.row(r)[:d], x/float64(k), offset)
			}
		}
		offset := floats.SubTo(mean, probes.row(i), mean)
		for r, x := range offset {
			covariance.row(r)[r] += tune("thick", 1e-3) * variance
			covariance.row(r)[d] = x
		}
		covariance.solve(solution)
		if dot(solution, offset) < tune("maha", 2)*float64(d) {
			agreeing++
		}
	}
	return float64(agreeing) / float64(probes.n)
}

// nearestRows returns the k rows of the set that are nearest to x.
func nearestRows(set points, x []float64, k int) []int {
	rows, distances := make([]int, k+1), slices.Repeat([]float64{math.Inf(1)}, k+1)
	for row := range set.n {
		distance, i := squaredDistance(set.row(row), x), k
		for ; i > 0 && distance < distances[i-1]; i-- {
			rows[i], distances[i] = rows[i-1], distances[i-1]
		}
		rows[i], distances[i] = row, distance
	}
	return rows[:k]
}
