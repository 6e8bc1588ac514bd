package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheHiddenLayerSeparatesTheSpirals(t *testing.T) {
	if testing.Short() {
		t.Skip("trains to the end")
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Regexp(t, `clusters.* 100.0%.*\n.* [45]\d.\d%.*\n.* (9[89]|100).\d%`, out.String())
}
