package registration

import (
	"math"
	"slices"
)

const (
	unknownLead = 0.3 // stands for the lead of a pose that had no rivals, since the user gave it
	smallTurn   = 0.6 // radii: about 40°
)

// choosePose takes the likeliest pose or, of those that fit as well, the nearest to the given one.
func (p *problem) choosePose(trials []*fit) {
	slices.SortStableFunc(trials, byLikelihood)
	given, best := p.givenStart(), trials[0]
	tie := 0.03 + 1.5/math.Sqrt(float64(best.cells(1)))
	p.fit = best
	for _, f := range trials {
		margin := tie
		if p.Method == NonRigid && p.turn(f.model.placed(), given) < smallTurn { // a rigid fit says less about a shape that bends
			margin += 0.1
		}
		nearer := p.source.gap(f.model.placed(), given) < p.source.gap(p.fit.model.placed(), given)
		if f.likelihood >= best.likelihood-margin && nearer && p.gap(f, p.fit) > distinctGap {
			p.fit = f
		}
	}
	p.keepPartialMatch(trials)
	if p.SkipSearch {
		return
	}
	p.lead = math.Inf(1)
	if i := slices.IndexFunc(trials, func(f *fit) bool { return p.gap(f, p.fit) > distinctGap }); i >= 0 {
		p.lead = p.fit.likelihood - trials[i].likelihood
	}
	p.ambiguous = p.ambiguous || p.lead < tie
}

// nearGiven reports whether a trial leaves the source roughly where the user put it.
func (p *problem) nearGiven(f *fit) bool {
	return p.source.gap(f.model.placed(), p.givenStart()) < 3*distinctGap
}

// keepPartialMatch prefers a pose near the given one to a far one that only overlaps more. Scans of a room or a pipe
// can often be flipped onto each other. They can also slide, so a rival that keeps the given orientation alone casts doubt.
func (p *problem) keepPartialMatch(trials []*fit) {
	if p.nearGiven(p.fit) {
		return
	}
	upright := func(f *fit) bool { return p.turn(f.model.placed(), p.givenStart()) < smallTurn }
	if i := slices.IndexFunc(trials, func(f *fit) bool { return p.nearGiven(f) && p.contests(f) }); i >= 0 {
		p.fit = trials[i]
	} else if !upright(p.fit) {
		p.ambiguous = slices.ContainsFunc(trials, func(f *fit) bool { return upright(f) && p.contests(f) })
	}
}

// contests reports whether a trial is a real alternative to the chosen one, though less likely: the sets truly agree
// where they overlap. Nothing contests a match of all of both sets.
func (p *problem) contests(rival *fit) bool {
	if p.gap(rival, p.fit) < 2*distinctGap || rival.score() < 0.5*p.fit.score() {
		return false
	}
	in := func(f *fit) overlay { return p.overlay(p.source.points, f.model.placed().after(p.source.into)) }
	// One diagonal may lie in a wall. And a trial is rougher than the fit that follows.
	partial := in(rival)
	if _, share := partial.shares(); share < min(partial.convincing(1), partial.convincing(-1))-0.12 {
		return false
	}
	both, _ := in(p.fit).shares()
	return both < fullShare
}

// score is a trial's likelihood over that of a pose in which nothing overlaps.
func (f *fit) score() float64 { return f.likelihood - math.Log(f.outliers) - f.logOutlierDensity() }

// turn is the gap between two poses in radii, leaving out their translations.
func (p *problem) turn(a, b affine) float64 {
	a = a.clone()
	for k := range p.d {
		a.row(k)[p.d] = b.row(k)[p.d]
	}
	return p.source.gap(a, b) / p.radius()
}
