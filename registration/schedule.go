package registration

import (
	"cmp"
	"math"

	"github.com/warpfit/warpfit/device"
)

// plan holds what is fixed about a fit. Lengths are in the target's frame.
type plan struct {
	iterations int
	tolerance  float64 // negative: chosen by σ
	minSigma   float64
	outliers   *float64 // nil: estimated
	contrast   float64  // the most that the mixture's density exceeds the outliers'
	cutoff     float64  // the exponent at which a Gaussian is taken for 0

	cells     int // if positive, the fit is a trial: it stays on a level of so many cells, and drives σ down to goalSigma
	goalSigma float64
	rough     bool // the fit only prepares another, and ends without refining
	reported  bool
}

const (
	minOutliers, maxOutliers = 0.1, 0.9
	minSigma                 = 1e-6 // float32 coordinates resolve no less
)

// finalPlan returns the plan of the fit that the user asked for.
func (p *problem) finalPlan() plan {
	plan := plan{
		iterations: cmp.Or(p.MaxIterations, 500), tolerance: -1, minSigma: minSigma, outliers: p.Outliers,
		contrast: tune("k", 10), cutoff: tune("cutoff", 14), reported: true,
	}
	if p.Method == NonRigid {
		plan.contrast, plan.minSigma = tune("kf", 30), tune("fieldfloor", 2e-4)
	}
	if p.unbalanced {
		plan.contrast = tune("ku", 10)
	}
	if p.Tolerance != nil {
		plan.tolerance = *p.Tolerance * p.radius()
	}
	if p.Classic {
		plan.tolerance, plan.outliers = *cmp.Or(p.Tolerance, new(1e-8)), cmp.Or(p.Outliers, new(0.0))
		plan.minSigma = minSigma * cmp.Or(p.target.radius, 1)
	}
	return plan
}

// roughPlan returns the plan of a fit that prepares the final one.
func (p *problem) roughPlan() plan {
	plan := p.finalPlan()
	plan.iterations, plan.outliers, plan.cutoff, plan.rough, plan.reported = 100, nil, tune("roughcutoff", 9), true, false
	return plan
}

// schedule is where a fit stands in its annealing. σ, ω, the stiffness and the level are held until the transform has
// nearly settled, so that likelihoods compare exactly and secants measure the transform alone. Then they move in a stride.
type schedule struct {
	held       bool // they are as at the last E-step
	holds      int  // steps since they changed
	backtracks int
	refining   bool // σ has settled once, and the level is now fine enough not to matter

	lastSigma, lastPull, stride float64
}

// relaxer is a model whose penalty can be lowered.
type relaxer interface {
	relax() bool // reports false if it is at its lowest
	refresh()    // asks for all that it keeps from earlier E-steps to be taken afresh
}

// review decides, after a step, whether to hold, to anneal or to stop. sigma is what plain EM would take next.
func (f *fit) review(step progress, sigma float64) {
	s := &f.schedule
	s.held, s.holds, s.backtracks = true, s.holds+1, 0
	if f.plan.cells > 0 {
		f.reviewTrial(step, sigma)
		return
	}
	if step.gain > tune("settled", 2e-3) && s.holds < int(tune("holds", 8)) {
		return
	}
	sigma, outliers := f.nextSigma(sigma), f.nextOutliers()
	margin := tune("margin", 0.1)
	if s.refining {
		margin = tune("finemargin", 0.02)
	}
	soft, isSoft := f.model.(relaxer)
	switch {
	case isSoft && !f.problem.unbalanced && sigma < f.sigma && sigma < tune("early", 0.1) && soft.relax():
		f.anneal(f.sigma, outliers)
	case math.Abs(math.Log(sigma/f.sigma)) > margin || math.Abs(outliers-f.outliers) > margin:
		f.anneal(sigma, outliers)
	case f.plan.rough:
		f.finish(Converged)
	case isSoft && soft.relax():
		s.lastSigma = 0
		f.anneal(f.sigma, outliers)
	case !s.refining:
		s.refining = true
		f.anneal(sigma, outliers)
	case step.length < f.tolerance():
		f.finish(Converged)
	}
}

// reviewTrial drives σ down to the goal. It goes lower only where the points pair off, which is the best evidence for a pose.
func (f *fit) reviewTrial(step progress, sigma float64) {
	switch goal := f.plan.goalSigma; {
	case f.sigma > goal && (step.gain < tune("trialsettled", 5e-3) || f.schedule.holds >= int(tune("trialholds", 6))):
		f.anneal(max(f.sigma*tune("trialratio", 0.6), goal), f.nextOutliers())
	case f.sigma > goal || step.gain > tune("trialdone", 2e-3):
	case f.depths == [2]int{device.PointDepth, device.PointDepth} && max(sigma, f.plan.minSigma) < tune("pairing", 0.8)*f.sigma:
		f.anneal(max(sigma, f.plan.minSigma), f.nextOutliers())
	default:
		f.finish(Converged)
	}
}

func (f *fit) tolerance() float64 {
	if f.plan.tolerance < 0 {
		if _, ok := f.model.(relaxer); ok {
			return tune("softtol", 0.01) * f.sigma
		}
		return max(tune("tol", 0.003)*f.sigma, minSigma/4)
	}
	return f.plan.tolerance
}

func (f *fit) nextOutliers() float64 {
	if f.plan.outliers != nil {
		return f.outliers
	}
	return min(max(1-f.inliers, minOutliers), maxOutliers)
}

// nextSigma lengthens EM's step in ln σ, by the secant through the last two. On a surface EM alone closes only a third
// of the gap, since distances along the surface always agree with the σ that weighted them.
func (f *fit) nextSigma(plain float64) float64 {
	s := &f.schedule
	pull, stride := math.Log(max(plain, f.plan.minSigma/2)/f.sigma), cmp.Or(s.stride, 3)
	if s.lastSigma > 0 && s.lastSigma != f.sigma {
		if secant := math.Log(f.sigma/s.lastSigma) / (s.lastPull - pull); secant > 0 {
			stride = secant
		} else {
			stride *= 2
		}
	}
	s.lastSigma, s.lastPull, s.stride = f.sigma, pull, min(max(stride, 1), tune("stride", 8))
	bound := max(math.Abs(pull), math.Log(tune("drop", 2)))
	return max(f.sigma*math.Exp(min(max(s.stride*pull, -bound), bound)), f.plan.minSigma)
}

func (f *fit) anneal(sigma, outliers float64) {
	f.sigma, f.outliers, f.schedule.held, f.schedule.holds = sigma, outliers, false, 0
	f.chooseLevel()
}

// widen answers an E-step in which no point was within reach of another.
func (f *fit) widen() {
	if f.plan.cells > 0 {
		f.finish(IterationLimit)
		return
	}
	f.anneal(4*f.sigma, f.outliers)
}

// chooseLevel keeps the cells small enough for σ to blur them, and large enough for each to have few neighbours.
func (f *fit) chooseLevel() {
	const fewCells = 256
	side := tune("cell", 2) * f.sigma
	if f.schedule.refining {
		side = tune("finecell", 0.7) * f.sigma
	}
	for i, c := range []cellCounts{f.problem.source.cells, f.problem.target.cells} {
		depth := max(c.resolving(side), c.within(fewCells))
		switch {
		case f.problem.Classic:
			depth = device.PointDepth
		case f.plan.cells > 0:
			depth = c.within(f.plan.cells)
		case depth < f.depths[i] && f.depths[i] <= max(c.resolving(side/2), c.within(fewCells)):
			continue
		}
		if depth != f.depths[i] {
			f.depths[i], f.state = depth, waiting
		}
	}
	if soft, ok := f.model.(*field); ok && soft.stale(f.sigma) {
		f.state = waiting
	}
}
