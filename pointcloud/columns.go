package pointcloud

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/table"
)

// spatialText lists the kinds of text file whose first three numbers are the coordinates, whatever follows them.
var spatialText = []string{".xyz", ".pts", ".asc", ".xyzn", ".xyzrgb"}

// grid is a text or NPY file's cells, before it is known which columns are coordinates.
type grid struct {
	header  []string   // nil if there is none
	values  *mat.Dense // NaN in place of text
	text    [][]string // for each column, its cells if it must be kept as text
	numeric []int      // the columns that hold mostly numbers
}

// textLayout is how the columns of a text or NPY file stood.
type textLayout struct {
	axes   []int // the column of each coordinate
	header []string
}

var (
	unitsPattern = regexp.MustCompile(`\s*[(\[].*$|[\s_/-]+(in[\s_])?([kcmµun]?m|ft|px|in|deg|met(er|re)s?)$`)
	axisPattern  = regexp.MustCompile(`^(?:pos|position|coord|coordinate|point|pt|centroid|cent(?:er|re)|location|loc|vertex)?s?` +
		`([xyz])(?:pos|position|coord|coordinate|axis|value)?$|^points([012])$`)
	indexPattern = regexp.MustCompile(`^(|unnamed0|(point|pt|vertex|row|landmark)?(id|index|idx|no|nr|num|number)|point|pt|row|landmark)$`)

	// axisWords are other names for x, y and z, in falling order of preference.
	axisWords = [][]string{
		{"easting", "east", "longitude", "lon", "long", "lng"},
		{"northing", "north", "latitude", "lat"},
		{"elevation", "elev", "height", "altitude", "alt", "h", "depth", "level", "rl", "up"},
	}
)

// plainName reduces "X (mm)" and the like to "x".
func plainName(name string) string {
	return cmp.Or(squash(unitsPattern.ReplaceAllString(strings.ToLower(name), "")), squash(name))
}

// namedAxes returns the columns that a header names as x, y and perhaps z, or nil.
func namedAxes(header []string) (axes []int, err error) {
	names := make([]string, len(header))
	for j, name := range header {
		names[j] = plainName(name)
		if m := axisPattern.FindStringSubmatch(names[j]); m != nil && m[1] != names[j] {
			names[j] = "the " + cmp.Or(m[1], axisNames[strings.Index("012", m[2])])
		}
	}
	for axis, letter := range axisNames {
		words := append([]string{letter, "the " + letter}, axisWords[axis]...)
		at := slices.IndexFunc(words, func(word string) bool { return slices.Contains(names, word) })
		if at < 0 {
			continue
		}
		j := slices.Index(names, words[at])
		if other := slices.Index(names[j+1:], words[at]); other >= 0 {
			return nil, fmt.Errorf("columns %d and %d are both named as %s: rename one", j+1, j+other+2, letter)
		}
		axes = append(axes, j)
	}
	if len(axes) < 2 {
		return nil, nil
	}
	return axes, nil
}

// chooseAxes returns the columns that are coordinates, the names of all columns, and what the user should know of the choice.
func (g *grid) chooseAxes(r request) (axes []int, names, notes []string, err error) {
	_, width := g.values.Dims()
	names = append(slices.Clone(g.header), make([]string, width-len(g.header))...)
	if axes, err = namedAxes(g.header); err != nil || axes != nil {
		axes, notes = g.completeAxes(axes, r.dimensions)
		return axes, names, notes, err
	}
	axes = slices.Clone(g.numeric)
	spare := len(axes) > cmp.Or(r.dimensions, 3) || g.header != nil && len(axes) > max(r.dimensions, 1)
	if spare && r.extension != ".npy" && g.isIndex(axes[0]) {
		names[axes[0]] = cmp.Or(names[axes[0]], "id")
		notes = append(notes, table.Label(g.header, axes[0])+" numbers the points, and is not a coordinate")
		axes = axes[1:]
	}
	if len(axes) == 0 {
		return nil, nil, nil, errNoPoints
	}
	d := min(cmp.Or(r.dimensions, 3), len(axes))
	if r.dimensions == 0 && len(axes) < 3 && len(g.numeric) < width {
		notes = append(notes, fmt.Sprintf("only %d of %d columns hold numbers, so the points are %d-D", len(g.numeric), width, d))
	}
	if r.dimensions == 0 && len(axes) > 3 {
		if g.nameExtras(axes[:3], axes[3:], names, r.extension) || slices.Contains(spatialText, r.extension) {
			notes = append(notes, fmt.Sprintf("the first 3 of %d columns of numbers were taken as the coordinates", len(axes)))
		} else {
			d = len(axes)
			notes = append(notes, fmt.Sprintf("all %d columns of numbers were taken as coordinates: if only some are, name them x, y and z", d))
		}
	}
	return axes[:d], names, notes, nil
}

// completeAxes gives the named axes the dimension that was asked for, if any, and notes a choice that the user may not have meant.
func (g *grid) completeAxes(axes []int, dimensions int) (_ []int, notes []string) {
	others := slices.DeleteFunc(slices.Clone(g.numeric), func(j int) bool { return slices.Contains(axes, j) || g.isIndex(j) })
	if dimensions > 0 {
		return append(axes, others...)[:min(dimensions, len(axes)+len(others))], nil
	}
	var names []string
	for _, j := range axes {
		names = append(names, g.header[j])
	}
	if chosen := strings.Join(names, ", "); squash(chosen) != "xyz" && (len(others) > 0 || !slices.IsSorted(axes)) {
		notes = []string{"the coordinates were taken from the columns " + chosen + ": to choose others, name them x, y and z"}
	}
	return axes, notes
}

// isIndex reports whether column j numbers the rows: by its name or, without a header, by whole numbers that rise beside fractions.
func (g *grid) isIndex(j int) bool {
	if g.header != nil {
		return indexPattern.MatchString(plainName(g.header[j])) && !g.hasFractions(j)
	}
	rows, _ := g.values.Dims()
	consecutive := true
	for i := 1; i < rows; i++ {
		step := g.values.At(i, j) - g.values.At(i-1, j)
		if consecutive = consecutive && step == 1; !(step > 0) {
			return false
		}
	}
	return rows > 2 && g.isWhole(j, 0, math.Inf(1)) && (consecutive || slices.ContainsFunc(g.numeric, g.hasFractions))
}

func (g *grid) hasFractions(j int) bool { return !g.isWhole(j, math.Inf(-1), math.Inf(1)) }

func (g *grid) isWhole(j int, low, high float64) bool {
	rows, _ := g.values.Dims()
	for i := range rows {
		if v := g.values.At(i, j); v != math.Trunc(v) || v < low || v > high {
			return false
		}
	}
	return true
}

// areNormals reports whether three columns hold unit vectors, apart from some that are zero or missing.
func (g *grid) areNormals(columns []int) (some bool) {
	rows, _ := g.values.Dims()
	for i := range rows {
		length := distance([3]float64{g.values.At(i, columns[0]), g.values.At(i, columns[1]), g.values.At(i, columns[2])}, [3]float64{})
		if length > 0 && math.Abs(length-1) > 0.02 {
			return false
		}
		some = some || length > 0
	}
	return some
}

// nameExtras names the columns after x, y and z that hold normals, colours or an intensity, and reports whether that explains them all.
func (g *grid) nameExtras(axes, extras []int, names []string, extension string) bool {
	if g.header != nil {
		return false
	}
	spatial := slices.Contains(spatialText, extension)
	// Whole numbers are a sign of something other than coordinates only where the coordinates have fractions.
	telling := spatial || slices.ContainsFunc(axes, g.hasFractions)
	isByte := func(j int) bool { return g.isWhole(j, 0, math.MaxUint8) }
	for len(extras) > 0 {
		var found []string
		switch {
		case len(extras) >= 3 && extension != ".xyzrgb" && (extension == ".xyzn" || g.areNormals(extras)):
			found = normalNames
		case len(extras)%3 == 1 && (spatial || telling && !g.hasFractions(extras[0])):
			found = []string{"intensity"}
		case len(extras) >= 3 && (extension == ".xyzrgb" || telling && isByte(extras[0]) && isByte(extras[1]) && isByte(extras[2])):
			found = colourNames[:3]
		}
		if found == nil || slices.Contains(names, found[0]) {
			return false
		}
		for k, name := range found {
			names[extras[k]] = name
		}
		extras = extras[len(found):]
	}
	return true
}

// cloud makes points of the given columns and fields of the others.
func (g *grid) cloud(axes []int, names []string) *Cloud {
	rows, width := g.values.Dims()
	c := &Cloud{Points: g.values, source: source{text: textLayout{axes, g.header}}}
	if len(axes) == width && slices.IsSorted(axes) {
		return c
	}
	c.Points = mat.NewDense(rows, len(axes), nil)
	isAxis := make([]bool, width)
	for k, j := range axes {
		isAxis[j] = true
		for i := range rows {
			c.Points.Set(i, k, g.values.At(i, j))
		}
	}
	column := make([]float64, rows)
	for j, name := range names {
		switch name = strings.Clone(cmp.Or(name, fmt.Sprintf("column_%d", j+1))); {
		case isAxis[j]:
		case g.text != nil && g.text[j] != nil:
			c.fields = append(c.fields, Field{Name: name, text: g.text[j]})
		default:
			c.fields = append(c.fields, numberField(name, mat.Col(column, j, g.values)))
		}
	}
	c.fields = withStandardNames(c.fields)
	return c
}
