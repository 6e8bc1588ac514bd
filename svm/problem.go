package svm

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// problem is the dual in terms of β = y·α: minimise ½βᵀ·K·β − y·β, with Σβ = 0 and each β between 0 and y·C.
// It is solved when no β that can rise has a gradient below that of one that can fall.
type problem struct {
	beta, gradient []float64
	low, high      []float64 // the bounds
}

func newProblem(n int) problem {
	return problem{make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)}
}

// free reports whether a variable is at neither bound.
func (p problem) free(i int) bool { return p.low[i] < p.beta[i] && p.beta[i] < p.high[i] }

// extremes returns the variable of least gradient among those that can rise, that gradient,
// and the greatest among those that can fall.
func (p problem) extremes() (riser int, least, greatest float64) {
	least, greatest = math.Inf(1), math.Inf(-1)
	for i, g := range p.gradient {
		if g < least && p.beta[i] < p.high[i] {
			riser, least = i, g
		}
		if g > greatest && p.beta[i] > p.low[i] {
			greatest = g
		}
	}
	return riser, least, greatest
}

// optimise works on a problem with the kernel matrix k until the gap between the extremes is within the tolerance,
// or a tenth of what it was. It is sequential minimal optimisation, which moves two variables at a time.
// That crawls when k is ill-conditioned, as with columns in different units, so a long run is helped on by Newton steps.
func (p problem) optimise(k *mat.Dense, tolerance float64) {
	n := len(p.beta)
	diagonal := make([]float64, n)
	for i := range diagonal {
		diagonal[i] = k.At(i, i)
	}
	_, least, greatest := p.extremes()
	tolerance = max(tolerance, (greatest-least)/10)
	for step, help := 0, 2*n; step < 50*n; step++ {
		i, least, greatest := p.extremes()
		if !(greatest-least > tolerance) {
			return
		}
		j, curvature := p.partner(i, k.RawRowView(i), diagonal)
		p.move(k, []int{i, j}, []float64{1, -1}, (p.gradient[j]-least)/curvature)
		if step == help {
			help += 10 + p.settle(k)/(10*n) // about equal time for each kind of step
		}
	}
}

// minCurvature stands in for that between two samples that are the same.
const minCurvature = 1e-100

// partner returns the variable whose fall gains most as variable i rises (Fan, Chen and Lin, 2005), and the curvature that way.
func (p problem) partner(i int, row, diagonal []float64) (j int, curvature float64) {
	best, curvature := -1.0, 1.0
	for t, g := range p.gradient {
		c := diagonal[i] + diagonal[t] - 2*row[t]
		if c < minCurvature {
			c = minCurvature
		}
		if slope := g - p.gradient[i]; slope*slope*curvature > best*c && slope > 0 && p.beta[t] > p.low[t] {
			j, best, curvature = t, slope*slope, c
		}
	}
	return j, curvature
}

// move takes a step along a direction in some variables, or as much of it as their bounds allow.
func (p problem) move(k *mat.Dense, variables []int, direction []float64, step float64) (blocked bool) {
	blocker, bound := -1, 0.0
	for at, i := range variables {
		end := p.low[i]
		if direction[at] > 0 {
			end = p.high[i]
		}
		if room := math.Abs((end - p.beta[i]) / direction[at]); room <= step {
			step, blocker, bound = room, i, end
		}
	}
	for at, i := range variables {
		p.beta[i] = min(max(p.beta[i]+step*direction[at], p.low[i]), p.high[i])
		floats.AddScaled(p.gradient, step*direction[at], k.RawRowView(i))
	}
	if blocker >= 0 {
		p.beta[blocker] = bound
	}
	return blocker >= 0
}

// settle minimises over the free variables, and drops each that meets a bound on the way. It returns a measure of its work.
func (p problem) settle(k *mat.Dense) (work int) {
	var free []int
	for i := range p.beta {
		if p.free(i) {
			free = append(free, i)
		}
	}
	for ; len(free) > 1; free = slices.DeleteFunc(free, func(i int) bool { return !p.free(i) }) {
		work += len(free) * len(free) * len(free)
		if direction := p.newton(k, free); direction == nil || !p.move(k, free, direction, 1) {
			break
		}
	}
	return work
}

// newton returns the step to the minimum over some variables that keeps their sum, or nil if it cannot be found.
// The last variable takes up what the others change by. A slight ridge turns a flat direction into a long one.
func (p problem) newton(k *mat.Dense, variables []int) []float64 {
	m := len(variables) - 1
	last := variables[m]
	h, downhill := mat.NewSymDense(m, nil), mat.NewVecDense(m, nil)
	for a, i := range variables[:m] {
		for b, j := range variables[:a+1] {
			h.SetSym(a, b, k.At(i, j)-k.At(i, last)-k.At(j, last)+k.At(last, last))
		}
		h.SetSym(a, a, h.At(a, a)+1e-13*(k.At(i, i)+k.At(last, last)))
		downhill.SetVec(a, p.gradient[last]-p.gradient[i])
	}
	var cholesky mat.Cholesky
	if !cholesky.Factorize(h) {
		return nil
	}
	direction := make([]float64, m+1)
	_ = cholesky.SolveVecTo(mat.NewVecDense(m, direction[:m]), downhill) // its only error is a warning about the condition
	direction[m] = -floats.Sum(direction)
	return direction
}
