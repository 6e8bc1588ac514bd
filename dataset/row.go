package dataset

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warpfit/warpfit/internal/numeric"
	"github.com/warpfit/warpfit/internal/table"
)

// gaps counts the blank lines and comments below the top of a table, and has the first one's number.
type gaps struct{ count, first int }

// row is one sample, as either text or numbers.
type row struct {
	gaps    gaps // above this row
	table   *table.Table
	cells   []string
	numbers []float64
}

// number returns the value in column j, which is NaN if it is missing, and false if it is text.
func (r *row) number(j int) (float64, bool) {
	if r.numbers != nil {
		return r.numbers[j], true
	}
	return r.table.Number(r.cells[j])
}

func (r *row) isPercentage(j int) bool { return r.numbers == nil && strings.HasSuffix(r.cells[j], "%") }

func (r *row) text(j int) string {
	if r.numbers != nil {
		return string(numeric.AppendFloat(nil, r.numbers[j], 64))
	}
	return r.cells[j]
}

// scan calls visit for each row until it returns an error, and adds the file and the place to that.
func (d *Data) scan(visit func(r *row) error) error {
	if d.table != nil {
		r := &row{table: d.table}
		return d.blame(d.table.ScanGaps(func(cells []string) error {
			r.cells = cells
			return visit(r)
		}, func(line int) {
			if r.cells != nil || d.names() != nil {
				r.gaps = gaps{r.gaps.count + 1, cmp.Or(r.gaps.first, line)}
			}
		}))
	}
	r, width := &row{table: new(table.Table)}, d.width()
	if d.array.Text == nil {
		r.numbers = make([]float64, width)
	}
	for i := range d.array.Shape[0] {
		if r.numbers != nil {
			numeric.Decode(r.numbers, 1, d.array.Values.Slice(i*width, (i+1)*width))
		} else {
			r.cells = d.array.Text[i*width:][:width]
		}
		if err := visit(r); err != nil {
			return d.blame(fmt.Errorf("row %d: %w", i+1, err))
		}
	}
	return nil
}
