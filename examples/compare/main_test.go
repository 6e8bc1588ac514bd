package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheLinearKernelFails(t *testing.T) {
	if testing.Short() {
		t.Skip("runs to the end")
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Regexp(t, `linear +[3-6]\d.\d%.*\n.*RBF +9[7-9].\d%.*\nnetwork +9[7-9].\d%`, out.String())
}
