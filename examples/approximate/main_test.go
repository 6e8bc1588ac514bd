package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachOptimiserFitsBetterThanTheLast(t *testing.T) {
	if testing.Short() {
		t.Skip("trains to the end")
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Regexp(t, `SGD +loss [1-4].\de-03.*\n.*Gradient +loss ([12].\de-03|\d.\de-04).*\n.*Marquardt +loss ([12].\de-04|\d.\de-05)`, out.String())
}
