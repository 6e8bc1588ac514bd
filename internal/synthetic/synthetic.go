// Package synthetic makes tables of data for tests and benchmarks.
package synthetic

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/device"
)

// Normal returns a matrix of standard normal numbers. Each follows from its place by a short formula,
// so that scripts in other languages can make the same data.
func Normal(rows, cols int, seed uint64) *mat.Dense {
	values := make([]float64, rows*cols)
	for i := range values {
		h := device.Mix(seed<<40, uint64(i))
		u, v := float64(h>>32+1)/(1<<32), float64(uint32(h))/(1<<32)
		values[i] = math.Sqrt(-2*math.Log(u)) * math.Cos(2*math.Pi*v)
	}
	return mat.NewDense(rows, cols, values)
}

// Blobs returns samples at unit variance around the rows of centres, taken in turn, and the row of each.
func Blobs(n int, centres *mat.Dense, seed uint64) (x *mat.Dense, labels []int) {
	k, d := centres.Dims()
	x, labels = Normal(n, d, seed), make([]int, n)
	for i := range labels {
		labels[i] = i % k
		floats.Add(x.RawRowView(i), centres.RawRowView(i%k))
	}
	return x, labels
}

// Smooth returns rows in which each value is correlated with the one before, as pixels are. Every column has unit variance.
func Smooth(rows, cols int, correlation float64, seed uint64) *mat.Dense {
	x, fresh := Normal(rows, cols, seed), math.Sqrt(1-correlation*correlation)
	for i := range rows {
		row := x.RawRowView(i)
		for j := 1; j < cols; j++ {
			row[j] = correlation*row[j-1] + fresh*row[j]
		}
	}
	return x
}

// Spirals returns three interleaved spirals of 100 points each, and their classes.
func Spirals(seed uint64) (x *mat.Dense, labels []int) {
	x, labels = Normal(300, 2, seed), make([]int, 300)
	for i := range labels {
		labels[i] = i / 100
		radius := float64(i%100) / 99
		sin, cos := math.Sincos(4*radius + 4*float64(labels[i]) + 0.2*x.At(i, 0))
		x.SetRow(i, []float64{radius * sin, radius * cos})
	}
	return x, labels
}

// Accuracy returns the share of the labels that agree.
func Accuracy(got, want []int) float64 {
	right := 0
	for i, label := range want {
		if got[i] == label {
			right++
		}
	}
	return float64(right) / float64(len(want))
}

// Single is a matrix that stores float32 values.
type Single struct {
	values []float32
	cols   int
}

// NewSingle rounds a matrix to float32.
func NewSingle(m mat.Matrix) Single {
	rows, cols := m.Dims()
	s := Single{make([]float32, rows*cols), cols}
	for i := range s.values {
		s.values[i] = float32(m.At(i/cols, i%cols))
	}
	return s
}

// Dims implements [mat.Matrix].
func (s Single) Dims() (rows, cols int) { return len(s.values) / s.cols, s.cols }

// At implements [mat.Matrix].
func (s Single) At(i, j int) float64 { return float64(s.values[i*s.cols+j]) }

// T implements [mat.Matrix].
func (s Single) T() mat.Matrix { return mat.Transpose{Matrix: s} }

// Float32s returns the values, row by row.
func (s Single) Float32s() []float32 { return s.values }
