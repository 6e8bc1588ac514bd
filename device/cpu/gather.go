package cpu

import "github.com/warpfit/warpfit/device"

func init() { register(planGather) }

func planGather(p *planner, op device.Gather) task {
	out, x, index, cursor := wordsOf(op.Out), wordsOf(op.X), elements[int32](op.Index), elements[int32](op.Cursor)
	width, rows, sources := op.Out.Cols*op.Out.DType().Size()/4, op.Out.Rows, op.X.Rows
	return p.spread(rows, 2*width+32, func(_, lo, hi int) {
		first := 0
		if cursor != nil {
			first = int(cursor[0]) * rows
		}
		gather(out.sub(lo, 0), x, index, first+lo, hi-lo, width, sources)
	})
}

// gather fills so many rows of out, with those of x that index names from place on.
func gather(out, x grid[int32], index []int32, place, rows, width, sources int) {
	to, from, toRow, fromRow := out.data, x.data, out.row, x.row
	for r := range rows {
		if uint(place+r) >= uint(len(index)) || uint(index[place+r]) >= uint(sources) {
			clear(to[r*toRow:][:width])
			continue
		}
		switch i, j := r*toRow, int(index[place+r])*fromRow; width { // short rows are quicker without a call
		case 1:
			to[i] = from[j]
		case 2:
			to[i], to[i+1] = from[j], from[j+1]
		case 3:
			to[i], to[i+1], to[i+2] = from[j], from[j+1], from[j+2]
		default:
			copy(to[i:i+width], from[j:])
		}
	}
}

// wordsOf views a matrix with dense rows as 32-bit words, whatever its type.
func wordsOf(v device.View) grid[int32] {
	return grid[int32]{cast[int32](bytesOf(v)), v.RowStride * v.DType().Size() / 4, 1}
}
