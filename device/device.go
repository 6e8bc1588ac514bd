// Package device is the contract between Warpfit's algorithms and the hardware that runs them.
//
// An algorithm describes its work as operations ([Op]) on strided views ([View]) of device memory,
// and hands them to a [Queue], which checks them and either runs them or records them as a [Program].
// A [Backend] sees only operations that have passed those checks.
//
// Most programs get a [Device] from warpfit.Open, pass it to a model, and need nothing else from here.
package device

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// The causes that errors from this package wrap.
var (
	ErrShape       = errors.New("mismatched shapes")
	ErrType        = errors.New("wrong element type")
	ErrOutOfMemory = errors.New("out of device memory")
	ErrTooLarge    = errors.New("too many elements")
	ErrReleased    = errors.New("use of released memory")
	ErrClosed      = errors.New("use after Close")
)

// Info describes a device.
type Info struct {
	Name     string // what warpfit.Open takes: "cpu" or "cuda:0"
	Hardware string // the processor's model, for people
	Memory   int64  // the bytes that buffers may take in all
}

// Device is a CPU or a GPU, with its pool of memory. It is safe for concurrent use.
type Device struct {
	backend Backend
	pool    pool

	mu     sync.Mutex
	queues map[*Queue]struct{} // nil once the device is closed
	idle   []Stream            // streams of closed queues, kept because they are slow to make
}

// New returns a device that runs on the backend, and closes it in the end.
func New(backend Backend) *Device {
	return &Device{
		backend: backend,
		pool:    newPool(backend),
		queues:  map[*Queue]struct{}{},
	}
}

// Info describes the device.
func (d *Device) Info() Info { return d.backend.Info() }

// InUse returns the bytes that buffers hold now, leaving out what the pool keeps for reuse.
func (d *Device) InUse() int64 { return d.pool.used() }

// NewQueue returns a queue for one goroutine's work. Close it to release all that it allocated.
func (d *Device) NewQueue() (*Queue, error) {
	if d == nil {
		return nil, errors.New("device: the device is nil; get one from warpfit.Open")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.queues == nil {
		return nil, fmt.Errorf("device: %w", ErrClosed)
	}
	q := &Queue{device: d}
	if last := len(d.idle) - 1; last >= 0 {
		q.stream, d.idle = d.idle[last], d.idle[:last]
	} else {
		stream, err := d.backend.NewStream()
		if err != nil {
			return nil, err
		}
		q.stream = stream
	}
	d.queues[q] = struct{}{}
	return q, nil
}

// Close waits for running work, then releases every queue, program and buffer.
// Later calls on any of them fail with [ErrClosed]. Closing twice does nothing.
func (d *Device) Close() error {
	d.mu.Lock()
	queues, streams := d.queues, d.idle
	d.queues, d.idle = nil, nil
	d.mu.Unlock()
	if queues == nil {
		return nil
	}
	for q := range queues {
		streams = append(streams, q.detach())
	}
	var errs []error
	for _, stream := range streams {
		errs = append(errs, stream.Close())
	}
	errs = append(errs, d.pool.close(), d.backend.Close())
	return errors.Join(errs...)
}

// settle waits for the work of every queue.
func (d *Device) settle() {
	d.mu.Lock()
	queues := slices.Collect(maps.Keys(d.queues))
	d.mu.Unlock()
	for _, q := range queues {
		q.settle()
	}
}
