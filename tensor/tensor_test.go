package tensor_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/internal/property"
	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/tensor"
)

func Example() {
	dev, err := warpfit.Open("cpu")
	if err != nil {
		panic(err)
	}
	defer dev.Close()
	q, err := dev.NewQueue()
	if err != nil {
		panic(err)
	}

	x := tensor.FromSlice(q, []float32{1, 2, 3, 4, 5, 6}, 3, 2)
	gram := tensor.New[float32](q, 2, 2)
	tensor.MatMul(q, gram, x.T(), x)
	fmt.Println(tensor.Read(q, gram))
	// Output: [35 44 44 56] <nil>
}

// counting returns a tensor that holds 0, 1, 2 and so on.
func counting(q *device.Queue, shape ...int) tensor.Tensor[float64] {
	t := tensor.New[float64](q, shape...)
	values := make([]float64, t.Len())
	for i := range values {
		values[i] = float64(i)
	}
	tensor.Write(q, t, values)
	return t
}

func read[T device.Element](t require.TestingT, q *device.Queue, x tensor.Tensor[T]) []T {
	values, err := tensor.Read(q, x)
	require.NoError(t, err)
	return values
}

func TestViews(t *testing.T) {
	q := testdevice.Queue(t)
	x := counting(q, 2, 3)
	assert.Equal(t, []float64{0, 3, 1, 4, 2, 5}, read(t, q, x.T()))
	assert.Equal(t, []float64{1, 2, 4, 5}, read(t, q, x.Slice(-1, 1, 3)))
	assert.Equal(t, []float64{2, 5}, read(t, q, x.Index(1, 2)))
	assert.Equal(t, []float64{0, 4}, read(t, q, x.Diagonal()))
	assert.Equal(t, []float64{2, 3}, read(t, q, x.Reshape(-1, 2).Rows(1, 2)))
	assert.Equal(t, []float64{0, 0, 3, 3}, read(t, q, x.Index(1, 0).Expand(1).Broadcast(2, 2)))
	assert.Empty(t, read(t, q, x.Rows(2, 2)))

	tensor.Write(q, x.Index(1, 1), []float64{-1, -2})
	assert.Equal(t, []float64{0, -1, 2, 3, -2, 5}, read(t, q, x))
}

func TestAnyPermutedSliceReadsAndReducesLikeALoop(t *testing.T) {
	q := testdevice.Queue(t)
	property.Check(t, func(r *rapid.T) {
		defer q.Scope()()
		shape := rapid.SliceOfN(rapid.IntRange(1, 3), 4, 4).Draw(r, "shape")
		axes := rapid.Permutation([]int{0, 1, 2, 3}).Draw(r, "axes")
		cut := rapid.IntRange(0, 3).Draw(r, "cut")
		start := rapid.IntRange(0, shape[axes[cut]]-1).Draw(r, "start")
		x := counting(q, shape...).Permute(axes...).Slice(cut, start, shape[axes[cut]])

		strides := []int{shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1}
		want, sums := make([]float64, x.Len()), make([]float64, x.Len()/x.Size(cut))
		for i := range want {
			at, rest, kept, keptStride := start*strides[axes[cut]], i, 0, 1
			for axis := 3; axis >= 0; axis-- {
				index := rest % x.Size(axis)
				at, rest = at+index*strides[axes[axis]], rest/x.Size(axis)
				if axis != cut {
					kept, keptStride = kept+index*keptStride, keptStride*x.Size(axis)
				}
			}
			want[i] = float64(at)
			sums[kept] += float64(at)
		}
		require.Equal(r, want, read(r, q, x))
		got := tensor.New[float64](q, len(sums))
		tensor.Sum(q, got, x, cut)
		require.Equal(r, sums, read(r, q, got))
	})
}

func TestElementwiseFunctionsBroadcast(t *testing.T) {
	q := testdevice.Queue(t)
	x, dst := counting(q, 2, 3), tensor.New[float64](q, 2, 3)
	row, column := tensor.FromSlice(q, []float64{1, 2, 4}), tensor.FromSlice(q, []float64{10, 20}, 2, 1)
	tensor.Add(q, dst, column, row)
	assert.Equal(t, []float64{11, 12, 14, 21, 22, 24}, read(t, q, dst))
	tensor.Sub(q, dst, dst, column)
	tensor.Div(q, dst, x, dst)
	assert.Equal(t, []float64{0, 0.5, 0.5, 3, 2, 1.25}, read(t, q, dst))
	tensor.Mul(q, dst, x, x)
	tensor.Unary(q, device.Sqrt, dst, dst)
	tensor.Affine(q, dst, 2, dst, -5)
	tensor.Activate(q, device.Activation{Kind: device.ReLU}, dst, dst)
	assert.Equal(t, []float64{0, 0, 0, 1, 3, 5}, read(t, q, dst))
	tensor.Backprop(q, device.Activation{Kind: device.ReLU}, dst, row, dst)
	assert.Equal(t, []float64{0, 0, 0, 1, 2, 4}, read(t, q, dst))
}

func TestReductionsAndGather(t *testing.T) {
	q := testdevice.Queue(t)
	x := tensor.FromSlice(q, []float32{3, 1, 2, 0, 5, 4}, 2, 3)
	pair, places := tensor.New[float32](q, 2), tensor.New[int32](q, 3)
	tensor.Max(q, pair, x, 1)
	assert.Equal(t, []float32{3, 5}, read(t, q, pair))
	tensor.Min(q, pair, x, 1)
	assert.Equal(t, []float32{1, 0}, read(t, q, pair))
	tensor.Dot(q, pair, x, x.Index(0, 0), -1)
	assert.Equal(t, []float32{14, 13}, read(t, q, pair))
	tensor.ArgMax(q, places, x, 0)
	assert.Equal(t, []int32{0, 1, 1}, read(t, q, places))
	tensor.ArgMin(q, places, x, 0)
	rows := tensor.New[float32](q, 3, 3)
	tensor.Gather(q, rows, x, places)
	assert.Equal(t, []float32{0, 5, 4, 3, 1, 2, 3, 1, 2}, read(t, q, rows))

	total := tensor.New[float64](q)
	tensor.Sum(q, total, x.Reshape(-1), 0)
	value, err := tensor.Value(q, total)
	require.NoError(t, err)
	assert.Equal(t, 15.0, value)
}

func TestAlgebraAgreesWithGonum(t *testing.T) {
	q := testdevice.Queue(t)
	a := mat.NewDense(3, 2, []float64{1, 2, -1, 0.5, 3, 1})
	var gram mat.Dense
	gram.Mul(a.T(), a)

	x, products := tensor.FromMatrix[float64](q, a), tensor.New[float64](q, 2, 2, 2)
	tensor.Product[float64]{Alpha: 2}.MatMul(q, products, x.T(), x) // both repeat along the batch
	twice := products.Index(0, 1)
	got, err := tensor.ToDense(q, twice)
	require.NoError(t, err)
	gram.Scale(2, &gram)
	assert.True(t, mat.EqualApprox(&gram, got, 1e-14))

	var want mat.VecDense
	require.NoError(t, want.SolveVec(&gram, mat.NewVecDense(2, []float64{1, 2})))
	b, failed := tensor.FromSlice(q, []float64{1, 2}), tensor.New[int32](q)
	tensor.CholeskySolve(q, twice, b, failed)
	assert.InDeltaSlice(t, want.RawVector().Data, read(t, q, b), 1e-14)
	assert.Equal(t, []int32{0}, read(t, q, failed))

	g := tensor.New[float64](q, 1, 3)
	tensor.Gaussian(q, g, x.Rows(0, 1), x, 0.5)
	assert.InDeltaSlice(t, []float64{1, math.Exp(-3.125), math.Exp(-2.5)}, read(t, q, g), 1e-14)
}

func TestMatricesOfEveryKindRoundTrip(t *testing.T) {
	q := testdevice.Queue(t)
	big := mat.NewDense(300, 250, nil)
	big.Apply(func(r, c int, _ float64) float64 { return float64(r*1000 + c) }, big)
	for _, m := range []mat.Matrix{big, big.T(), big.Slice(2, 9, 3, 7)} {
		single, err := tensor.ToDense(q, tensor.FromMatrix[float32](q, m))
		require.NoError(t, err)
		double, err := tensor.ToDense(q, tensor.FromMatrix[float64](q, m))
		require.NoError(t, err)
		assert.True(t, mat.Equal(m, single) && mat.Equal(m, double))
	}
}

func TestFaultsNameTheShapes(t *testing.T) {
	q := testdevice.Queue(t)
	x, y := counting(q, 2, 3), counting(q, 4)
	for message, fault := range map[string]func(){
		"cannot multiply 2×3 by 2×3":             func() { tensor.MatMul(q, x, x, x) },
		"cannot multiply [2 3] by [4]":           func() { tensor.MatMul(q, x, x, y) },
		"cannot broadcast [4] to [2 3]":          func() { tensor.Add(q, x, x, y) },
		"cannot reshape [2 3] to [4 1]":          func() { tensor.Fill(q, x.Reshape(4, -1), 0) },
		"copy it first":                          func() { tensor.Fill(q, x.T().Reshape(6), 0) },
		"cannot take [1:3] along axis 0":         func() { tensor.Copy(q, x, x.Rows(1, 3).T()) },
		"[0 0] is not an order":                  func() { tensor.Fill(q, x.Permute(0, 0), 0) },
		"[2 3] has no axis 2":                    func() { tensor.Sum(q, y, x, 2) },
		"6 elements but the slice has 2":         func() { tensor.Write(q, x, []float64{1, 2}) },
		"[-1] is not a shape":                    func() { tensor.New[float32](q, -1) },
		"[65536 65536] is larger than the limit": func() { tensor.New[float32](q, 1<<16, 1<<16) },
		"from row 1 of a 2×3 matrix":             func() { tensor.WriteRows(q, x, mat.NewDense(2, 3, nil), 1) },
		"cannot slide kernels":                   func() { tensor.Correlate(q, x, x.T(), 1, tensor.Valid) },
		"convolution matrix of order 0":          func() { tensor.LeftConvolutionMatrix(q, x, 0) },
	} {
		fault()
		require.ErrorContains(t, q.Sync(), message)
	}
	x.Release()
	_, err := tensor.Read(q, x.Rows(0, 1))
	require.ErrorIs(t, err, device.ErrReleased)
}
