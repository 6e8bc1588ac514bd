package registration

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/device"
)

// linear is the model of the rigid, similarity and affine methods. A step is a d × (d+1) matrix Δ that takes
// each moved point z to z + Δ·(z, 1). Small steps lose no digits, and whatever the data leave open stays as it is.
type linear struct {
	method     Method
	pose, from affine // from is the pose before the last step
	landmarks  *landmarks

	points, all moments // of the points, and of those and the landmarks together
	polar       polar
	work        affine
	mean, spare []float64
}

// moments describes a weighted sum of squares as a function of the step:
//
//	Σ p·|δ + Δ·(z, 1)|² = Σ p·|δ|² − 2⟨force, Δ⟩ + tr(Δ·second·Δᵀ).
type moments struct {
	force  affine    // −Σ p·δ·(z, 1)ᵀ
	second []float64 // Σ p·(z, 1)·(z, 1)ᵀ
}

func newLinear(method Method, pose affine, marks *landmarks) *linear {
	d := pose.d
	newMoments := func() moments { return moments{scaling(d, 0), make([]float64, (d+1)*(d+1))} }
	return &linear{
		method: method, pose: pose.clone(), from: pose.clone(), landmarks: marks, points: newMoments(), all: newMoments(),
		polar: newPolar(d), work: scaling(d, 0), mean: make([]float64, d+1), spare: make([]float64, d*(d+1)),
	}
}

func (l *linear) size() int      { return len(l.pose.m) }
func (l *linear) placed() affine { return l.pose }

// byCentre is true where the step depends on all of Σ p·δ·δᵀ. A rotation and a scale need only its trace.
func (l *linear) byCentre() bool { return l.method == Affine }

// eachLandmark calls visit with (z, 1) and δ.
func (l *linear) eachLandmark(visit func(z, delta []float64)) {
	d := l.pose.d
	z, delta := l.mean, l.spare[:d]
	for i := range l.landmarks.source.n {
		l.pose.apply(z, l.landmarks.source.row(i))
		z[d] = 1
		visit(z, floats.SubTo(delta, z[:d], l.landmarks.target.row(i)))
	}
}

func (l *linear) penalty() (nats float64) {
	l.eachLandmark(func(_, delta []float64) { nats += l.landmarks.weight * dot(delta, delta) / 2 })
	return nats
}

func (l *linear) observe(force, step []float64, e expectation, variance float64) {
	l.points.read(e, l.byCentre())
	copy(l.all.force.m, l.points.force.m)
	copy(l.all.second, l.points.second)
	weight := l.landmarks.weight * variance
	l.eachLandmark(func(z, delta []float64) {
		for r, x := range z {
			floats.AddScaled(l.all.second[r*len(z):][:len(z)], weight*x, z)
			if r < len(delta) {
				floats.AddScaled(l.all.force.row(r), -weight*delta[r], z)
			}
		}
	})
	l.solve(step, l.all.force.m)
	l.all.resist(force, step) // only the part that the method can follow
}

// read takes the moments from an E-step. Gathered by data point x, they are turned into those of z = x + δ.
func (m *moments) read(e expectation, byCentre bool) {
	d := m.force.d
	sum := func(r, c int) float64 { return e.totals[device.TotalMoments+r*(2*d+1)+c] }
	for r := range d + 1 {
		for c := range d + 1 {
			m.second[r*(d+1)+c] = sum(r, c)
			if c < d {
				m.force.row(c)[r] = -sum(r, d+1+c)
			}
		}
	}
	if byCentre {
		return
	}
	// Of Σ p·δ·δᵀ only the mean's part and the trace are known, so the rest is shared evenly among the axes.
	pulled := e.totals[device.TotalMoments+d*(2*d+1)+d+1:][:d]
	mass := max(e.inliers(), math.SmallestNonzeroFloat64)
	rest := (e.residual() - dot(pulled, pulled)/mass) / float64(d)
	for c := range d {
		for r := range d + 1 {
			m.second[r*(d+1)+c] += sum(r, d+1+c)
			m.second[c*(d+1)+r] += sum(r, d+1+c)
		}
		for r := range d {
			square := pulled[r] * pulled[c] / mass
			if r == c {
				square += rest
			}
			m.second[r*(d+1)+c] += square
			m.force.row(c)[r] -= square
		}
	}
}

// resist sets force to the one that causes a step.
func (m *moments) resist(force, step []float64) {
	width := m.force.d + 1
	for i := range force {
		force[i] = dot(step[i/width*width:][:width], m.second[i%width*width:])
	}
}

func (m *moments) squaredLength(step []float64) (sum float64) {
	width := m.force.d + 1
	for i, v := range step {
		sum += v * dot(step[i/width*width:][:width], m.second[i%width*width:])
	}
	return sum
}

func (l *linear) squaredLength(step []float64) float64 { return l.points.squaredLength(step) }

func (l *linear) residualChange(step []float64) float64 {
	return l.points.squaredLength(step) - 2*dot(l.points.force.m, step)
}

// negligible is the share of the whole variance below which the data say nothing about a direction.
const negligible = 1e-12

// solve works about the weighted mean, where the translation separates from the matrix.
func (l *linear) solve(step, force []float64) {
	d, second := l.pose.d, l.all.second
	mass, mean := l.centre()
	pulls, delta, covariance, variance := affine{d, force}, affine{d, step}, l.work, 0.0
	for r := range d {
		for c := range d {
			covariance.row(r)[c] = second[r*(d+1)+c] - mass*mean[r]*mean[c]
			delta.row(r)[c] = pulls.row(r)[c] - pulls.row(r)[d]*mean[c]
		}
		variance += covariance.row(r)[r]
	}
	switch {
	case !(variance > negligible*mass*dot(mean, mean)):
		clear(step)
	case l.method == Affine:
		solveAffine(delta, covariance, negligible*variance)
	default:
		l.solveRotation(delta, covariance, variance)
	}
	for r := range d {
		delta.row(r)[d] = pulls.row(r)[d]/mass - dot(mean, delta.row(r))
	}
}

// solveRotation replaces the centred force by s·R − I, where R is the rotation nearest to the cross-covariance.
func (l *linear) solveRotation(delta, covariance affine, variance float64) {
	for r := range delta.d {
		floats.Add(delta.row(r)[:delta.d], covariance.row(r)[:delta.d])
		delta.row(r)[r] += negligible * variance
	}
	scale := l.polar.rotation(delta) / (variance * (1 + negligible*float64(delta.d)))
	if l.method != Similarity {
		scale = 1
	}
	for r := range delta.d {
		floats.Scale(scale, delta.row(r)[:delta.d])
		delta.row(r)[r]--
	}
}

// solveAffine multiplies the centred force by the pseudo-inverse of the covariance.
func solveAffine(delta, covariance affine, least float64) {
	var svd mat.SVD
	rank := 0
	if svd.Factorize(covariance.linear(), mat.SVDThin) {
		rank = svd.Rank(least / math.Max(svd.Values(nil)[0], least))
	}
	if rank == 0 {
		clear(delta.m)
		return
	}
	var solution mat.Dense
	svd.SolveTo(&solution, delta.linear().T(), rank)
	delta.linear().Copy(solution.T())
}

func (l *linear) move(step []float64) {
	d := l.pose.d
	change := affine{d, l.spare[:l.size()]}
	copy(change.m, step)
	for k := range d {
		change.row(k)[k]++
	}
	if l.method != Affine {
		l.straighten(change)
	}
	l.pose, l.from = l.from, l.pose
	l.pose.compose(change, l.from)
}

// straighten makes a map a rotation, with a scale if the method has one, since a sum of such steps is not quite one.
// The image of the points' mean stays where it is.
func (l *linear) straighten(change affine) {
	d := change.d
	_, mean := l.centre()
	for k := range d {
		change.row(k)[d] += dot(mean, change.row(k))
		change.row(k)[k] += 1e-15 // gives a scale of 0 full rank
	}
	scale := l.polar.rotation(change) / float64(d)
	for k := range d {
		if l.method == Similarity {
			floats.Scale(scale, change.row(k)[:d])
		}
		change.row(k)[d] -= dot(mean, change.row(k))
	}
}

// centre returns the total weight and the mean of the moved points and landmarks.
func (l *linear) centre() (mass float64, mean []float64) {
	d := l.pose.d
	sums := l.all.second[d*(d+1):]
	return sums[d], floats.ScaleTo(l.mean[:d], 1/sums[d], sums[:d])
}

func (l *linear) undo() { copy(l.pose.m, l.from.m) }
