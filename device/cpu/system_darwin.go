package cpu

import (
	"math"
	"runtime"

	"golang.org/x/sys/unix"
)

func adviseHugePages([]byte) {}

// usableMemory returns the machine's memory, less a share for the rest of the process.
func usableMemory() int64 {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return math.MaxInt64
	}
	return int64(bytes - bytes/8)
}

func processorName() string {
	if name, err := unix.Sysctl("machdep.cpu.brand_string"); err == nil {
		return name
	}
	return runtime.GOARCH
}
