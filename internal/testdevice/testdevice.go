// Package testdevice opens the device that tests run on, so that one test serves every backend.
package testdevice

import (
	"cmp"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/device"
)

// Open returns the device that WARPFIT_DEVICE names, or the CPU, and closes it when the test ends.
func Open(t testing.TB) *device.Device {
	t.Helper()
	dev, err := warpfit.Open(cmp.Or(os.Getenv("WARPFIT_DEVICE"), "cpu"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dev.Close()) })
	return dev
}

// Queue returns a queue of a device from [Open].
func Queue(t testing.TB) *device.Queue {
	t.Helper()
	q, err := Open(t).NewQueue()
	require.NoError(t, err)
	return q
}
