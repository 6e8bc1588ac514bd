package device

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheFirstErrorStopsTheQueueUntilItIsRead(t *testing.T) {
	_, _, q := newLedger(t, 1<<20)
	v, first := matrix(q, 2, 2), errors.New("first")
	q.Fail(first)
	q.Fail(errors.New("second"))
	q.Run(Map{Out: v})
	require.Equal(t, first, q.Read(make([]byte, 16), v))
	assert.Zero(t, runs(q))

	q.Run(Map{Out: v})
	require.NoError(t, q.Sync())
	assert.Equal(t, 1, runs(q))
}

func TestAKernelsFailureReachesTheNextWait(t *testing.T) {
	_, _, q := newLedger(t, 1<<20)
	failure := errors.New("kernel failed")
	q.stream.(*ledgerStream).failure = failure
	require.ErrorIs(t, q.Sync(), failure)
	require.NoError(t, q.Sync())
}

func TestFaultyOperationsAreNamedAndNotRun(t *testing.T) {
	_, _, q := newLedger(t, 1<<20)
	_, _, elsewhere := newLedger(t, 1<<20)
	a, b, c, ints := matrix(q, 2, 3), matrix(q, 3, 4), matrix(q, 2, 4), q.Alloc(Int32, 6).dense(1, 2, 3)
	changed := func(v View, change func(*View)) View { change(&v); return v }
	window := Window{InH: 1, InW: 2, OutH: 1, OutW: 3, KernelH: 1, KernelW: 1, StrideH: 1, StrideW: 1}
	for message, op := range map[string]Op{
		"cannot multiply 2×3 by 2×4":    GEMM{A: a, B: c, C: c},
		"C is 2×3 but must be 2×4":      GEMM{A: a, B: b, C: a},
		"Bias is 2×4 but must be 1×4":   GEMM{A: a, B: b, C: c, Bias: c},
		"column stride of 2":            GEMM{A: a, B: b, C: matrix(q, 4, 2).T()},
		"X holds int32, not float32":    Map{Func: Affine, Out: a, X: ints},
		"not float32 or float64":        Map{Func: Exp, Out: ints, X: ints},
		"Y is missing":                  Map{Func: Combine, Out: a, X: a},
		"there is no device.Func 200":   Map{Func: 200, Out: a},
		"reaches past its buffer's 6":   Map{Out: changed(a, func(v *View) { v.Offset = 1 })},
		"negative size":                 Map{Out: changed(a, func(v *View) { v.RowStride = -3 })},
		"output has a stride of 0":      Map{Out: changed(a, func(v *View) { v.RowStride = 0 })},
		"larger than the limit":         Map{Func: Copy, Out: a, X: View{Buffer: a.Buffer, Batch: 1 << 32, Rows: 1 << 32, Cols: 1}},
		"belongs to another device":     Map{Out: matrix(elsewhere, 1, 1)},
		"no largest or smallest":        Reduce{Reduction: Max, Out: matrix(q, 2, 1), X: matrix(q, 2, 0)},
		"Labels has 6 elements":         Softmax{Out: a, X: a, Labels: ints},
		"V is missing":                  Update{Rule: Adam, W: a, G: a, M: a, Rate: matrix(q, 1, 1)},
		"leaves the image":              Pool{Window: window, X: a, Y: matrix(q, 3, 3)},
		"A is 2×3 but must be 2×2":      CholeskySolve{A: a, B: c},
		"Y is 3×4 but must be 3×3":      Distances{X: a, Y: b, H: a},
		"Index holds float32":           Gather{Out: c, X: b, Index: a},
		"Out is not contiguous":         Random{Out: a.T()},
		"exactly the update's gradient": GEMMUpdate{GEMM{A: a, B: b, C: c}, Update{W: a, G: a, Rate: matrix(q, 1, 1)}},
	} {
		q.Run(op)
		require.ErrorContains(t, q.Sync(), message)
	}
	assert.Zero(t, runs(q))
}

func TestCopiesNeedAContiguousViewOfTheSlicesSize(t *testing.T) {
	_, _, q := newLedger(t, 1<<20)
	v := matrix(q, 2, 3)
	require.ErrorContains(t, q.Read(Bytes(make([]float32, 5)), v), "6 elements but the slice has 5")
	q.Write(v.T(), Bytes(make([]float32, 6)))
	require.ErrorContains(t, q.Sync(), "not contiguous")
}

func TestEverythingFailsAfterTheDeviceCloses(t *testing.T) {
	_, dev, q := newLedger(t, 1<<20)
	v := matrix(q, 1, 1)
	p, err := q.Record(func() { q.Run(Map{Out: v}) })
	require.NoError(t, err)
	p.Replay(1)
	require.NoError(t, dev.Close())

	_, err = dev.NewQueue()
	require.ErrorIs(t, err, ErrClosed)
	p.Replay(1)
	require.ErrorIs(t, q.Sync(), ErrClosed)
	require.ErrorIs(t, q.Read(make([]byte, 4), v), ErrClosed)
	v.Buffer.Release()
	p.Close()
	q.Close()
}
