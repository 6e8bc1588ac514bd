package pointcloud

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/numeric"
)

// waveNames are the parts of the direction of a LAS point's waveform.
var waveNames = []string{"x_t", "y_t", "z_t"}

// NeedsJacobians reports whether c has normals, vectors or a viewpoint, which Move cannot turn without them.
func (c *Cloud) NeedsJacobians() bool {
	turns := func(fields []Field) bool {
		return c.normalNames(fields) != nil || find(fields, waveNames...) != nil ||
			slices.ContainsFunc(fields, func(f Field) bool { return f.isVectors() || f.isNormals() })
	}
	return c.dimensions() <= 3 && (turns(c.fields) || turns(c.mesh.fields) || c.source.pcd.viewpoint != nil)
}

// normalNames returns the names of the parts of the normals among fields, or nil.
func (c *Cloud) normalNames(fields []Field) []string {
	switch {
	case find(fields, normalNames...) != nil:
		return normalNames
	case c.dimensions() == 2 && find(fields, normalNames[:2]...) != nil:
		return normalNames[:2]
	}
	return nil
}

func (f *Field) isVectors() bool { return f.role == "VECTORS" && f.text == nil }

// isNormals reports whether f holds whole normals: those of a face's corners, or a second set in a VTK file.
func (f *Field) isNormals() bool {
	return f.Name == cornerNormals && f.starts != nil || f.role == "NORMALS" && f.text == nil
}

// Move returns a copy of c whose points are the rows of moved, which it keeps. Its Notes say what could not move with them.
//
// jacobians holds the derivative J of the mapping at each point of c, as a row of d² values with ∂yᵢ/∂xⱼ in column i·d + j,
// or one such row for all the points. It may be nil unless c needs it. A normal n becomes J⁻ᵀn, scaled to its old length, and a
// vector v becomes Jv; both stay as they are where J is not finite. If J mirrors the points, polygons list their corners backwards.
func (c *Cloud) Move(moved, jacobians *mat.Dense) (*Cloud, error) {
	result := *c
	result.Points, result.Notes, result.source.moved = moved, c.immovables(), true
	if result.len() != c.len() || c.len() == 0 || result.dimensions() != c.dimensions() {
		return nil, fmt.Errorf("pointcloud: cannot move %d points to %d rows: give one row for each, in the same dimension", c.len(), result.len())
	}
	d := c.dimensions()
	if jacobians == nil && c.NeedsJacobians() {
		return nil, errors.New("pointcloud: the cloud has normals, vectors or a viewpoint: give Move the Jacobians that turn them")
	}
	if jacobians == nil || d > 3 {
		return &result, nil
	}
	if rows, cols := jacobians.Dims(); rows != 1 && rows != c.len() || cols != d*d {
		return nil, fmt.Errorf("pointcloud: the Jacobians are %d × %d, but the points need %d × %d or 1 × %[4]d", rows, cols, c.len(), d*d)
	}
	m := mapping{c, &result, jacobians}
	result.fields = m.turnFields(c.fields, func(i, _ int) int { return i })
	result.mesh.fields = m.turnFields(c.mesh.fields, c.mesh.corner)
	if c.source.pcd.viewpoint != nil {
		result.source.pcd.viewpoint = m.pose(c.source.pcd.viewpoint)
	}
	if c.mesh.cells.Len() > 0 && m.mirrors() {
		result.mesh = result.mesh.mirrored()
	}
	return &result, nil
}

// immovables says what depends on the frame of the points, or may, and cannot be moved.
func (c *Cloud) immovables() (notes []string) {
	if c.source.las != nil && c.source.las.hasCoordinateSystem() {
		notes = append(notes, "a LAS output still names the source's coordinate system: assign the target's, if that differs")
	}
	if slices.ContainsFunc(c.source.ply, func(e plyElement) bool { return e.name == "camera" && e.count > 0 }) {
		notes = append(notes, "the PLY element camera was not moved with the points")
	}
	for _, f := range slices.Concat(c.fields, c.mesh.fields) {
		if (f.width == 3 || f.width == 6 || f.width == 9) && f.values.Type.Kind() == 'f' && !f.isVectors() && !f.isNormals() {
			notes = append(notes, fmt.Sprintf("the field %s may hold vectors or tensors, and was not turned with the points", f.Name))
		}
	}
	return notes
}

// corner returns the point at corner k of cell i, or the first point if there is no such corner.
func (m *mesh) corner(i, k int) int {
	if i >= m.cells.Len() || k >= m.cells.row(i).Len() {
		return 0
	}
	return int(m.cells.row(i).At(k))
}

// turnFields returns a copy of fields with the normals and vectors turned. Triple k of row i stands at the given point.
func (m *mapping) turnFields(fields []Field, point func(i, k int) int) []Field {
	fields = slices.Clone(fields)
	normal := func(n [3]float64, i, k int) [3]float64 { return m.at(point(i, k)).normal(n) }
	vector := func(v [3]float64, i, k int) [3]float64 { return m.at(point(i, k)).vector(v) }
	turnParts(fields, m.from.normalNames(fields), normal)
	turnParts(fields, waveNames, vector)
	for k := range fields {
		if f := &fields[k]; f.isNormals() {
			f.turnTriples(normal)
		} else if f.isVectors() {
			f.turnTriples(vector)
		}
	}
	return fields
}

// turnParts replaces the named fields, which are the parts of one direction, if they are all there.
func turnParts(fields []Field, names []string, turn func(v [3]float64, i, k int) [3]float64) {
	old := find(fields, names...)
	if old == nil {
		return
	}
	turned := make([]numeric.Array, len(old))
	for j, f := range old {
		turned[j] = numeric.Make(floatType(f.values.Type), f.Len())
		fields[slices.IndexFunc(fields, func(g Field) bool { return g.Name == f.Name })].values = turned[j]
	}
	for i := range old[0].Len() {
		var v [3]float64
		for j := range old {
			v[j] = old[j].values.At(i)
		}
		v = turn(v, i, 0)
		for j := range turned {
			turned[j].Set(i, v[j])
		}
	}
}

// turnTriples gives f new values, in which each three in a row are turned.
func (f *Field) turnTriples(turn func(v [3]float64, i, k int) [3]float64) {
	f.values = numeric.Generate(floatType(f.values.Type), f.values.Len(), f.values.At)
	for i := range f.Len() {
		row := f.row(i)
		for k := range row.Len() / 3 {
			for j, v := range turn([3]float64{row.At(3 * k), row.At(3*k + 1), row.At(3*k + 2)}, i, k) {
				row.Set(3*k+j, v)
			}
		}
	}
}

func floatType(t numeric.Type) numeric.Type { return max(t, numeric.Float32) }
