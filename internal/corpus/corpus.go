// Package corpus finds the public data that some tests read. The data is not part of the project.
package corpus

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns a path inside the folder that WARPFIT_CORPUS names, and skips the test when that is unset.
func Path(t testing.TB, elements ...string) string {
	t.Helper()
	root := os.Getenv("WARPFIT_CORPUS")
	if root == "" {
		t.Skip("WARPFIT_CORPUS is not set")
	}
	return filepath.Join(root, filepath.Join(elements...))
}
