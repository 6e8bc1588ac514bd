package registration

import (
	"math"
	"slices"
)

// unknownLead stands for the lead of a pose that had no rivals, since the user gave it.
const unknownLead = 0.3

// choosePose takes the likeliest pose or, of those that fit as well, the nearest to the given one.
func (p *problem) choosePose(trials []*fit) {
	slices.SortStableFunc(trials, byLikelihood)
	given, best := p.givenStart(), trials[0]
	tie := 0.03 + 1.5/math.Sqrt(float64(best.cells(1)))
	p.fit = best
	for _, f := range trials {
		margin := tie
		if p.Method == NonRigid && p.turn(f.model.placed(), given) < 0.6 { // a rigid fit says less about a shape that bends
			margin += 0.1
		}
		nearer := p.source.gap(f.model.placed(), given) < p.source.gap(p.fit.model.placed(), given)
		if f.likelihood >= best.likelihood-margin && nearer && p.gap(f, p.fit) > distinctGap {
			p.fit = f
		}
	}
	p.keepPartialMatch(trials, given)
	if p.SkipSearch {
		return
	}
	p.lead = math.Inf(1)
	if i := slices.IndexFunc(trials, func(f *fit) bool { return p.gap(f, p.fit) > distinctGap }); i >= 0 {
		p.lead = p.fit.likelihood - trials[i].likelihood
	}
	p.ambiguous = p.lead < tie
}

// keepPartialMatch prefers a pose near the given one, in which the sets truly agree where they overlap, to a far one that
// only overlaps more. Scans of a room or a pipe can often be flipped onto each other. A match of all of both sets stands.
func (p *problem) keepPartialMatch(trials []*fit, given affine) {
	near := func(f *fit) bool { return p.source.gap(f.model.placed(), given) < 2*distinctGap }
	i := slices.IndexFunc(trials, near)
	if near(p.fit) || i < 0 || p.gap(trials[i], p.fit) < 2*distinctGap || trials[i].score() < 0.55*p.fit.score() {
		return
	}
	in := func(f *fit) overlay { return p.overlay(p.source.points, f.model.placed().after(p.source.into)) }
	partial := in(trials[i])
	if _, share := partial.shares(); share < partial.convincing()-0.12 { // a trial is rougher than the fit that follows
		return
	}
	if both, _ := in(p.fit).shares(); both < fullShare {
		p.fit = trials[i]
	}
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
