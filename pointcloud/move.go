package pointcloud

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/spatial/r3"

	"github.com/warpfit/warpfit/internal/numeric"
)

// HasNormals reports whether c has normals, at its points or on its faces, which Move needs Jacobians to turn.
func (c *Cloud) HasNormals() bool {
	corners, _ := takeList(c.mesh.fields, cornerNormals)
	return c.dimensions() <= 3 && (c.normals(c.fields) != nil || c.normals(c.mesh.fields) != nil || corners.Len() > 0)
}

func (c *Cloud) normals(fields []Field) []Field {
	if normals := find(fields, normalNames...); normals != nil || c.dimensions() != 2 {
		return normals
	}
	return find(fields, normalNames[:2]...)
}

// Move returns a copy of c whose points are the rows of moved, which it keeps, and whose normals have turned with them.
//
// jacobians holds the derivative J of the mapping at each point of c, as a row of d² values with ∂yᵢ/∂xⱼ in column i·d + j,
// or one such row for all the points. It may be nil unless c has normals. A normal n becomes J⁻ᵀn, scaled to its old length,
// and stays as it is where J is not finite.
func (c *Cloud) Move(moved, jacobians *mat.Dense) (*Cloud, error) {
	result := *c
	result.Points = moved
	if result.len() != c.len() || c.len() == 0 || result.dimensions() != c.dimensions() {
		return nil, fmt.Errorf("pointcloud: cannot move %d points to %d rows: give one row for each, in the same dimension", c.len(), result.len())
	}
	if !c.HasNormals() {
		return &result, nil
	}
	if jacobians == nil {
		return nil, errors.New("pointcloud: the cloud has normals: give Move the Jacobians that turn them")
	}
	d := c.dimensions()
	if rows, cols := jacobians.Dims(); rows != 1 && rows != c.len() || cols != d*d {
		return nil, fmt.Errorf("pointcloud: the Jacobians are %d × %d, but the points need %d × %d or 1 × %[4]d", rows, cols, c.len(), d*d)
	}
	t := turner{c, jacobians}
	result.fields = t.turnFields(c.fields, func(i int) int { return i })
	result.mesh.fields = t.turnFields(c.mesh.fields, func(i int) int { return c.mesh.corner(i, 0) })
	for k, f := range result.mesh.fields {
		if f.Name == cornerNormals && f.starts != nil {
			result.mesh.fields[k] = t.turnCorners(f)
		}
	}
	return &result, nil
}

// corner returns the point at corner k of cell i, or the first point if there is no such corner.
func (m *mesh) corner(i, k int) int {
	if i >= m.cells.Len() || k >= m.cells.row(i).Len() {
		return 0
	}
	return int(m.cells.row(i).At(k))
}

// turner carries normals through a mapping.
type turner struct {
	cloud     *Cloud
	jacobians *mat.Dense
}

// turnFields returns a copy of fields with the normals turned. Row i of them stands at the given point.
func (t *turner) turnFields(fields []Field, point func(i int) int) []Field {
	old := t.cloud.normals(fields)
	if fields = slices.Clone(fields); old == nil {
		return fields
	}
	turned := make([]numeric.Array, len(old))
	for j, f := range old {
		turned[j] = numeric.Make(floatType(f.values.Type), f.Len())
		fields[slices.IndexFunc(fields, func(g Field) bool { return g.Name == f.Name })].values = turned[j]
	}
	for i := range old[0].Len() {
		var n [3]float64
		for j := range old {
			n[j] = old[j].values.At(i)
		}
		n = t.turn(n, point(i))
		for j := range turned {
			turned[j].Set(i, n[j])
		}
	}
	return fields
}

func (t *turner) turnCorners(normals Field) Field {
	normals.values = normals.values.Convert(floatType(normals.values.Type))
	normals.values.Data = slices.Clone(normals.values.Data)
	for i := range normals.Len() {
		row := normals.row(i)
		for k := range row.Len() / 3 {
			for j, v := range t.turn([3]float64{row.At(3 * k), row.At(3*k + 1), row.At(3*k + 2)}, t.cloud.mesh.corner(i, k)) {
				row.Set(3*k+j, v)
			}
		}
	}
	return normals
}

func floatType(t numeric.Type) numeric.Type {
	if t == numeric.Float64 {
		return t
	}
	return numeric.Float32
}

// turn returns J⁻ᵀn at a point, with the length of n. For J = [a b c], J⁻ᵀ = [b×c c×a a×b] / det J.
func (t *turner) turn(n [3]float64, point int) [3]float64 {
	d, jacobian := t.cloud.dimensions(), t.jacobians.RawRowView(min(point, t.jacobians.RawMatrix().Rows-1))
	columns := [3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}
	for i := range d {
		for j := range d {
			columns[j][i] = jacobian[i*d+j]
		}
	}
	a, b, c := vector(columns[0]), vector(columns[1]), vector(columns[2])
	m := r3.Add(r3.Add(r3.Scale(n[0], r3.Cross(b, c)), r3.Scale(n[1], r3.Cross(c, a))), r3.Scale(n[2], r3.Cross(a, b)))
	if size := r3.Norm2(m); !(size > 0 && size < math.Inf(1)) {
		return n
	}
	scale := r3.Norm(vector(n)) / r3.Norm(m)
	if r3.Dot(a, r3.Cross(b, c)) < 0 {
		scale = -scale
	}
	return [3]float64{scale * m.X, scale * m.Y, scale * m.Z}
}

func vector(p [3]float64) r3.Vec { return r3.Vec{X: p[0], Y: p[1], Z: p[2]} }
