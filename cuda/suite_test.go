//go:build cuda

package cuda

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/device/devicetest"
)

// open returns the first GPU, after letting disguise change what the planner knows of it.
func open(t *testing.T, disguise func(*hardware)) *device.Device {
	t.Helper()
	b, err := openBackend(0)
	require.NoError(t, err)
	disguise(&b.hardware)
	dev := device.New(b)
	t.Cleanup(func() { require.NoError(t, dev.Close()) })
	return dev
}

func asItIs(*hardware) {}

// asTiny makes small problems take the paths of those that fill a GPU.
func asTiny(h *hardware) { h.multiprocessors = 1 }

func asTuring(h *hardware) { *h = hardware{multiprocessors: 2, sharedBytes: 64 << 10} }

// The emulator runs blocks, warps and lanes in a new order each time, so a race changes the bits.
func TestSuite(t *testing.T) {
	var first, second uint64
	t.Run("native", func(t *testing.T) { first = devicetest.Run(t, open(t, asItIs)) })
	t.Run("tiny", func(t *testing.T) { devicetest.Run(t, open(t, asTiny)) })
	t.Run("turing", func(t *testing.T) { devicetest.Run(t, open(t, asTuring)) })
	t.Run("again", func(t *testing.T) { second = devicetest.Run(t, open(t, asItIs)) })
	if first != 0 && second != 0 {
		require.Equal(t, first, second, "the results differ from run to run")
	}
}
