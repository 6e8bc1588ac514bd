package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/pointcloud"
)

type outcome struct {
	status         int
	stdout, stderr string
}

// inScratch makes an empty folder the current one for the rest of the test.
func inScratch(t *testing.T) { t.Chdir(t.TempDir()) }

func warpfitWith(ctx context.Context, line string, more ...string) outcome {
	var stdout, stderr bytes.Buffer
	status := run(ctx, append(strings.Fields(line), more...), &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

// exits runs a command line, and any further arguments as they are, and requires an exit status.
func exits(t *testing.T, status int, line string, more ...string) outcome {
	t.Helper()
	o := warpfitWith(t.Context(), line, more...)
	require.Equal(t, status, o.status, "warpfit %s %v\n%s", line, more, o.stderr)
	return o
}

// result holds the keys of every command's JSON.
type result struct {
	Device                     string
	Points, Dimensions, Epochs int
	Iterations                 int
	Converged                  bool
	Centroid, Min, Max         []float64
	Matrix                     [][]float64
	Warnings                   []string
	Sigma, Seconds             float64
	Predictions                []any
	InlierFraction             float64  `json:"inlier_fraction"`
	TrainLoss                  float64  `json:"train_loss"`
	TestAccuracy               *float64 `json:"test_accuracy"`
	TestRMSE                   *float64 `json:"test_rmse"`
	ErrorAfter                 float64  `json:"error_after"`
}

func succeeds(t *testing.T, line string, more ...string) result {
	t.Helper()
	var r result
	require.NoError(t, json.Unmarshal([]byte(exits(t, exitDone, line+" --json", more...).stdout), &r))
	return r
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func readCSV(t *testing.T, text string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	return rows
}

func writePoints(t *testing.T, path string, points *mat.Dense) {
	t.Helper()
	_, err := pointcloud.Write(path, &pointcloud.Cloud{Points: points}, pointcloud.WriteOptions{})
	require.NoError(t, err)
}

func readCloud(t *testing.T, path string) *pointcloud.Cloud {
	t.Helper()
	cloud, err := pointcloud.Read(path, pointcloud.ReadOptions{})
	require.NoError(t, err)
	return cloud
}

// writeClusters writes a table of two numbers and a class, which the first number decides.
func writeClusters(t *testing.T, path string, rows int, classes ...string) {
	t.Helper()
	noise, text := synthetic.Normal(rows, 2, 1), "width,height,kind\n"
	for i := range rows {
		class := i % len(classes)
		text += fmt.Sprintf("%.3f,%.3f,%s\n", 10*float64(class)+noise.At(i, 0), noise.At(i, 1), classes[class])
	}
	writeText(t, path, text)
}

func files(t *testing.T) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}
