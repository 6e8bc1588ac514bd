package cpu

import (
	"fmt"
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

func TestOperations(t *testing.T) {
	for _, set := range supported() {
		t.Run(fmt.Sprint(set), func(t *testing.T) { devicetest.Run(t, openForTest(t, set, 2)) })
	}
}
