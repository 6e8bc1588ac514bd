// Package cpu runs the device operations on the processor's cores, with the widest vector instructions that it has.
package cpu

//go:generate go run -C internal/gen .

import (
	"runtime"

	"github.com/warpfit/warpfit/device"
)

// New returns a device that works on as many threads as GOMAXPROCS allows. Close it to stop them.
func New() *device.Device {
	sets := supported()
	return open(sets[len(sets)-1], runtime.GOMAXPROCS(0))
}

func open(set instructionSet, threads int) *device.Device {
	return device.New(&backend{set: set, team: newTeam(threads), memory: usableMemory()})
}

// backend implements [device.Backend].
type backend struct {
	set    instructionSet
	team   *team
	memory int64
}

func (b *backend) Info() device.Info {
	return device.Info{Name: "cpu", Hardware: describe(b.set, b.team.size()), Memory: b.memory}
}

func (b *backend) Alloc(bytes int) (device.Memory, error) { return allocate(bytes) }

func (b *backend) Free(m device.Memory) error { return m.(*memory).free() }

func (b *backend) NewStream() (device.Stream, error) { return &stream{backend: b}, nil }

func (b *backend) Close() error {
	b.team.stop()
	return nil
}
