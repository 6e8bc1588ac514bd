package cpu

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/device/devicetest"
)

func openForTest(t testing.TB, set instructionSet, threads int) *device.Device {
	dev := open(set, threads)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return dev
}

func TestSuite(t *testing.T) {
	for _, set := range supported() {
		t.Run(testName(set), func(t *testing.T) { devicetest.Run(t, openForTest(t, set, 2)) })
	}
}

func testName(set instructionSet) string { return [...]string{"plain", "avx2", "avx512", "neon"}[set] }
