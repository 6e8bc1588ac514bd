//go:build cuda

package cuda

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit/device/devicetest"
)

func TestSuite(t *testing.T) {
	dev, err := Open(0)
	require.NoError(t, err)
	devicetest.Run(t, dev)
	require.NoError(t, dev.Close())
}
