package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/spatial/r3"

	"github.com/warpfit/warpfit/internal/corpus"
	"github.com/warpfit/warpfit/internal/shapes"
	"github.com/warpfit/warpfit/pointcloud"
)

// byMatrix applies the rows of a homogeneous matrix.
func byMatrix(rows [][]float64, points *mat.Dense) *mat.Dense {
	return shapes.Map(points, func(p []float64) {
		x := slices.Concat(p, []float64{1})
		for i := range p {
			p[i] = floats.Dot(rows[i], x)
		}
	})
}

func TestThePrintedMatrixGivesTheWrittenPointsAtUTMOffsets(t *testing.T) {
	inScratch(t)
	source := shapes.Place(shapes.Spiral(300), 50, 5e5, 4.3e6, 3e3)
	target := shapes.Place(shapes.Move(shapes.Spiral(300)), 50, 5e5, 4.3e6, 3e3)
	writePoints(t, "source.xyz", source)
	writePoints(t, "target.npy", target)
	for _, method := range []string{"rigid", "similarity", "affine"} {
		o := exits(t, exitDone, "register source.xyz target.npy -o moved.ply --method "+method)
		_, printed, _ := strings.Cut(o.stdout, "matrix")
		writeText(t, "matrix.txt", printed)
		matrix, err := pointcloud.ReadMatrix("matrix.txt")
		require.NoError(t, err)
		moved := readCloud(t, "moved.ply").Points
		assert.Less(t, shapes.Error(moved, target), 1e-5)
		assert.Less(t, shapes.Distance(moved, byMatrix([][]float64{matrix.RawRowView(0), matrix.RawRowView(1), matrix.RawRowView(2)}, source)), 1e-7)

		r := succeeds(t, "register source.xyz target.npy --init matrix.txt --no-search --method "+method)
		assert.Less(t, shapes.Error(byMatrix(r.Matrix, source), target), 1e-5)
		assert.True(t, r.Converged && r.Iterations > 0 && r.Sigma > 0 && r.InlierFraction > 0.8 && r.Seconds > 0 && r.Device == "cpu", "%+v", r)
		assert.Equal(t, []string{}, r.Warnings)
	}
}

func TestRowsThatAreNotFiniteKeepTheirPlaces(t *testing.T) {
	inScratch(t)
	source := shapes.Spiral(300)
	target := shapes.Move(source)
	source.Set(5, 1, math.NaN())
	target.Set(2, 0, math.Inf(1))
	writePoints(t, "source.npy", source)
	writePoints(t, "target.npy", target)
	o := exits(t, exitDone, "register source.npy target.npy -o moved.npy --matches matches.csv")
	assert.Contains(t, o.stderr, "source.npy: left out 1 of 300 rows")

	moved, matches := readCloud(t, "moved.npy").Points, readCSV(t, readText(t, "matches.csv"))[1:]
	require.Len(t, matches, 300)
	assert.True(t, math.IsNaN(moved.At(5, 1)))
	for i, line := range matches {
		if i == 2 || i == 5 {
			assert.Equal(t, "-1", line[1])
			continue
		}
		assert.Equal(t, []string{strconv.Itoa(i), strconv.Itoa(i)}, line[:2])
		assert.InDeltaSlice(t, target.RawRowView(i), moved.RawRowView(i), 1e-4)
	}
}

// writeWithNormals writes points whose normals all point along z.
func writeWithNormals(t *testing.T, path string, points *mat.Dense) {
	text := "x,y,z,nx,ny,nz,label\n"
	for i := range points.RawMatrix().Rows {
		text += fmt.Sprintf("%v,%v,%v,0,0,1,p%d\n", points.At(i, 0), points.At(i, 1), points.At(i, 2), i)
	}
	writeText(t, path, text)
}

func normalOf(cloud *pointcloud.Cloud, row int) (normal []float64) {
	for _, field := range cloud.Fields()[:3] {
		normal = append(normal, field.Numbers(row)...)
	}
	return normal
}

func TestASavedWarpAppliesAndInvertsWithNormalsAndFields(t *testing.T) {
	inScratch(t)
	source, other := shapes.Spiral(300), shapes.Spiral(70)
	writePoints(t, "source.xyz", source)
	writeWithNormals(t, "other.csv", other)
	for method, change := range map[string]func(*mat.Dense) *mat.Dense{"rigid": shapes.Move, "nonrigid": shapes.Bend} {
		writePoints(t, "target.xyz", change(source))
		r := succeeds(t, "register source.xyz target.xyz --save warp.json --method "+method)
		assert.Equal(t, method == "rigid", r.Matrix != nil)

		succeeds(t, "apply warp.json other.csv -o there.csv")
		there := readCloud(t, "there.csv")
		assert.Less(t, shapes.Error(there.Points, change(other)), 0.01)
		assert.Equal(t, "p69", there.Fields()[3].Text(69))
		// The normal stays at right angles to the images of two tangents.
		patch := change(shapes.Place(mat.NewDense(3, 3, []float64{0, 0, 0, 1, 0, 0, 0, 1, 0}), 1e-4, other.RawRowView(9)...))
		for tangent := 1; tangent <= 2; tangent++ {
			along := floats.SubTo(make([]float64, 3), patch.RawRowView(tangent), patch.RawRowView(0))
			assert.InDelta(t, 0, floats.Dot(along, normalOf(there, 9))/1e-4, 0.05)
		}

		succeeds(t, "apply warp.json there.csv -o back.csv --inverse")
		back := readCloud(t, "back.csv")
		assert.Less(t, shapes.Error(back.Points, other), 1e-8)
		assert.InDeltaSlice(t, []float64{0, 0, 1}, normalOf(back, 9), 1e-6)
	}
}

func TestLandmarksChooseBetweenEquivalentPoses(t *testing.T) {
	inScratch(t)
	half := shapes.Spiral(150)
	var source mat.Dense // the same when turned by 180° about z
	source.Stack(shapes.Place(half, 1, 2), shapes.Turn(shapes.Place(half, 1, 2), 180, r3.Vec{Z: 1}))
	target := shapes.Turn(&source, 180, r3.Vec{Z: 1})
	writePoints(t, "source.xyz", &source)
	writePoints(t, "target.xyz", target)
	byRow, byPlace := "source,target\n", ""
	for _, i := range []int{0, 40, 99, 260} {
		byRow += fmt.Sprintf("%d,%d\n", i, i)
		byPlace += strings.Trim(fmt.Sprintln(source.RawRowView(i)), "[]\n") + " " + strings.Trim(fmt.Sprint(target.RawRowView(i)), "[]") + "\n"
	}
	for _, pairs := range []string{byRow, byPlace} {
		writeText(t, "pairs.txt", pairs)
		r := succeeds(t, "register source.xyz target.xyz --landmarks pairs.txt")
		assert.Less(t, shapes.Error(byMatrix(r.Matrix, &source), target), 1e-4)
	}
	writeText(t, "pairs.txt", "0 300\n")
	assert.Contains(t, exits(t, exitFailed, "register source.xyz target.xyz --landmarks pairs.txt").stderr, "rows run from 0 to 299")
}

func TestAFieldCanWeighThePoints(t *testing.T) {
	inScratch(t)
	source := shapes.Spiral(100)
	text := "x,y,z,Mass\n"
	for mass, points := range []*mat.Dense{source, shapes.Move(source)} { // the copy that has not moved weighs nothing
		for i := range 100 {
			text += fmt.Sprintf("%v,%v,%v,%d\n", points.At(i, 0), points.At(i, 1), points.At(i, 2), mass)
		}
	}
	writePoints(t, "source.xyz", source)
	writeText(t, "target.csv", text)
	r := succeeds(t, "register source.xyz target.csv --weights mass")
	assert.Less(t, shapes.Error(byMatrix(r.Matrix, source), shapes.Move(source)), 1e-5)
}

func TestUnrelatedShapesExitWithThreeAndThePageSaysSo(t *testing.T) {
	inScratch(t)
	rng := shapes.Random(1)
	writePoints(t, "<b>.xyz", shapes.Surface(1000, 1))
	writePoints(t, "helix.xyz", shapes.Generate(1000, 3, func(_ int, p []float64) {
		turn := 20 * rng.Float64()
		p[0], p[1], p[2] = math.Cos(turn), math.Sin(turn), turn/10
	}))
	o := exits(t, exitUntrusted, "register <b>.xyz helix.xyz --report page.html")
	assert.Contains(t, o.stderr, "warning: ")
	page := readText(t, "page.html")
	assert.Contains(t, page, "Do not trust this fit.")
	assert.Contains(t, page, "&lt;b&gt;.xyz")
	assert.NotContains(t, page, "<b>")
}

func TestAToleranceOfZeroRunsEveryIteration(t *testing.T) {
	inScratch(t)
	writePoints(t, "source.xyz", shapes.Spiral(60))
	writePoints(t, "target.xyz", shapes.Jitter(shapes.Move(shapes.Spiral(60)), 0.01, 1))
	for _, flags := range []string{"", "--classic"} {
		assert.Equal(t, 70, succeeds(t, "register source.xyz target.xyz --tol 0 --max-iter 70 "+flags).Iterations)
	}
}

func TestAnInterruptedRegistrationWritesNothing(t *testing.T) {
	inScratch(t)
	writePoints(t, "a.xyz", shapes.Spiral(60))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, outcome{exitFailed, "", "warpfit: interrupted\n"}, warpfitWith(ctx, "register a.xyz a.xyz -o moved.xyz"))
	assert.Equal(t, []string{"a.xyz"}, files(t))
}

func TestTheBunnyScansAlign(t *testing.T) {
	scan := func(name string) string { return corpus.Path(t, "scans", "bunny", name) }
	if testing.Short() {
		t.Skip("the scans have 40,000 points")
	}
	given, err := pointcloud.ReadMatrix(scan("T_045_to_000.txt"))
	require.NoError(t, err)
	source := readCloud(t, scan("bun045.ply")).Points
	r := succeeds(t, "register", scan("bun045.ply"), scan("bun000.ply"))
	truth := byMatrix([][]float64{given.RawRowView(0), given.RawRowView(1), given.RawRowView(2)}, source)
	assert.Less(t, shapes.Error(byMatrix(r.Matrix, source), truth), 0.005)
}
