package registration

import (
	"cmp"
	"math"
	"slices"
)

// unknownLead stands for the lead of a pose that had no rivals, since the user gave it.
const unknownLead = 0.3

// distinctGap is how far apart two poses put the source, as an RMS, for them to count as different.
const distinctGap = 0.25

// search leaves each problem with a fit at its best pose. It tries many starts on a few hundred cells, and refines the best.
func (b *batch[T]) search() error {
	trials := make([][]*fit, len(b.problems))
	for _, round := range []func(*problem, []*fit) []*fit{(*problem).firstTrials, (*problem).secondTrials} {
		inChunks(len(trials), 8, func(lo, hi int) {
			for i := lo; i < hi; i++ {
				trials[i] = round(b.problems[i], trials[i])
			}
		})
		if err := b.run(slices.Concat(trials...)); err != nil {
			return err
		}
		debugTrials(trials[0])
	}
	for i, p := range b.problems {
		p.choosePose(trials[i])
	}
	return nil
}

// trial returns a fit that ends at a σ of half the spacing of its cells. Only there do likelihoods tell a pose that fits
// in part, and sharply, from one that fits everywhere, and vaguely.
func (p *problem) trial(method Method, pose affine, sigma, blur float64, cells int) *fit {
	plan := p.roughPlan()
	plan.outliers, plan.contrast = new(0.5), tune("kt", 5)
	if p.Method == NonRigid {
		plan.contrast = tune("ktn", 30)
	}
	plan.cells, plan.iterations = cells, int(tune("trialiters", 40))
	plan.goalSigma = min(max(p.source.cells.spacing(p.source.cells.within(cells))*tune("floor", 0.5), blur), tune("maxfloor", 0.2))
	plan.minSigma = max(plan.goalSigma/8, minSigma)
	return newFit(p, newLinear(method, pose, &p.landmarks), max(sigma, plan.goalSigma/2), 0, plan)
}

// firstTrials starts rigid fits from the given pose, and from the poses that lay the sets' principal axes on each other.
func (p *problem) firstTrials([]*fit) []*fit {
	var trials []*fit
	method := Rigid
	if p.Method == Affine && tune("aff", 0) > 0 {
		method = Affine
	}
	add := func(pose affine, sigma float64) {
		trials = append(trials, p.trial(method, pose, sigma, tune("blur1", 0.06), int(tune("cells1", 400))))
	}
	given := p.givenStart()
	add(given, 0.1)
	if p.SkipSearch {
		return trials
	}
	add(given, tune("wide", 0.6))
	if p.landmarks.source.n > 0 {
		add(p.landmarkPose(), 0.1)
	}
	for _, scale := range p.scales() {
		centred := scaling(p.d, scale/given.stretches()[0]).after(given)
		for k := range p.d {
			centred.row(k)[p.d] = 0
		}
		add(centred, 0.3)
		for _, turn := range axisTurns(p.d) {
			add(askew(p.d).after(scaling(p.d, scale)).after(turn), tune("turnsigma", 0.3))
		}
	}
	return trials
}

// scales returns the sizes, between the frames, at which to try the source: that which makes the radii equal,
// and that at which it was given if this differs by a little, as it does when the sets overlap in part or hold outliers.
func (p *problem) scales() []float64 {
	given := p.source.unit / p.target.unit
	if difference := math.Abs(math.Log(given)); 0.1 < difference && difference < math.Log(4) {
		return []float64{given, 1}
	}
	return []float64{1}
}

// givenStart returns the given pose or, if the sets' units plainly differ, its rotation alone.
func (p *problem) givenStart() affine {
	pose := p.givenPose()
	if scale := p.source.unit / p.target.unit; math.Abs(math.Log(scale)) >= math.Log(4) {
		pose = scaling(p.d, 1/scale).after(pose)
		for k := range p.d {
			pose.row(k)[p.d] = 0
		}
	}
	return pose
}

// landmarkPose returns the pose that brings the landmarks together, whatever the other points do.
func (p *problem) landmarkPose() affine {
	m := newLinear(p.searchMethod(Similarity), p.givenStart(), &p.landmarks)
	force, step := make([]float64, m.size()), make([]float64, m.size())
	m.observe(force, noPoints(p.d), 1)
	m.solve(step, force)
	m.move(step)
	return m.pose
}

// searchMethod returns the problem's linear method, or the given one if that is simpler.
func (p *problem) searchMethod(most Method) Method {
	if p.Method == NonRigid {
		return Rigid
	}
	return min(p.Method, most)
}

// axisTurns returns rotations that take the axes to each other: the 24 of a cube, every twelfth of a turn in the plane,
// and in other dimensions those that reverse some of the longest axes.
func axisTurns(d int) []affine {
	var turns []affine
	if d == 2 {
		for i := range 12 {
			sin, cos := math.Sincos(float64(i) * math.Pi / 6)
			turns = append(turns, affine{2, []float64{cos, -sin, 0, sin, cos, 0}})
		}
		return turns
	}
	orders := [][]int{{}}
	if d == 3 {
		orders = [][]int{{0, 1, 2}, {1, 0, 2}, {0, 2, 1}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}
	}
	for _, order := range orders {
		for signs := range 1 << min(d-1, 5) {
			turn := scaling(d, 0)
			for k := range d {
				axis := k
				if k < len(order) {
					axis = order[k]
				}
				turn.row(k)[axis] = 1 - 2*float64(signs>>k&1)
			}
			if determinant(turn.clone()) < 0 {
				for c := range d {
					turn.row(d - 1)[c] *= -1
				}
			}
			turns = append(turns, turn)
		}
	}
	return turns
}

func byLikelihood(a, b *fit) int { return cmp.Compare(b.likelihood, a.likelihood) }

// secondTrials refines the given pose and the best few distinct winners on more cells, now with the problem's own method.
func (p *problem) secondTrials(first []*fit) []*fit {
	method, cells := p.searchMethod(Affine), int(tune("cells2", 3000))
	kept, blur := []*fit{first[0]}, 0.0
	if p.Method == NonRigid {
		blur, cells = tune("blur2", 0.1), 1000
	}
	slices.SortStableFunc(first, byLikelihood)
	for _, f := range first {
		if len(kept) <= int(tune("winners", 4)) && !slices.ContainsFunc(kept, func(other *fit) bool { return p.gap(f, other) < distinctGap/2 }) {
			kept = append(kept, f)
		}
	}
	trials := []*fit{p.trial(method, p.givenStart(), 0.03, blur, cells)}
	for _, f := range kept {
		trial := p.trial(method, f.model.placed(), f.sigma, blur, cells)
		if method == Rigid {
			trial.curvature = f.curvature
		}
		trials = append(trials, trial)
	}
	return trials
}

func (p *problem) gap(a, b *fit) float64 { return p.source.gap(a.model.placed(), b.model.placed()) }

// turn is the gap between two poses, leaving out their translations.
func (p *problem) turn(a, b affine) float64 {
	a = a.clone()
	for k := range p.d {
		a.row(k)[p.d] = b.row(k)[p.d]
	}
	return p.source.gap(a, b) / p.radius()
}

// choosePose takes the likeliest pose or, of those that fit as well, the nearest to the given one.
func (p *problem) choosePose(trials []*fit) {
	slices.SortStableFunc(trials, byLikelihood)
	given, best := p.givenStart(), trials[0]
	tie := tune("tie0", 0.03) + tune("tie1", 1.5)/math.Sqrt(float64(best.cells(1)))
	p.fit = best
	for _, f := range trials {
		margin := tie
		if p.Method == NonRigid && p.turn(f.model.placed(), given) < 0.6 { // a rigid fit says less about a shape that bends
			margin += tune("loyal", 0.1)
		}
		nearer := p.source.gap(f.model.placed(), given) < p.source.gap(p.fit.model.placed(), given)
		if f.likelihood >= best.likelihood-margin && nearer && p.gap(f, p.fit) > distinctGap {
			p.fit = f
		}
	}
	if p.SkipSearch {
		return
	}
	p.lead = math.Inf(1)
	if i := slices.IndexFunc(trials, func(f *fit) bool { return p.gap(f, p.fit) > distinctGap }); i >= 0 {
		p.lead = p.fit.likelihood - trials[i].likelihood
	}
	p.ambiguous = p.lead < tie
}
