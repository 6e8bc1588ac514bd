package cpu

import (
	"math"
	"slices"

	"github.com/warpfit/warpfit/device"
)

func init() {
	registerFloat(func(op device.Softmax) device.View { return op.X }, planSoftmax[float32], planSoftmax[float64])
}

// softmaxKernel sets each row of out to scale·exp(x − top) / sum, where top is the row's largest x and sum is that
// of the exponentials. It writes those two to tops and sums. The rows are contiguous.
type softmaxKernel[T float] func(out, x, tops, sums []T, rows, cols int, scale T)

func softmaxPortable[T float](out, x, tops, sums []T, rows, cols int, scale T) {
	for r := range rows {
		row, top, sum := out[r*cols:][:cols], slices.Max(x[r*cols:][:cols]), 0.0
		for c, v := range x[r*cols:][:cols] {
			e := math.Exp(float64(v - top))
			row[c], sum = T(e), sum+e
		}
		factor := scale / T(sum)
		for c, e := range row {
			row[c] = flush(e * factor)
		}
		tops[r], sums[r] = top, T(sum)
	}
}

// softmaxColumnsKernel is softmaxKernel for the columns of x, in place. Its rows lie shortRows apart,
// and it may write on to the next 64 bytes in those and in tops and sums.
type softmaxColumnsKernel[T float] func(x, tops, sums []T, rows, cols int, scale T)

// shortRows is the most rows that are taken at once. It is no power of two, so that turned rows share no set of the cache.
const shortRows = 128 + 16

// planSoftmaxRows returns a kernel for at most shortRows rows. It turns rows that would waste most of a vector into columns.
func planSoftmaxRows[T float](p *planner, rows, cols int) func(thread int, out, x, tops, sums []T, rows int, scale T) {
	byRows, byColumns := choose(p, softmaxKernel[T](softmaxPortable[T])), choose[softmaxColumnsKernel[T]](p, nil)
	if byColumns == nil || rows < 8 || cols*sizeOf[T]() >= 4*p.set.vectorBytes() {
		return func(_ int, out, x, tops, sums []T, rows int, scale T) { byRows(out, x, tops, sums, rows, cols, scale) }
	}
	transpose, room := choose[transposeKernel[T]](p, nil), reservePerThread[T](p, cols*shortRows)
	return func(thread int, out, x, tops, sums []T, rows int, scale T) {
		turned := room.part(thread)
		transpose(turned, x, shortRows, cols, rows, cols)
		byColumns(turned, tops, sums, cols, rows, scale)
		transpose(out, turned, cols, shortRows, cols, rows)
	}
}

func planSoftmax[T float](p *planner, op device.Softmax) task {
	outs, xs, allLabels, allLosses := elements[T](op.Out), elements[T](op.X), elements[int32](op.Labels), elements[T](op.Loss)
	rows, cols := op.X.Batch*op.X.Rows, op.X.Cols
	softmax, apply, room, scale := planSoftmaxRows[T](p, rows, cols), newMapper[T](p), reservePerThread[T](p, 2*shortRows), T(op.Scale)
	return p.spread(rows, 8*cols+32, func(thread, first, end int) {
		tops := room.part(thread)
		sums := tops[shortRows:]
		for lo := first; lo < end; lo += shortRows {
			out, x, n := outs[lo*cols:], xs[lo*cols:], min(shortRows, end-lo)
			if allLabels == nil {
				softmax(thread, out, x, tops, sums, n, 1)
				continue
			}
			labels, losses := allLabels[lo:][:n], allLosses[lo:][:n]
			for r, label := range labels { // before x is overwritten
				if losses[r] = T(math.NaN()); uint(label) < uint(cols) {
					losses[r] = x[r*cols+int(label)]
				}
			}
			softmax(thread, out, x, tops, sums, n, scale)
			apply(mapping[T]{out: sums, x: sums, xCol: 1, rows: 1, cols: n, count: 1, formula: formula[T]{function: device.Log}})
			for r, label := range labels {
				if losses[r] = sums[r] + (tops[r] - losses[r]); uint(label) < uint(cols) {
					out[r*cols+int(label)] -= scale
				}
			}
		}
	})
}
