package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/warpfit/warpfit/internal/atomicfile"
)

// checkOutputs refuses, before any work, an output that cannot be written or that would replace an input or another output.
// Empty paths stand for files that were not asked for.
func checkOutputs(inputs []string, outputs ...string) error {
	for i, output := range outputs {
		if output == "" || isStream(output) {
			continue
		}
		same := func(other string) bool { return other != "" && sameFile(output, other) }
		if at := slices.IndexFunc(inputs, same); at >= 0 {
			return usageError{fmt.Errorf("the output %s would overwrite the input %s: choose another name", output, inputs[at])}
		}
		if slices.ContainsFunc(outputs[:i], same) {
			return usageError{fmt.Errorf("%s is named for two outputs: choose another name for one", output)}
		}
		if err := atomicfile.Check(output); err != nil {
			return err
		}
	}
	return nil
}

// sameFile reports whether two paths lead to one file, which need not exist yet.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil || errB == nil {
		return errA == nil && errB == nil && os.SameFile(infoA, infoB)
	}
	dirA, dirB := filepath.Dir(a), filepath.Dir(b)
	return filepath.Base(a) == filepath.Base(b) && (dirA == dirB || sameFile(dirA, dirB))
}

// isStream reports whether a path is something like /dev/stdout, which keeps nothing that could be lost.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fileSize returns 0 for a file whose size is not known, such as a pipe.
func fileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}
