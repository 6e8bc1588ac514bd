package cpu

import "github.com/warpfit/warpfit/device"

func init() {
	register(planCells)
	register(func(p *planner, op device.SegmentSum) task {
		switch {
		case op.X.DType() == device.Float64:
			return planSegmentSum[float64, float64](p, op)
		case op.Out.DType() == device.Float64:
			return planSegmentSum[float64, float32](p, op)
		default:
			return planSegmentSum[float32, float32](p, op)
		}
	})
}

func planCells(p *planner, op device.Cells) task {
	allSplits, depths, allStarts := elements[int32](op.Splits), elements[int32](op.Depths), elements[int32](op.Starts)
	allParents, cellSplits := elements[int32](op.Parents), elements[int32](op.CellSplits)
	n, cells := op.Splits.Rows, op.Starts.Rows-1
	return p.parallel(op.Splits.Batch, grainFor(n+cells), func(_, lo, hi int) {
		for b := lo; b < hi; b++ {
			splits, starts, parents := from(allSplits, b*n)[:n], allStarts[b*(cells+1):][:cells+1], from(allParents, b*n)
			used, end := 0, 0
			for ; end < n && splits[end] >= 0; end++ {
				starts[used] = int32(end) // written for every row, to spare a branch that cannot be predicted
				if splits[end] <= depths[b] {
					used++
				}
				if used > cells {
					used = cells
					break
				}
				if parents != nil {
					parents[end] = int32(b*cells + used - 1)
				}
			}
			fillIndices(starts[used:], int32(end))
			if parents != nil {
				fillIndices(parents[end:n], -1)
			}
			if cellSplits != nil {
				for i, start := range starts[:used] {
					cellSplits[b*cells+i] = splits[start]
				}
				fillIndices(cellSplits[b*cells+used:(b+1)*cells], -1)
			}
		}
	})
}

func fillIndices(indices []int32, value int32) {
	for i := range indices {
		indices[i] = value
	}
}

func planSegmentSum[D, S float](p *planner, op device.SegmentSum) task {
	out, x, starts := elements[D](op.Out), elements[S](op.X), elements[int32](op.Starts)
	segments, n, cols := op.Out.Rows, op.X.Rows, op.X.Cols
	totals := reservePerThread[float64](p, cols)
	return p.parallel(op.Out.Batch*segments, grainFor((n/segments+4)*cols), func(thread, lo, hi int) {
		total := totals.part(thread)
		for i := lo; i < hi; i++ {
			b := i / segments
			start := min(max(int(starts[i+b]), 0), n)
			end := min(max(int(starts[i+b+1]), start), n)
			addRows(total, x[(b*n+start)*cols:(b*n+end)*cols], op.Centroids)
			scale := 1.0
			if weight := total[cols-1]; op.Centroids && weight > 0 {
				scale = 1 / weight
			}
			for k, sum := range total {
				out[i*cols+k] = D(sum * scale)
			}
			out[i*cols+cols-1] = D(total[cols-1])
		}
	})
}

// addRows sets total to the sum of the rows. If they are weighted, the last column multiplies the others.
func addRows[T float](total []float64, rows []T, weighted bool) {
	cols := len(total)
	if cols == spaceDims+1 { // sums in registers run several times as fast
		var x, y, z, w float64
		for ; len(rows) >= spaceDims+1; rows = rows[spaceDims+1:] {
			scale := 1.0
			if weighted {
				scale = float64(rows[3])
			}
			x, y, z, w = x+scale*float64(rows[0]), y+scale*float64(rows[1]), z+scale*float64(rows[2]), w+float64(rows[3])
		}
		total[0], total[1], total[2], total[3] = x, y, z, w
		return
	}
	clear(total)
	for ; len(rows) > 0; rows = rows[cols:] {
		scale := 1.0
		if weighted {
			scale = float64(rows[cols-1])
		}
		for k, v := range rows[:cols-1] {
			total[k] += scale * float64(v)
		}
		total[cols-1] += float64(rows[cols-1])
	}
}
