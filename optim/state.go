package optim

import (
	"fmt"

	"github.com/warpfit/warpfit/tensor"
)

// memory lists what a run carries from one iteration to the next, apart from the parameters and what follows from them.
type memory[T tensor.Float] struct {
	numbers []*float64
	vectors []tensor.Tensor[T]
}

func (m *memory[T]) remember(numbers ...*float64) { m.numbers = append(m.numbers, numbers...) }

func (m *memory[T]) rememberVectors(vectors ...tensor.Tensor[T]) {
	m.vectors = append(m.vectors, vectors...)
}

// state returns the memory as plain numbers, without loss.
func (s *search[T]) state() ([]float64, error) {
	state := make([]float64, 0, len(s.numbers)+len(s.vectors)*s.w.Len())
	for _, number := range s.numbers {
		state = append(state, *number)
	}
	for _, vector := range s.vectors {
		values, err := tensor.Read(s.q, vector)
		if err != nil {
			return nil, err
		}
		for _, value := range values {
			state = append(state, float64(value))
		}
	}
	return state, nil
}

// resume fills the memory from a state, if there is one.
func (s *search[T]) resume(state []float64) error {
	if len(state) == 0 {
		return nil
	}
	p := s.w.Len()
	if want := len(s.numbers) + len(s.vectors)*p; len(state) != want {
		return fmt.Errorf("optim: the state has %d numbers but this method on %d parameters has %d; resume with the method that saved it",
			len(state), p, want)
	}
	for i, number := range s.numbers {
		*number = state[i]
	}
	defer s.q.Scope()()
	saved := tensor.FromSlice(s.q, state[len(s.numbers):], len(s.vectors), p)
	for i, vector := range s.vectors {
		tensor.Copy(s.q, vector, saved.Index(0, i))
	}
	s.accept()
	return s.q.Sync()
}
