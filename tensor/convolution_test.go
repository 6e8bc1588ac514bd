package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/warpfit/warpfit/internal/property"
	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/tensor"
)

// The numerical example in section 9.2.1 of Papliński's report.
func TestTheReportsConvolutionComesOutAsPrinted(t *testing.T) {
	q := testdevice.Queue(t)
	var image []float64
	for i := range 7 * 5 {
		image = append(image, float64(10*(i/5+1)+i%5+1))
	}
	x, w := tensor.FromSlice(q, image, 7, 5), tensor.FromSlice(q, []float64{0.11, 0.12, 0.21, 0.22, 0.31, 0.32}, 3, 2)
	printed := []float64{
		1.21, 2.64, 2.87, 3.10, 3.33, 1.80,
		4.62, 9.88, 10.54, 11.20, 11.86, 6.30,
		11.23, 23.72, 25.01, 26.30, 27.59, 14.50,
		17.53, 36.62, 37.91, 39.20, 40.49, 21.10,
		23.83, 49.52, 50.81, 52.10, 53.39, 27.70,
		30.13, 62.42, 63.71, 65.00, 66.29, 34.30,
		36.43, 75.32, 76.61, 77.90, 79.19, 40.90,
		33.82, 69.48, 70.54, 71.60, 72.66, 37.30,
		22.01, 45.04, 45.67, 46.30, 46.93, 24.00,
	}
	full := tensor.Convolve(q, x, w, 1, tensor.Full)
	require.Equal(t, []int{9, 6}, full.Shape())
	assert.InDeltaSlice(t, printed, read(t, q, full), 1e-12)

	left, right := tensor.LeftConvolutionMatrix(q, w, 7), tensor.RightConvolutionMatrix(q, x, 2)
	assert.Equal(t, []float64{0, 0, 0, 0, 0.31, 0.32, 0.21, 0.22, 0.11, 0.12, 0, 0, 0, 0}, read(t, q, left.Index(0, 4)))
	assert.Equal(t, []float64{11, 12, 13, 14, 15, 0, 0, 11, 12, 13, 14, 15}, read(t, q, right.Rows(0, 2)))
	tensor.MatMul(q, full, left, right)
	assert.InDeltaSlice(t, printed, read(t, q, full), 1e-12)
	tensor.MatMul(q, full, tensor.LeftConvolutionMatrix(q, x, 3), tensor.RightConvolutionMatrix(q, w, 5))
	assert.InDeltaSlice(t, printed, read(t, q, full), 1e-12)
}

func TestCorrelationAndConvolutionEqualTheirSums(t *testing.T) {
	q := testdevice.Queue(t)
	property.Check(t, func(r *rapid.T) {
		defer q.Scope()()
		size := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(r, name) }
		images, in, out, stride := size("images", 1, 2), size("in", 1, 3), size("out", 1, 3), size("stride", 1, 3)
		height, width, kh, kw := size("height", 4, 6), size("width", 4, 6), size("kh", 1, 4), size("kw", 1, 4)
		padding, turned := tensor.Padding(size("padding", 0, 2)), rapid.Bool().Draw(r, "turned")
		slide := tensor.Correlate[float64]
		if turned {
			slide = tensor.Convolve[float64]
		}
		y := slide(q, counting(q, images, in, height, width), counting(q, out, in, kh, kw), stride, padding)

		top, left := []int{0, (kh - 1) / 2, kh - 1}[padding], []int{0, (kw - 1) / 2, kw - 1}[padding]
		rows := ([]int{height - kh + 1, height, height + kh - 1}[padding] + stride - 1) / stride
		cols := ([]int{width - kw + 1, width, width + kw - 1}[padding] + stride - 1) / stride
		require.Equal(r, []int{images, out, rows, cols}, y.Shape())
		want := make([]float64, y.Len())
		for i := range want {
			n, o, p, s := i/(out*rows*cols), i/(rows*cols)%out, i/cols%rows, i%cols
			for j := range in * kh * kw {
				c, tap := j/(kh*kw), j%(kh*kw)
				row, col := p*stride-top+tap/kw, s*stride-left+tap%kw
				if turned {
					tap = kh*kw - 1 - tap
				}
				if 0 <= row && row < height && 0 <= col && col < width {
					want[i] += float64(((n*in+c)*height+row)*width+col) * float64((o*in+c)*kh*kw+tap)
				}
			}
		}
		require.InDeltaSlice(r, want, read(r, q, y), 1e-8)
	})
}
