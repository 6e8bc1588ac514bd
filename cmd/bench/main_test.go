package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/internal/testdevice"
)

func TestSmallCasesOfEveryKindPassTheirChecks(t *testing.T) {
	cases := []string{"gemm/3x17^3", "gemm/1x5x7x9", "softmax/9x10", "conv/2x3x9^2->5k3s2", "estep/100", "train/5-7-3x4"}
	if !testing.Short() {
		cases = append(cases, "register/rigid/2000", "batch/3x300", "kmeans/3000x4k5", "lstsq/500x6", "predict/row")
	}
	var out bytes.Buffer
	require.NoError(t, options{Device: testdevice.Open(t).Info().Name, JSON: true, Time: time.Millisecond, Cases: cases}.run(&out))
	decoder := json.NewDecoder(&out)
	for _, name := range cases {
		var r result
		require.NoError(t, decoder.Decode(&r))
		assert.Equal(t, name, r.Case)
		assert.Positive(t, r.Microseconds)
	}
}

func TestAPrefixSelectsTheStandardCasesOfTheDevice(t *testing.T) {
	var out strings.Builder
	require.NoError(t, options{Device: "cpu", List: true, Cases: []string{"softmax", "gemm/1x"}}.run(&out))
	assert.Equal(t, "softmax/262144x10\nsoftmax/4096x1000\ngemm/1x1024^3\ngemm/1x256^3\n", out.String())
	require.ErrorContains(t, options{Device: "cpu", Cases: []string{"gemm/0x4^3"}}.run(&out), "no case starts with")
}

func TestAWrongResultIsNotTimed(t *testing.T) {
	wrong := family{single: func(*device.Queue, []int) (trial, error) { return trial{err: 0.5, tolerance: 1e-6}, nil }}
	_, err := options{}.measure(testdevice.Open(t), benchCase{family: wrong})
	require.ErrorContains(t, err, "wrong result")
}
