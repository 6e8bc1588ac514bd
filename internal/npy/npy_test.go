package npy

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit/internal/numeric"
)

func file(descr, fortran, shape, body string) []byte {
	dict := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape)
	return fmt.Appendf(nil, "%s\x02\x00%c\x00\x00\x00%s%s", magic, len(dict), dict, body)
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		data []byte
		want []float64
	}{
		{file("'>i2'", "False", "(2,)", "\xff\xfe\x01\x00"), []float64{-2, 256}},
		{file("'|b1'", "False", "(2L, 1L)", "\x01\x00"), []float64{1, 0}},
		{file("'<f2'", "False", "(4,)", "\x00\x3e\x00\xc0\x01\x00\x00\x7c"), []float64{1.5, -2, 0x1p-24, math.Inf(1)}},
		{file("'|u1'", "True", "(2, 2, 3)", "\x00\x06\x03\x09\x01\x07\x04\x0a\x02\x08\x05\x0b"), []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}},
		{append(Header(numeric.Float32, 1, 1), 0, 0, 0x80, 0x3f), []float64{1}},
	} {
		a, err := Parse(c.data)
		require.NoError(t, err)
		got := make([]float64, a.Values.Len())
		numeric.Decode(got, 1, a.Values)
		require.Equal(t, c.want, got)
	}
	a, err := Parse(file("'<U2'", "False", "(2,)", "\xe9\x00\x00\x00\x00\x00\x00\x00a\x00\x00\x00b\x00\x00\x00"))
	require.NoError(t, err)
	require.Equal(t, []string{"é", "ab"}, a.Text)
}

func TestErrors(t *testing.T) {
	for want, data := range map[string][]byte{
		"truncated: an array": file("'<f8'", "False", "(4611686018427387904, 4)", "12345678"),
		"no rows":             file("'<f8'", "False", "(0, 3)", ""),
		"named fields":        file("[('x', '<f4')]", "False", "(1,)", "1234"),
		"astype":              file("'|O'", "False", "(1,)", "1234"),
		"one array a file":    file("'|u1'", "False", "(1,)", "12"),
		"within its NPY":      []byte(magic + "\x02\x00\xff\xff\xff\xff{}"),
	} {
		_, err := Parse(data)
		require.ErrorContains(t, err, want)
	}
}
