package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryPathEndsAtTheLowestPoint(t *testing.T) {
	if testing.Short() {
		t.Skip("runs to the end")
	}
	var out strings.Builder
	picture := filepath.Join(t.TempDir(), "descent.png")
	require.NoError(t, run(t.Context(), &out, picture))
	require.Equal(t, len(methods), strings.Count(out.String(), "to [1.00 1.00]"), out.String())
	require.FileExists(t, picture)
}
