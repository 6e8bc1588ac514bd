package cpu

import (
	"io/fs"
	"math"
	"os"
	"path"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

func adviseHugePages(bytes []byte) {
	if len(bytes) >= hugePage {
		_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE) // only advice, which a kernel may lack
	}
}

// usableMemory returns the least of the machine's memory and the limits on this process, less a share for the rest of it.
func usableMemory() int64 {
	root := os.DirFS("/")
	limit := cgroupLimit(root)
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		limit = min(limit, int64(info.Totalram)*int64(info.Unit))
	}
	for resource, field := range map[int]string{unix.RLIMIT_AS: "VmSize", unix.RLIMIT_DATA: "VmData"} {
		var r unix.Rlimit
		if unix.Getrlimit(resource, &r) == nil && r.Cur < math.MaxInt64 {
			kB, _ := strconv.ParseInt(strings.TrimSuffix(procField(root, "proc/self/status", field), " kB"), 10, 64)
			limit = min(limit, max(int64(r.Cur)-kB<<10, 0))
		}
	}
	return limit - limit/8
}

// cgroupLimit returns the tightest memory limit of this process's control groups and their ancestors.
func cgroupLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		mount, file := "sys/fs/cgroup", "memory.max"
		if strings.Contains(fields[1], "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		}
		for dir := path.Join(mount, path.Clean(fields[2])); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join(dir, file))
			if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				limit = min(limit, bytes)
			}
		}
	}
	return limit
}

// procField returns the value in a file's first line of the form "name: value", or "".
func procField(root fs.FS, file, name string) string {
	text, _ := fs.ReadFile(root, file)
	if match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*)$`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

var processorName = sync.OnceValue(func() string {
	if name := procField(os.DirFS("/"), "proc/cpuinfo", "model name"); name != "" {
		return name
	}
	return runtime.GOARCH
})
