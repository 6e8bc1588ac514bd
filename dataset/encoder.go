package dataset

import (
	"fmt"
	"math"

	"github.com/warpfit/warpfit/internal/input"
	"github.com/warpfit/warpfit/internal/table"
)

// encoder turns the cells of one column into features.
type encoder struct {
	*Column
	from, to   int     // the column of the data, and the first of the features
	categories *lookup // nil for numbers
	missing    int
	unseen     tally
}

func (s *Schema) newEncoder(c *Column, d *Data, h header) (e encoder, err error) {
	if e.Column = c; c.Categories != nil {
		e.categories, e.unseen = newLookup(c.Categories), tally{}
	}
	e.from, err = s.locate(c, d, h)
	return e, err
}

func (e *encoder) encode(features []float32, d *Data, r *row) error {
	if e.categories == nil {
		v, ok := r.number(e.from)
		switch {
		case !ok || math.Abs(v-e.Offset) > math.MaxFloat32:
			return errNotFeature(d, r, e.from)
		case math.IsNaN(v):
			v = e.Fill
			e.missing++
		case r.isPercentage(e.from) != e.Percent && v != 0 && d.table != nil: // 12% could stand beside either 12 or 0.12
			return fmt.Errorf("%s in %s and most of its numbers in training differ in having a %% sign: write them all alike",
				input.Quote(r.text(e.from)), table.Label(d.names(), e.from))
		}
		features[e.to] = float32(v - e.Offset)
		return nil
	}
	if name := r.category(e.from); name != "" {
		if k := e.categories.index(name); k >= 0 {
			features[e.to+k] = 1
		} else {
			e.unseen.add(name)
		}
	}
	return nil
}

func errNotFeature(d *Data, r *row, j int) error {
	if _, ok := r.number(j); !ok {
		return table.NotNumber(d.names(), j, r.text(j))
	}
	return fmt.Errorf("%s in %s is too large for float32: correct it, or leave the cell empty", input.Quote(r.text(j)), table.Label(d.names(), j))
}

func describeMissing(d *Data, encoders []encoder) (notes []string) {
	var gaps []string
	missing := 0
	for _, e := range encoders {
		label := table.Label(d.names(), e.from)
		if e.missing > 0 {
			gaps, missing = append(gaps, label), missing+e.missing
		}
		if len(e.unseen) > 0 {
			notes = append(notes, fmt.Sprintf("%d cells of %s are in none of its categories: %s", e.unseen.total(), label, list(e.unseen.commonest())))
		}
	}
	if missing > 0 {
		notes = append(notes, fmt.Sprintf("%d missing numbers were filled in with the training mean, in %s", missing, listColumns(gaps)))
	}
	return notes
}
