package pointcloud

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/numeric"
	"github.com/warpfit/warpfit/internal/table"
)

func decodeText(data []byte, r request) (*Cloud, error) {
	t, err := table.Parse(data)
	if err != nil {
		return nil, err
	}
	g, isText, err := readGrid(t)
	if err != nil {
		return nil, err
	}
	axes, names, notes, err := g.chooseAxes(r)
	if err != nil {
		return nil, err
	}
	if slices.Contains(isText, true) {
		if err := g.readText(t, isText, axes); err != nil {
			return nil, err
		}
	}
	c := g.cloud(axes, names)
	c.Notes = slices.Concat(t.Notes, notes)
	return c, nil
}

// readGrid reads the numbers of a table, and reports which columns have a cell that a number would not give back.
func readGrid(t *table.Table) (g *grid, isText []bool, err error) {
	values := make([]float64, 0, t.MaxRows()*t.Columns())
	isText = make([]bool, t.Columns())
	numbers := make([]int, t.Columns())
	err = t.Scan(func(cells []string) error {
		for j, cell := range cells {
			v, ok := t.Number(cell)
			if !ok {
				v, isText[j] = math.NaN(), true
			} else if numbers[j]++; len(cell) > 1 && cell[0] == '0' && cell[1] > '.' || math.Abs(v) >= 1<<53 { // 007, or a long serial number
				isText[j] = true
			}
			values = append(values, v)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	rows := len(values) / t.Columns()
	g = &grid{header: t.Names, values: mat.NewDense(rows, t.Columns(), values)}
	for j, count := range numbers {
		for i := 0; i < rows && 2*count >= rows; i++ {
			if !math.IsNaN(g.values.At(i, j)) {
				g.numeric = append(g.numeric, j)
				break
			}
		}
	}
	return g, isText, nil
}

// readText keeps the cells of the columns of text, and checks that the coordinates hold none.
func (g *grid) readText(t *table.Table, isText []bool, axes []int) error {
	g.text = make([][]string, len(isText))
	isAxis := make([]bool, len(isText))
	for _, j := range axes {
		isAxis[j] = true
	}
	return t.Scan(func(cells []string) error {
		for j, cell := range cells {
			if !isText[j] {
				continue
			}
			if !isAxis[j] {
				g.text[j] = append(g.text[j], cell)
			} else if _, ok := t.Number(cell); !ok {
				return table.NotNumber(t.Names, j, cell)
			}
		}
		return nil
	})
}

func encodeText(c *Cloud, r request) (func(io.Writer), error) {
	c.mesh.drop(r.lost)
	separator := cmp.Or(map[string]byte{".csv": ',', ".tsv": '\t'}[r.extension], ' ')
	var fields []Field
	named := false
	if r.extension == ".pts" || r.extension == ".xyzn" || r.extension == ".xyzrgb" {
		fields = fixedColumns(c.fields, r)
	} else {
		fields = flatten(r.lost.keep("field", c.fields, func(f *Field) bool { return f.starts == nil }))
		named = len(fields) > 0 || c.dimensions() > 3 || c.source.text.header != nil || separator != ' ' && !r.native
	}
	return func(w io.Writer) {
		columns := c.textColumns(fields, r)
		if r.extension == ".pts" {
			fmt.Fprintln(w, c.len())
		} else if named {
			fmt.Fprint(w, textHeader(columns, separator))
		}
		writeRows(w, c.len(), func(line []byte, i int) []byte {
			for k := range columns {
				if f := &columns[k]; f.text != nil {
					line = table.AppendCell(line, f.text[i], separator)
				} else {
					line = f.values.AppendText(line, i)
				}
				line = append(line, separator)
			}
			line[len(line)-1] = '\n'
			return line
		})
	}, nil
}

// fixedColumns returns the fields of the kinds of text file that have no header, and so have their columns by convention.
func fixedColumns(fields []Field, r request) (columns []Field) {
	switch r.extension {
	case ".xyzn":
		columns, fields = take(fields, normalNames...)
	case ".xyzrgb":
		columns, fields = takeScaledColours(fields, numeric.Float32, 1)
	default:
		var colours, normals []Field
		columns, fields = take(fields, "intensity")
		if colours, fields = takeColours(fields, false, r.lost); columns == nil && colours != nil {
			columns = []Field{{values: numeric.Make(numeric.Uint8, colours[0].Len())}}
		}
		if colours != nil {
			normals, fields = take(fields, normalNames...)
		}
		columns = slices.Concat(columns, colours, normals)
	}
	r.lost.addFields("field", fields)
	return columns
}

// textColumns returns the coordinates and the fields, in the order and with the names that a text file gave them.
func (c *Cloud) textColumns(fields []Field, r request) []Field {
	all := c.coordinates()
	axes := all.components()
	layout := c.source.text
	if slices.Contains(spatialText, r.extension) {
		if layout = (textLayout{}); len(fields) > 0 || r.extension != ".xyz" {
			axes = c.axes(numeric.Float64)
		}
	}
	for j := range axes {
		switch {
		case layout.header != nil && len(layout.axes) == len(axes):
			axes[j].Name = layout.header[layout.axes[j]]
		case len(axes) <= 3:
			axes[j].Name = axisNames[j]
		default:
			axes[j].Name = fmt.Sprint("x", j+1)
		}
	}
	fields = slices.Clone(fields)
	if len(layout.axes) != len(axes) || slices.Max(layout.axes) >= len(axes)+len(fields) {
		return append(axes, fields...)
	}
	columns := make([]Field, len(axes)+len(fields))
	for k, j := range layout.axes {
		columns[j] = axes[k]
	}
	for j := range columns {
		if columns[j].Len() == 0 {
			columns[j], fields = fields[0], fields[1:]
			columns[j].Name = cmp.Or(columns[j].label, columns[j].Name)
		}
	}
	return columns
}

// textHeader names the columns. Between spaces it is a comment, which programs that expect only numbers pass over.
func textHeader(columns []Field, separator byte) string {
	var line []byte
	if separator == ' ' {
		line = append(line, "# "...)
	}
	for _, f := range columns {
		line = append(table.AppendCell(line, f.Name, separator), separator)
	}
	return string(line[:len(line)-1]) + "\n"
}
