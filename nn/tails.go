package nn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/tensor"
)

// A few huge values, such as the largest incomes or a 99999 that stands for "unknown", make up nearly all of a column's
// deviation. Standardising would then leave the other rows too close together to tell apart.

// body is where most of a column's values lie.
type body struct{ low, median, high float64 } // the first, fifth and ninth deciles

// bodyOf takes the deciles from a sample of the rows.
func bodyOf(m mat.Matrix, rows []int32, column int) body {
	const sample = 512
	values := make([]float64, min(len(rows), sample))
	for i := range values {
		values[i] = m.At(int(rows[i*len(rows)/len(values)]), column)
	}
	slices.Sort(values)
	tenth := len(values) / 10
	return body{values[tenth], values[len(values)/2], values[len(values)-1-tenth]}
}

// longTail returns the body of a column that has one, if it spans less than a deviation. That of a normal column spans 2.6.
func longTail(m mat.Matrix, rows []int32, j int, c column) (b body, found bool) {
	if max(c.high-c.mean, c.mean-c.low) < 5*c.deviation {
		return b, false
	}
	b = bodyOf(m, rows, j)
	return b, b.low < b.median && b.median < b.high && b.high-b.low < c.deviation
}

// compressTails scales each column that has a long tail by its body instead, and has asinh draw the tail in.
// If a target has such a tail too, it may well be in proportion to those inputs, so they stay as they are.
func (s *scale) compressTails(data samples, inputs, targets []column) {
	for j, c := range targets {
		if _, found := longTail(data.Targets, data.chosen, j, c); found {
			return
		}
	}
	for j, c := range inputs {
		if b, found := longTail(data.X, data.chosen, j, c); found {
			s.Shift[j], s.Factor[j] = b.median, reciprocal(min(b.median-b.low, b.high-b.median))
			s.Compressed = append(s.Compressed, j)
		}
	}
}

// compress is the last step in scaling a row.
func compress[T tensor.Float](row []T, columns []int) {
	for _, j := range columns {
		row[j] = T(math.Asinh(float64(row[j])))
	}
}
