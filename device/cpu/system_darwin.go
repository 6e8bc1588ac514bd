package cpu

import (
	"math"
	"runtime"

	"golang.org/x/sys/unix"
)

func adviseHugePages([]byte) {}

// availableMemory returns the machine's memory.
func availableMemory() int64 {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return math.MaxInt64
	}
	return int64(bytes)
}

func processorName() string {
	if name, err := unix.Sysctl("machdep.cpu.brand_string"); err == nil {
		return name
	}
	return runtime.GOARCH
}
