//go:build !cuda

package cuda

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestErrorsSayHowToBuildWithCUDA(t *testing.T) {
	_, err := Open(0)
	require.ErrorContains(t, err, "-tags cuda")
	_, err = Devices()
	require.ErrorContains(t, err, "-tags cuda")
}
