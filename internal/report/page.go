// Package report draws results for people: a self-contained HTML page for a registration or a training run,
// and the demo's picture. A page has no scripts and loads nothing, and its size does not grow with the data.
package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
)

// Fact is one line of a page's summary.
type Fact struct{ Name, Value string }

// page is what the template shows. All its text is escaped there, so users' names stay text.
type page struct {
	Title    string
	Verdict  string
	Mood     string // "good", "doubtful" or "bad"
	Warnings []string
	Facts    []Fact
	Sections []section
}

type section struct {
	Heading string
	Text    string
	Legend  []swatch
	Figures []figure
	Ramp    *ramp
	Table   *table
}

type swatch struct {
	Name   string
	Colour template.CSS
}

// ramp labels the two ends of the colour scale.
type ramp struct {
	Low, High string
	Gradient  template.CSS
}

type figure struct {
	Caption string
	Source  template.URL
}

// table has optional labels for its columns, and one for each row if it has those.
type table struct {
	Corner  string
	Columns []string
	Rows    []row
}

type row struct {
	Label string
	Cells []cell
}

type cell struct {
	Text  string
	Shade template.CSS
}

//go:embed page.html
var layout string

// writeWith writes the page with the sections that the given functions make.
func (p page) writeWith(w io.Writer, makers ...func() (section, error)) error {
	for _, makeSection := range makers {
		s, err := makeSection()
		if err != nil {
			return err
		}
		p.Sections = append(p.Sections, s)
	}
	t, err := template.New("page").Parse(layout)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// embedded returns a figure whose image, of the given media type, lies in the page itself.
func embedded(caption, mediaType string, encode func(io.Writer) error) (figure, error) {
	var image bytes.Buffer
	err := encode(&image)
	return figure{caption, template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Bytes()))}, err
}
