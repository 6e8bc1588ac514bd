// Package nist reads the regression problems of NIST's Statistical Reference Datasets, for tests.
package nist

import (
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit/internal/corpus"
)

// Problem is one data set with its certified parameters.
type Problem struct {
	X         [][]float64 // the predictors of each observation
	Y         []float64
	Starts    [2][]float64 // of a nonlinear problem
	Certified []float64
}

var parameterLine = regexp.MustCompile(`^\s+(?:b\d+ =|B\d+ )(.*)`)

// headerLines is the length of every file's description.
const headerLines = 60

// Read returns the problem of a kind, "linear" or "nonlinear". It skips the test if the public data is absent.
func Read(t testing.TB, kind, name string) Problem {
	t.Helper()
	text, err := os.ReadFile(corpus.Path(t, "nist", kind, name+".dat"))
	require.NoError(t, err)
	var p Problem
	for i, line := range strings.Split(string(text), "\n") {
		if match := parameterLine.FindStringSubmatch(line); match != nil {
			values := numbers(t, match[1])
			p.Certified = append(p.Certified, values[len(values)-2])
			for start, value := range values[:len(values)-2] {
				p.Starts[start] = append(p.Starts[start], value)
			}
		} else if i >= headerLines && strings.TrimSpace(line) != "" {
			values := numbers(t, line)
			p.Y, p.X = append(p.Y, values[0]), append(p.X, values[1:])
		}
	}
	return p
}

func numbers(t testing.TB, line string) (values []float64) {
	t.Helper()
	for field := range strings.FieldsSeq(line) {
		value, err := strconv.ParseFloat(field, 64)
		require.NoError(t, err)
		values = append(values, value)
	}
	return values
}

// Digits returns the number of digits, up to 15, to which the worst estimate agrees with its certified value.
// It is NaN if an estimate is.
func (p Problem) Digits(estimates []float64) float64 {
	digits := 15.0
	for i, want := range p.Certified {
		digits = min(digits, -math.Log10(math.Abs((estimates[i]-want)/want)))
	}
	return digits
}
