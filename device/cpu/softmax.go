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
// of the exponentials. It writes those two to tops and sums, unless they are nil. The rows are contiguous.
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
		if tops != nil {
			tops[r], sums[r] = top, T(sum)
		}
	}
}

func planSoftmax[T float](p *planner, op device.Softmax) task {
	kernel, out, x := choose(p, softmaxKernel[T](softmaxPortable[T])), elements[T](op.Out), elements[T](op.X)
	rows, cols := op.X.Batch*op.X.Rows, op.X.Cols
	grain := min(grainFor(4*cols+100), rows)
	if !op.Labels.Present() {
		return p.parallel(rows, grain, func(_, lo, hi int) { kernel(out[lo*cols:], x[lo*cols:], nil, nil, hi-lo, cols, 1) })
	}
	labels, losses, scale := elements[int32](op.Labels), elements[T](op.Loss), T(op.Scale)
	apply, room := newMapper[T](p), reservePerThread[T](p, 2*grain)
	return p.parallel(rows, grain, func(thread, lo, hi int) {
		out, x, labels, losses := out[lo*cols:], x[lo*cols:], labels[lo:hi], losses[lo:hi]
		for r, label := range labels { // before the kernel overwrites x
			if losses[r] = T(math.NaN()); uint(label) < uint(cols) {
				losses[r] = x[r*cols+int(label)]
			}
		}
		tops := room.part(thread)
		sums := grid[T]{tops[grain:], 0, 1}
		kernel(out, x, tops, sums.data, hi-lo, cols, scale)
		apply.to(formula[T]{function: device.Log}, sums, sums, grid[T]{}, 1, hi-lo)
		for r, label := range labels {
			if losses[r] = sums.data[r] + (tops[r] - losses[r]); uint(label) < uint(cols) {
				out[r*cols+int(label)] -= scale
			}
		}
	})
}
