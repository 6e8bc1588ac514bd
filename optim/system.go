package optim

import (
	"fmt"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

// system solves (H + μ·D)·δ = −g for the methods that use a curvature H. D is diagonal.
type system[T tensor.Float] struct {
	s         *search[T]
	h, factor tensor.Tensor[T]
	d         tensor.Tensor[T]
	failed    tensor.Tensor[int32]
}

func (s *search[T]) newSystem(method string) (*system[T], error) {
	p, dev := s.w.Len(), s.q.Device()
	need, free := 2*float64(p)*float64(p)*float64(device.TypeOf[T]().Size()), dev.Info().Memory-dev.InUse()
	refuse := func(limit string, cause error) error {
		return fmt.Errorf("optim: %s on %d parameters needs %s for two %d×%d matrices, but %s; use ConjugateGradient or Adam: %w",
			method, p, device.FormatBytes(int64(min(need, 0x1p62))), p, p, limit, cause)
	}
	switch {
	case need > float64(free):
		return nil, refuse(fmt.Sprintf("%s has %s free", dev.Info().Name, device.FormatBytes(free)), device.ErrOutOfMemory)
	case p > device.MaxElements/p:
		return nil, refuse(fmt.Sprintf("an array holds at most %d elements", device.MaxElements), device.ErrTooLarge)
	}
	return &system[T]{
		s: s, h: tensor.Zeros[T](s.q, p, p), factor: tensor.New[T](s.q, p, p), d: s.vector(), failed: tensor.New[int32](s.q),
	}, s.q.Sync()
}

// rescale raises D to the magnitude of H's diagonal, after shrinking it to the given share. That makes the damping
// independent of the parameters' units. A parameter that has had no effect yet gets 1.
func (sys *system[T]) rescale(keep float64) {
	q, scratch := sys.s.q, sys.s.scratch
	tensor.Unary(q, device.Abs, scratch, sys.h.Diagonal())
	tensor.Affine(q, sys.d, keep, sys.d, 0)
	tensor.Binary(q, device.Maximum, sys.d, sys.d, scratch)
}

// solve sets δ, and reports whether the damped matrix is positive definite.
func (sys *system[T]) solve(delta tensor.Tensor[T], mu float64) bool {
	s, q, diagonal := sys.s, sys.s.q, sys.factor.Diagonal()
	tensor.Fill(q, s.scratch, 0)
	tensor.Binary(q, device.Equal, s.scratch, s.scratch, sys.d)
	tensor.Add(q, s.scratch, s.scratch, sys.d)
	tensor.Copy(q, sys.factor, sys.h)
	tensor.Combine(q, diagonal, 1, diagonal, mu, s.scratch)
	tensor.Affine(q, delta, -1, s.g, 0)
	tensor.CholeskySolve(q, sys.factor, delta, sys.failed)
	failed, err := tensor.Value(q, sys.failed)
	return s.keep(float64(failed), err) == 0
}

// descend searches along the solution with the least damping that leads downhill, or failing that along −g.
func (sys *system[T]) descend(line *line[T]) bool {
	sys.rescale(0)
	for mu := 0.0; mu < 1/epsilon[T](); mu = max(10*mu, 100*epsilon[T]()) {
		if sys.solve(line.p, mu) {
			if line.search(1) {
				return true
			}
			break
		}
	}
	return line.searchDownhill()
}

// normalEquations returns a new system, and a function that fills it and g at w and returns the loss there.
func (s *search[T]) normalEquations(method string) (*system[T], func() float64, error) {
	squares, ok := s.objective.(LeastSquares[T])
	if !ok {
		return nil, nil, fmt.Errorf("optim: %s needs a sum of squares: call MinimiseSquares, or implement LeastSquares", method)
	}
	sys, err := s.newSystem(method)
	g := s.vector() // s.g changes hands in a line search, and the objective is promised one tensor
	return sys, func() float64 {
		loss := s.evaluate(func() (float64, error) { return squares.NormalEquations(sys.h, g) })
		tensor.Copy(s.q, s.g, g)
		return loss
	}, err
}
