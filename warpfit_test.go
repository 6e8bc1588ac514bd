package warpfit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/cuda"
)

func TestOpenGivesTheNamedDevice(t *testing.T) {
	best := "cpu"
	if gpus, err := cuda.Devices(); err == nil && len(gpus) > 0 {
		best = "cuda:0"
	}
	for name, want := range map[string]string{"cpu": "cpu", "CPU": "cpu", "auto": best} {
		dev, err := warpfit.Open(name)
		require.NoError(t, err)
		assert.Equal(t, want, dev.Info().Name)
		require.NoError(t, dev.Close())
	}
}

func TestOpenNeverFallsBackFromAGPU(t *testing.T) {
	_, err := warpfit.Open("cuda:99")
	require.ErrorContains(t, err, "cuda")
}

func TestOpenNamesAnUnknownDevice(t *testing.T) {
	for _, name := range []string{"", "gpu", "0", "cuda:", "cuda:-1", "cuda:x"} {
		_, err := warpfit.Open(name)
		require.ErrorContains(t, err, "use auto, cpu, cuda or cuda:N")
	}
}
