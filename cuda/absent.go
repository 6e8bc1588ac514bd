//go:build !cuda

package cuda

import (
	"errors"

	"github.com/warpfit/warpfit/device"
)

var errAbsent = errors.New(`cuda: this program was built without CUDA; build it with "make cuda" or "go build -tags cuda" (see docs/gpu.md)`)

// Open returns an error, since the program was built without the cuda tag.
func Open(int) (*device.Device, error) { return nil, errAbsent }

// Devices returns an error, since the program was built without the cuda tag.
func Devices() ([]device.Info, error) { return nil, errAbsent }
