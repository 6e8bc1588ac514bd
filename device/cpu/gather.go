package cpu

import "github.com/warpfit/warpfit/device"

func init() { register(planGather) }

func planGather(p *planner, op device.Gather) task {
	out, x, index, cursor := bytesOf(op.Out), bytesOf(op.X), elements[int32](op.Index), elements[int32](op.Cursor)
	size := op.Out.DType().Size()
	width, outRow, xRow := op.Out.Cols*size, op.Out.RowStride*size, op.X.RowStride*size
	rows, sources := op.Out.Rows, op.X.Rows
	return p.parallel(rows, grainFor(2*op.Out.Cols+16), func(_, lo, hi int) {
		first := 0
		if cursor != nil {
			first = int(cursor[0]) * rows
		}
		for r := lo; r < hi; r++ {
			row := out[r*outRow:][:width]
			if place := first + r; uint(place) < uint(len(index)) && uint(index[place]) < uint(sources) {
				copy(row, x[int(index[place])*xRow:])
			} else {
				clear(row)
			}
		}
	})
}
