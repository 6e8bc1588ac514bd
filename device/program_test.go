package device

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProgramRunsOnlyWhenReplayedAndHoldsItsBuffers(t *testing.T) {
	_, dev, q := newLedger(t, 1<<20)
	p, err := q.Record(func() {
		defer q.Scope()()
		q.Run(Map{Out: matrix(q, 8, 8)})
	})
	require.NoError(t, err)
	assert.Zero(t, runs(q))

	p.Replay(3)
	require.NoError(t, q.Sync())
	assert.Equal(t, 3, runs(q))
	assert.EqualValues(t, 256, dev.InUse())

	p.Close()
	require.NoError(t, q.Sync())
	assert.Zero(t, dev.InUse())
	p.Replay(1)
	require.ErrorIs(t, q.Sync(), ErrClosed)
}

func TestAProgramCannotTouchTheHost(t *testing.T) {
	_, dev, q := newLedger(t, 1<<20)
	v := matrix(q, 1, 1)
	for _, step := range []func(){
		func() { _ = q.Read(make([]byte, 4), v) },
		func() { q.Write(v, make([]byte, 4)) },
		func() { _ = q.Sync() },
		func() { _, _ = q.Record(func() {}) },
	} {
		_, err := q.Record(func() { q.Run(Map{Out: v}); step() })
		require.ErrorIs(t, err, errRecording)
	}
	v.Buffer.Release()
	require.NoError(t, q.Sync())
	assert.Zero(t, dev.InUse())
}

// outline names each operation, with the parameters that an update covers.
func outline(ops []Op) (names []string) {
	for _, op := range ops {
		switch op := op.(type) {
		case Update:
			names = append(names, fmt.Sprintf("update %d+%d", op.W.Offset, op.W.Len()))
		case GEMMUpdate:
			names = append(names, fmt.Sprintf("fused %d+%d", op.Update.W.Offset, op.Update.W.Len()))
		default:
			names = append(names, fmt.Sprintf("%T", op))
		}
	}
	return names
}

func TestRecordingFusesAGradientWithItsUpdateOnlyWhereThatIsSafe(t *testing.T) {
	l, _, q := newLedger(t, 1<<20)
	w, g, a, b := matrix(q, 1, 20), matrix(q, 1, 20), matrix(q, 2, 2), matrix(q, 2, 2)
	piece := func(v View, offset int) View { v.Offset = offset; return v.dense(1, 2, 2) }
	gradient := func(offset int) GEMM { return GEMM{C: piece(g, offset), A: a, B: b, Alpha: 1} }
	update := Update{W: w, G: g, Rate: matrix(q, 1, 1)}
	accumulated, fromWeights := gradient(0), gradient(0)
	accumulated.Beta, fromWeights.B = 1, piece(w, 8)
	for name, c := range map[string]struct {
		ops  []Op
		want []string
	}{
		"two layers":       {[]Op{gradient(4), gradient(0), update}, []string{"fused 0+4", "fused 4+4", "update 8+12"}},
		"in the middle":    {[]Op{gradient(4), update}, []string{"fused 4+4", "update 0+4", "update 8+12"}},
		"old weights read": {[]Op{gradient(0), Map{Func: Copy, Out: matrix(q, 1, 20), X: w}, update}, []string{"device.Map", "fused 0+4", "update 4+16"}},
		"factor rewritten": {[]Op{gradient(0), Map{Out: a}, update}, []string{"device.GEMM", "device.Map", "update 0+20"}},
		"gradient clipped": {[]Op{gradient(0), Map{Func: Affine, Out: g, X: g}, update}, []string{"device.GEMM", "device.Map", "update 0+20"}},
		"accumulated":      {[]Op{gradient(0), accumulated, update}, []string{"device.GEMM", "device.GEMM", "update 0+20"}},
		"made of weights":  {[]Op{fromWeights, update}, []string{"device.GEMM", "update 0+20"}},
	} {
		_, err := q.Record(func() {
			for _, op := range c.ops {
				q.Run(op)
			}
		})
		require.NoError(t, err, name)
		assert.Equal(t, c.want, outline(l.compiled), name)
	}
}

func TestMixIsSplitMix64(t *testing.T) {
	assert.Equal(t, []uint64{0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4}, []uint64{Mix(0, 0), Mix(0, 1)})
}
