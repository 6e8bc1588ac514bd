package registration

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// curvature speeds EM up by the L-BFGS recursion, with the M-step as its first guess at the inverse Hessian
// (Jamshidian and Jennrich, 1997). EM alone crawls wherever one surface can slide along the other. Which moves slide depends
// on the shape, and hardly on σ or the resolution, so what is learnt on a coarse level serves the fine ones.
type curvature struct {
	pairs []secant // the oldest first
	limit int
	rest  []float64
}

// secant is a step and the fall in the force along it.
type secant struct {
	step, fall      []float64
	product, factor float64
}

// learn keeps a step along which the force fell, as it does where the likelihood is concave.
func (c *curvature) learn(step, before, after []float64) {
	product := floats.Dot(step, before) - floats.Dot(step, after)
	if !(product > 1e-3*floats.Dot(step, before)) || product <= 0 {
		return
	}
	var s secant
	if len(c.pairs) == c.limit {
		s = c.pairs[0]
		c.pairs = slices.Delete(c.pairs, 0, 1)
	}
	s.step, s.fall, s.product = append(s.step[:0], step...), append(s.fall[:0], before...), product
	floats.Sub(s.fall, after)
	c.pairs = append(c.pairs, s)
}

// direction sets step to the one that is expected to cancel the force.
func (c *curvature) direction(step, force []float64, m model) {
	c.rest = append(c.rest[:0], force...)
	for i := range slices.Backward(c.pairs) {
		s := &c.pairs[i]
		s.factor = floats.Dot(s.step, c.rest) / s.product
		floats.AddScaled(c.rest, -s.factor, s.fall)
	}
	m.solve(step, c.rest)
	for _, s := range c.pairs {
		floats.AddScaled(step, s.factor-floats.Dot(s.fall, step)/s.product, s.step)
	}
}
