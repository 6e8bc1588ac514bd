//go:build !cuda

package cuda

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The fatbin is committed so that users need no nvcc. kernels.sum holds the hashes of the sources that it was made from.
func TestFatbinIsFresh(t *testing.T) {
	headers, err := filepath.Glob("kernels/*.cuh")
	require.NoError(t, err)
	var sums strings.Builder
	for _, path := range append([]string{"kernels.cu", "params.h"}, headers...) {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		unix := strings.ReplaceAll(string(source), "\r\n", "\n")
		fmt.Fprintf(&sums, "%x  cuda/%s\n", sha256.Sum256([]byte(unix)), filepath.ToSlash(path))
	}
	recorded, err := os.ReadFile("kernels.sum")
	require.NoError(t, err)
	require.True(t, slices.Equal(strings.Fields(string(recorded)), strings.Fields(sums.String())), `the kernels have changed: run "make fatbin"`)
}
