package device

import "unsafe"

// Memory is a backend's handle to one block of its memory.
type Memory any

// Backend is what a kind of hardware implements. It must be safe for concurrent use.
type Backend interface {
	Info() Info
	// Alloc returns a block aligned to at least 64 bytes, of undefined content,
	// or an error that wraps [ErrOutOfMemory].
	Alloc(bytes int) (Memory, error)
	// Free takes back a block that no queued work uses.
	Free(Memory) error
	NewStream() (Stream, error)
	// Close is called after every stream is closed and every block is freed.
	Close() error
}

// Stream runs work in order, and may return before the work has ended. Calls never overlap,
// but may come from any goroutine. Every view is in bounds, and every operation has passed
// its checks and has something to write.
//
// The same operations on the same data must give the same bits, whatever the number of threads.
type Stream interface {
	// Write copies src to a contiguous view. The caller may change src as soon as it returns.
	Write(dst View, src []byte) error
	// Read waits for the queued work and copies a contiguous view to dst.
	Read(dst []byte, src View) error
	Run(Op) error
	// Compile prepares operations to run many times on this stream. It runs none of them.
	Compile([]Op) (Executable, error)
	// Sync waits for the queued work.
	Sync() error
	Close() error
}

// Executable is a compiled list of operations.
type Executable interface {
	// Run queues the whole list, the given number of times.
	Run(times int) error
	// Close is called when none of its work is left on the stream.
	Close() error
}

// Element is the Go type of a [DType].
type Element interface{ float32 | float64 | int32 }

// TypeOf returns the DType of T.
func TypeOf[T Element]() DType {
	var zero T
	switch any(zero).(type) {
	case float32:
		return Float32
	case float64:
		return Float64
	default:
		return Int32
	}
}

// Bytes returns the memory of values, without a copy, for [Queue.Read] and [Queue.Write].
func Bytes[T Element](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}
