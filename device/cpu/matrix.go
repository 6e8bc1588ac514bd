package cpu

import "github.com/warpfit/warpfit/device"

// float is the element type of most operations.
type float interface{ float32 | float64 }

// bytesOf returns the memory that a view spans, or nil if it is absent or empty.
func bytesOf(v device.View) []byte {
	if !v.Present() || v.Len() == 0 {
		return nil
	}
	size := v.DType().Size()
	return v.Memory().(*memory).bytes[v.Offset*size:][:v.Span()*size]
}

// elements returns the elements from a view's first to its last, or nil if it is absent or empty.
func elements[T device.Element](v device.View) []T { return cast[T](bytesOf(v)) }

// matrices is a view, resolved to memory.
type matrices[T device.Element] struct {
	data            []T
	batch, row, col int // strides
}

func matricesOf[T device.Element](v device.View) matrices[T] {
	return matrices[T]{elements[T](v), v.BatchStride, v.RowStride, v.ColStride}
}

// from returns the elements from (b, r, c) on, or nil if there are none at all.
func (m *matrices[T]) from(b, r, c int) []T { return from(m.data, b*m.batch+r*m.row+c*m.col) }

func (m matrices[T]) transposed() matrices[T] { return matrices[T]{m.data, m.batch, m.col, m.row} }

// in returns the matrix that starts at a tile's corner.
func (m *matrices[T]) in(t tile) grid[T] { return grid[T]{m.from(t.batch, t.row, t.col), m.row, m.col} }

// from returns values[i:], or nil for an operand that is left out.
func from[T any](values []T, i int) []T {
	if values == nil {
		return nil
	}
	return values[i:]
}

// grid is a matrix in memory.
type grid[T device.Element] struct {
	data     []T
	row, col int // strides
}

func (g grid[T]) from(r, c int) []T { return from(g.data, r*g.row+c*g.col) }

// continues reports whether each row of so many columns takes up where the last left off.
func (g grid[T]) continues(cols int) bool { return g.row == cols*g.col }

// sub returns the matrix from (r, c) on.
func (g grid[T]) sub(r, c int) grid[T] { return grid[T]{g.from(r, c), g.row, g.col} }

func (g grid[T]) transposed() grid[T] { return grid[T]{g.data, g.col, g.row} }

// tile is a rectangle in one matrix of a batch.
type tile struct{ batch, row, col, rows, cols int }
