package pointcloud

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/num/quat"
	"gonum.org/v1/gonum/spatial/r3"
	"pgregory.net/rapid"

	"github.com/warpfit/warpfit/internal/property"
)

// mapped returns c moved by a matrix, and then by 10 along each axis.
func mapped(t require.TestingT, c *Cloud, matrix ...float64) *Cloud {
	var points mat.Dense
	points.Mul(c.Points, mat.NewDense(3, 3, matrix).T())
	points.Apply(func(_, _ int, v float64) float64 { return v + 10 }, &points)
	moved, err := c.Move(&points, mat.NewDense(1, 9, matrix))
	require.NoError(t, err)
	return moved
}

func TestNormalsStayAtRightAnglesToTheSurface(t *testing.T) {
	const tilted = "v 1 0 0\nv 0 1 0\nv 0 0 1\nvn 1 1 1\nvn -1 -1 -1\nf 1//1 2//1 3//1\n"
	shear := mat.NewDense(3, 3, []float64{2, 1, 0, 0, -1, 3, 1, 0, 5})
	for _, content := range []string{tilted, tilted + "f 3//2 2//2 1//2\n"} {
		c := parse(t, ".obj", content)
		before := summarise(c)
		var points mat.Dense
		points.Mul(c.Points, shear.T())
		_, err := c.Move(&points, nil)
		require.ErrorContains(t, err, "has normals")
		moved, err := c.Move(&points, mat.NewDense(1, 9, shear.RawMatrix().Data))
		require.NoError(t, err)
		require.Equal(t, before, summarise(c))

		moved, _ = roundTrip(t, moved, ".obj", "")
		var normal []float64
		for _, f := range append(moved.fields, moved.mesh.fields...) {
			normal = append(normal, f.Numbers(0)...)
		}
		n := vector([3]float64(normal))
		require.InDelta(t, math.Sqrt(3), r3.Norm(n), 1e-6)
		for i := range 2 {
			require.InDelta(t, 0, r3.Dot(n, r3.Sub(vector(moved.point(i)), vector(moved.point(2)))), 1e-5)
		}
		require.Positive(t, r3.Dot(n, r3.Vec{X: 3, Y: 2, Z: 6}), "the image of the old normal stays on the outside")
	}
}

func TestEachPointUsesItsOwnJacobian(t *testing.T) {
	c := parse(t, ".csv", "x,y,nx,ny\n0,0,1,0\n1,1,1,0\nnan,1,1,0\n")
	moved, err := c.Move(c.Points, mat.NewDense(3, 4, []float64{0, -1, 1, 0, -2, 0, 0, -2, math.NaN(), 0, 0, 0}))
	require.NoError(t, err)
	for i, want := range [][]float64{{0, 1}, {-1, 0}, {1, 0}} {
		require.InDeltaSlice(t, want, append(moved.fields[0].Numbers(i), moved.fields[1].Numbers(i)...), 0)
	}
}

func TestVectorsTurnAndTensorsAreNamed(t *testing.T) {
	c := parse(t, ".vtk", vtkHead+"POLYGONS 1 4\n3 0 1 2\nCELL_DATA 1\nVECTORS flow int\n1 2 3\nTENSORS stress float\n1 0 0 0 1 0 0 0 1\n"+
		"POINT_DATA 3\nVECTORS v float\n"+corners)
	require.True(t, c.NeedsJacobians())
	moved := mapped(t, c, 0, -0.5, 0, 0.5, 0, 0, 0, 0, 0.5)
	require.Equal(t, []float64{-1, 0.5, 1.5}, moved.mesh.fields[0].Numbers(0))
	require.Equal(t, []float64{0, 0.5, 0}, moved.fields[0].Numbers(1))
	require.Equal(t, []float64{1, 0, 0}, c.fields[0].Numbers(1))
	require.Len(t, moved.Notes, 1)
	require.Contains(t, moved.Notes[0], "stress")

	waves := mapped(t, parse(t, ".csv", "x,y,z,x_t,y_t,z_t\n0,0,0,1,2,3\n"), 0, -1, 0, 1, 0, 0, 0, 0, 1)
	require.Equal(t, map[string][]string{"x_t": {"-2"}, "y_t": {"1"}, "z_t": {"3"}}, texts(waves.fields))
}

func TestViewpointMovesUnlessItIsTheDefault(t *testing.T) {
	read := func(viewpoint string) *Cloud {
		return parse(t, ".pcd", pcdHead+"VIEWPOINT "+viewpoint+"\nPOINTS 2\nDATA ascii\nnan nan nan\n4 5 6\n")
	}
	require.False(t, read("0.0 0 0 1.0 0 0 0").NeedsJacobians())
	c := read("1 2 3 0.5 0.5 -0.5 0.5")
	property.Check(t, func(t *rapid.T) {
		axis := r3.Vec{X: 0.1, Y: rapid.Float64Range(-9, 9).Draw(t, "y"), Z: rapid.Float64Range(-9, 9).Draw(t, "z")}
		turn := r3.NewRotation(rapid.Float64Range(-4, 4).Draw(t, "angle"), axis)
		back, _ := roundTrip(t, mapped(t, c, mat.DenseCopyOf(turn.Mat()).RawMatrix().Data...), ".pcd", "")
		pose, place := back.source.pcd.viewpoint, turn.Rotate(r3.Vec{X: 1, Y: 2, Z: 3})
		require.InDeltaSlice(t, []float64{place.X + 10, place.Y + 10, place.Z + 10}, pose[:3], 1e-9)
		q := quat.Mul(quat.Number(turn), quat.Number{Real: 0.5, Imag: 0.5, Jmag: -0.5, Kmag: 0.5})
		require.InDelta(t, 1, math.Abs(q.Real*pose[3]+q.Imag*pose[4]+q.Jmag*pose[5]+q.Kmag*pose[6]), 1e-9)
	})
}

func TestMirrorImageKeepsItsOutsideOut(t *testing.T) {
	c := parse(t, ".obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 1 2\nvt 3 4\nvt 5 6\nf 1/1 2/2 3/3\nl 1/1 2/2\n")
	moved, _ := roundTrip(t, mapped(t, c, -1, 0, 0, 0, 1, 0, 0, 0, 1), ".obj", "")
	require.Equal(t, "[10 10 10 9 10 10 10 11 10] [[2 1 0]] face texcoord=[5 6 3 4 1 2 1 2 3 4]", summarise(moved))
	require.Equal(t, [][]int{{0, 1, 2}}, c.Faces())
}
