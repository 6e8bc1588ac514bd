package registration

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

// Unless it is given, λ starts at firstLambda and is lowered to one of the others.
const firstLambda, stiffLambda, softLambda = 2, 0.2, 0.02

// field is the non-rigid model: z = pose(x + φ(x)·u), for a rigid pose, with the penalty λ·|u − rest|²/2.
// u, a step and a force are d × rank matrices, so that each axis is one run of values.
type field struct {
	*basis
	pose          affine
	u, from, rest []float64
	lambda, least float64
	samples       float64 // the points of the smaller set; 0 if λ is fixed

	// The device fills these before observe. The Gram matrix costs as much as many steps, and an old one only slows the fit,
	// so it is renewed with the level unless exact is set.
	pull      []float64     // −Σ p·δ·φ(x), in the source's frame
	gram      *mat.SymDense // Σ p·φ(x)ᵀ·φ(x)
	wantsGram bool
	exact     bool

	factor                  blas64.Symmetric // the Cholesky factor of the M-step's matrix
	factorRidge, levelSigma float64

	marks    *landmarks
	markPhi  *mat.Dense // φ at the landmarks
	markGoal *mat.Dense // d × landmarks: the displacements that would meet them
	markGram mat.SymDense
}

func newField(p *problem, b *basis, pose affine) *field {
	size, rank := p.d*b.rank(), b.rank()
	f := &field{
		basis: b, pose: pose, lambda: cmp.Or(p.Lambda, firstLambda), exact: p.Classic, marks: &p.landmarks,
		u: make([]float64, size), from: make([]float64, size), rest: make([]float64, size), pull: make([]float64, size),
		gram: mat.NewSymDense(rank, nil), factor: mat.NewSymDense(rank, nil).RawSymmetric(),
	}
	if f.least = softLambda; p.unbalanced {
		f.least = stiffLambda
	}
	if p.Classic {
		f.lambda /= p.target.total
	} else if p.Lambda == 0 {
		f.samples = float64(min(p.source.present, p.target.present))
	}
	if f.marks.source.n > 0 {
		back, _ := pose.inverse()
		goal := back.applyAll(f.marks.target).dense()
		goal.Sub(goal, f.marks.source.dense())
		f.markPhi, f.markGoal = b.at(f.marks.source), mat.DenseCopyOf(goal.T())
		f.markGram.SymOuterK(f.marks.weight, f.markPhi.T())
	}
	return f
}

// restAt makes the field start, and be at its smoothest, where it agrees with another at its control points.
func (f *field) restAt(other *field) {
	var moves mat.Dense
	moves.Mul(other.matrix(other.u), other.at(f.controls).T())
	f.matrix(f.rest).Mul(&moves, f.whiten)
	copy(f.u, f.rest)
	f.least = stiffLambda
}

func (f *field) size() int      { return len(f.u) }
func (f *field) placed() affine { return f.pose }
func (f *field) byCentre() bool { return true }

func (f *field) matrix(values []float64) *mat.Dense { return mat.NewDense(f.pose.d, f.rank(), values) }

// weights returns the rank × d weights of the Gaussians.
func (f *field) weights() *mat.Dense {
	var w mat.Dense
	w.Mul(f.whiten, f.matrix(f.u).T())
	return &w
}

// markGaps returns how far each landmark has still to go.
func (f *field) markGaps() *mat.Dense {
	var gaps mat.Dense
	gaps.Mul(f.matrix(f.u), f.markPhi.T())
	gaps.Sub(f.markGoal, &gaps)
	return &gaps
}

func (f *field) penalty() float64 {
	twice := f.lambda * squaredDistance(f.u, f.rest)
	if f.markPhi != nil {
		twice += f.marks.weight * math.Pow(mat.Norm(f.markGaps(), 2), 2)
	}
	return twice / 2
}

func (f *field) observe(force, step []float64, _ expectation, variance float64) {
	ridge := f.lambda * variance
	floats.AddScaledTo(force, f.pull, ridge, floats.SubTo(force, f.rest, f.u))
	if f.markPhi != nil {
		f.matrix(step).Mul(f.markGaps(), f.markPhi)
		floats.AddScaled(force, f.marks.weight*variance, step)
	}
	if f.wantsGram || math.Abs(math.Log(ridge/f.factorRidge)) > 0.3 {
		f.factorise(ridge, variance)
	}
	f.wantsGram = f.exact
	f.solve(step, force)
}

// factorise raises the ridge if rounding has left the matrix indefinite, which only shortens the steps.
func (f *field) factorise(ridge, variance float64) {
	f.factorRidge = ridge
	for range 64 {
		copy(f.factor.Data, f.gram.RawSymmetric().Data)
		if f.markPhi != nil {
			floats.AddScaled(f.factor.Data, variance, f.markGram.RawSymmetric().Data)
		}
		for k := range f.rank() {
			f.factor.Data[k*(f.rank()+1)] += ridge
		}
		if _, ok := lapack64.Potrf(f.factor); ok {
			return
		}
		ridge = max(10*ridge, 1e-18)
	}
}

func (f *field) solve(step, force []float64) {
	copy(step, force)
	upper := f.factor
	for axis := range slices.Chunk(step, f.rank()) {
		for k := range axis {
			row := upper.Data[k*upper.Stride:][k:upper.N]
			axis[k] /= row[0]
			floats.AddScaled(axis[k+1:], -axis[k], row[1:])
		}
		for k := range slices.Backward(axis) {
			row := upper.Data[k*upper.Stride:][k:upper.N]
			axis[k] = (axis[k] - floats.Dot(row[1:], axis[k+1:])) / row[0]
		}
	}
}

func (f *field) squaredLength(step []float64) (sum float64) {
	for axis := range slices.Chunk(step, f.rank()) {
		for k, v := range axis {
			sum += v * floats.Dot(f.gram.RawSymmetric().Data[k*len(axis):][:len(axis)], axis)
		}
	}
	return sum
}

func (f *field) residualChange(step []float64) float64 {
	return f.squaredLength(step) - 2*floats.Dot(f.pull, step)
}

func (f *field) move(step []float64) {
	copy(f.from, f.u)
	floats.Add(f.u, step)
}

func (f *field) undo() { copy(f.u, f.from) }

// relax lowers λ, but keeps it in line with the roughness found so far, as its evidence would. Two small independent samples
// differ by chance, and a field that is softer than it needs to be slides along the surface to even that out.
func (f *field) relax() bool {
	if f.samples == 0 {
		return false
	}
	next := max(f.lambda/10, f.least, min(stiffLambda, 100/(f.samples*squaredDistance(f.u, f.rest))))
	if next > f.lambda/1.5 {
		return false
	}
	f.lambda = next
	return true
}

// stale reports whether σ has changed so much that the level should be set up again, even at the same depths.
func (f *field) stale(sigma float64) bool {
	return !f.exact && math.Abs(math.Log(sigma/f.levelSigma)) > 1
}
