package cpu

import "github.com/warpfit/warpfit/device"

// transposeKernel sets dst[c·dstRow + r] = src[r·srcRow + c].
type transposeKernel[T float] func(dst, src []T, dstRow, srcRow, rows, cols int)

// convert copies a matrix between any strides and types.
func convert[D, S device.Element](dst grid[D], src grid[S], rows, cols int) {
	if cols < 8 && rows > cols {
		dst, src, rows, cols = dst.transposed(), src.transposed(), cols, rows
	}
	for r := range rows {
		to, from := dst.from(r, 0), src.from(r, 0)
		if dst.col == 1 && src.col == 1 {
			to = to[:cols]
			for c, v := range from[:cols] {
				to[c] = D(v)
			}
			continue
		}
		for c := range cols {
			to[c*dst.col] = D(from[c*src.col])
		}
	}
}

// copier copies matrices between any strides, with vectors where it can.
type copier[T float] struct {
	transpose transposeKernel[T] // nil if there is none
}

func newCopier[T float](p *planner) copier[T] {
	return copier[T]{choose[transposeKernel[T]](p, nil)}
}

func (c copier[T]) copy(dst, src grid[T], rows, cols int) {
	if dst.col != 1 {
		dst, src, rows, cols = dst.transposed(), src.transposed(), cols, rows
	}
	switch {
	case dst.col == 1 && src.col == 1 && cols >= 8:
		for r := range rows {
			copy(dst.from(r, 0)[:cols], src.from(r, 0))
		}
	case dst.col == 1 && src.row == 1 && c.transpose != nil && min(rows, cols) > 1:
		c.transpose(dst.data, src.data, dst.row, src.col, cols, rows)
	default:
		convert(dst, src, rows, cols)
	}
}

// dense returns a tile's matrix with dense rows, after copying it to room if it lacks them.
func (c copier[T]) dense(g grid[T], room []T, t tile) grid[T] {
	if g.col == 1 || g.data == nil {
		return g
	}
	staged := grid[T]{room, t.cols, 1}
	c.copy(staged, g, t.rows, t.cols)
	return staged
}
