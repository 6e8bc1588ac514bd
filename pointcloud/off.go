package pointcloud

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/numeric"
)

// offKeyword says which of texture coordinates, colours, normals, a homogeneous coordinate and a stated dimension the vertices have.
var offKeyword = regexp.MustCompile(`^(ST)?(C)?(N)?(C)?(4)?(n)?(?i:OFF)`)

func decodeOFF(data []byte, _ request) (*Cloud, error) {
	s, err := newTextScanner(data)
	if err != nil {
		return nil, err
	}
	s.moreLines()
	has := append(offKeyword.FindStringSubmatch(s.text[s.at:min(s.at+16, len(s.text))]), make([]string, 7)...)
	s.at += len(has[0]) // the keyword may be absent, and ModelNet's files have no blank after it
	if s.accept("BINARY") {
		return nil, errors.New("binary OFF is not read: save the mesh as text OFF or as PLY")
	}
	count := func() int { s.moreLines(); return s.count(s.word()) }
	dimensions := 3
	if has[6] != "" {
		dimensions = count()
	}
	points, faces := count(), count()
	s.line() // the number of edges, which nothing uses
	if s.err == nil && points*dimensions == 0 {
		return nil, errNoPoints
	}
	if !s.holdsText(points, dimensions, "points") {
		return nil, s.err
	}
	c := &Cloud{Points: mat.NewDense(points, dimensions, nil)}
	if c.fields = s.offVertices(c.Points, has[5] != "", has[3] != "", has[1] != ""); s.holdsText(faces, 1, "faces") {
		s.offFaces(c, faces)
	}
	return c, s.end()
}

// offVertices reads lines of coordinates, a normal, a colour and texture coordinates, in that order.
func (s *scanner) offVertices(points *mat.Dense, homogeneous, normals, textures bool) []Field {
	n, d := points.Dims()
	first := d // of the numbers that are not coordinates
	if homogeneous {
		first++
	}
	var numbers, others []float64
	for i := 0; i < n && s.err == nil; i++ {
		width := len(numbers)
		if !s.moreLines() {
			s.fail("the file is truncated: it ends after %d of %d points", i, n)
		}
		if numbers = s.lineOfNumbers(numbers[:0]); len(numbers) < first || i > 0 && len(numbers) != width {
			s.fail("a point has %d numbers, not %d", len(numbers), max(width, first))
			return nil
		}
		for j, v := range numbers[:d] {
			if homogeneous {
				v /= numbers[d]
			}
			points.Set(i, j, v)
		}
		others = append(others, numbers[first:]...)
	}
	var before, after []string
	if normals {
		before = normalNames[:min(d, 3)]
	}
	if textures {
		after = []string{"s", "t"}
	}
	switch colours := len(numbers) - first - len(before) - len(after); {
	case s.err != nil || len(others) == 0:
	case colours == 1:
		return floatFields(others, slices.Concat(before, []string{"colour_index"}, after))
	case colours == 0 || colours == 3 || colours == 4:
		return floatFields(others, slices.Concat(before, colourNames[:colours], after))
	default:
		s.fail("the points have %d numbers, which does not match the keyword in the first line", len(numbers))
	}
	return nil
}

func (s *scanner) offFaces(c *Cloud, n int) {
	c.mesh.cells = newCells()
	var colours []float64
	width, uniform := 0, true
	for i := 0; i < n && s.err == nil; i++ {
		s.moreLines()
		s.appendText(&c.mesh.cells.values, s.listLength(s.number(), &c.mesh.cells))
		c.mesh.cells.endRow()
		var buffer [4]float64
		colour := s.lineOfNumbers(buffer[:0])
		uniform = uniform && (i == 0 || len(colour) == width)
		colours, width = append(colours, colour...), len(colour)
	}
	if uniform && (width == 3 || width == 4) {
		c.mesh.fields = floatFields(colours, colourNames[:width])
	} else if len(colours) > 0 {
		c.source.dropped = []string{"the faces' colours"}
	}
}

func encodeOFF(c *Cloud, r request) (func(io.Writer), error) {
	faces := c.mesh.surface(r.lost)
	faceColours, others := offColours(faces.fields, false, r.lost)
	r.lost.addFields("face field", others)
	var normals []Field
	fields, d := c.fields, c.dimensions()
	if d <= 3 {
		normals, fields = take(fields, normalNames...)
	}
	colours, fields := offColours(fields, true, r.lost)
	textures, fields := take(fields, "s", "t")
	r.lost.addFields("field", fields)
	return func(w io.Writer) {
		keyword := strings.Repeat("ST", len(textures)/2) + strings.Repeat("C", len(colours)/4) + strings.Repeat("N", len(normals)/3)
		axes := c.axes(numeric.Float64)
		if d > 3 {
			axes = []Field{c.coordinates()}
			fmt.Fprintf(w, "%snOFF\n%d\n", keyword, d)
		} else {
			fmt.Fprintf(w, "%sOFF\n", keyword)
		}
		fmt.Fprintf(w, "%d %d 0\n", c.len(), faces.cells.Len())
		writeText(w, "", slices.Concat(axes, normals, colours, textures), c.len())
		writeText(w, "", append([]Field{faces.cells}, faceColours...), faces.cells.Len())
	}, nil
}

// offColours moves the colours out of fields, either as bytes or as fractions, which OFF tells apart by the decimal point.
// With needAlpha, as for a vertex, there are always four.
func offColours(fields []Field, needAlpha bool, lost *losses) (colours, rest []Field) {
	opaque := "1.0"
	if colours, rest = takeChannels(fields, true); fullBrightness(colours) != 1 {
		colours, rest = takeColours(fields, true, lost)
		opaque = "255"
	} else {
		for k, channel := range colours {
			colours[k].text = make([]string, channel.Len())
			for i := range colours[k].text {
				if colours[k].text[i] = channel.Text(i); len(colours[k].text[i]) == 1 {
					colours[k].text[i] += ".0"
				}
			}
		}
	}
	if needAlpha && len(colours) == 3 {
		colours = append(colours, Field{text: slices.Repeat([]string{opaque}, colours[0].Len())})
	}
	return colours, rest
}
