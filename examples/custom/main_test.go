package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheGradientsAreRightAndOutliersPullLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("trains to the end")
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Regexp(t, `SquaredError .* \de-(09|1\d), RMSE 0.[5-9].*\n.*Charbonnier.* \de-(09|1\d), RMSE 0.0[0-4]`, out.String())
}
