package cpu

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/warpfit/warpfit/device"
)

const (
	cacheLine = 64
	// slack follows every block, so that kernels may load whole vectors past the end of any row.
	slack = 8 * cacheLine
	// mappedBytes is the size from which a block comes straight from the system, which can refuse
	// it without ending the process, and gets it back when it is freed.
	mappedBytes = 256 << 10
)

// memory is a block, aligned to a cache line.
type memory struct {
	bytes   []byte
	mapping []byte // what the system gave; nil for a block on the Go heap
}

func allocate(size int) (*memory, error) {
	if size < mappedBytes {
		return &memory{bytes: onHeap(size)}, nil
	}
	alignment := pageFor(size)
	mapping, err := mapMemory(size + slack + alignment)
	if err != nil {
		return nil, fmt.Errorf("the system refused (%w): %w", err, device.ErrOutOfMemory)
	}
	bytes := aligned(mapping, alignment)[:size]
	adviseHugePages(bytes)
	return &memory{bytes: bytes, mapping: mapping}, nil
}

func onHeap(size int) []byte { return aligned(make([]byte, size+slack+cacheLine), cacheLine)[:size] }

func (m *memory) free() error {
	if m == nil || m.mapping == nil {
		return nil
	}
	return unmapMemory(m.mapping)
}

const hugePage = 2 << 20

func pageFor(size int) int {
	if size >= hugePage {
		return hugePage
	}
	return cacheLine
}

func aligned(bytes []byte, alignment int) []byte {
	return bytes[-uintptr(unsafe.Pointer(unsafe.SliceData(bytes)))&uintptr(alignment-1):]
}

// float is the element type of most operations.
type float interface{ float32 | float64 }

func sizeOf[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

// cast views bytes as values.
func cast[T any](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/sizeOf[T]())
}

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

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// floorPower returns the largest power of two up to n, or 1.
func floorPower(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }
