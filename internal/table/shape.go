package table

import (
	"math"
	"slices"
	"strings"
)

// shape counts the kinds of cell in a row. Missing ones are neither.
type shape struct{ numbers, texts int }

func (t *Table) shape(cells []string) (s shape) {
	for _, cell := range cells {
		if v, ok := t.Number(cell); !ok && !isDecorated(cell) {
			s.texts++
		} else if !math.IsNaN(v) {
			s.numbers++
		}
	}
	return s
}

// isDecorated reports whether a cell is a fraction with signs around it, such as (1.5), 1.5- or <0.5. That is bad data, and not a name.
func isDecorated(cell string) bool {
	v, _ := parseWithMark(strings.Trim(strings.Replace(cell, ",", ".", 1), "()<>~*-"), '.')
	return math.Abs(v-math.Trunc(v)) > 0
}

// inNumericColumns returns those of a row's cells that stand above numbers.
func (t *Table) inNumericColumns(cells []string) (chosen []string) {
	for j, cell := range cells[:min(len(cells), t.Columns())] {
		if t.Numeric[j] {
			chosen = append(chosen, cell)
		}
	}
	return chosen
}

func (t *Table) fits(cells []string) bool {
	return len(cells) >= t.Columns() && usedCells(cells) <= t.Columns()
}

func isNotWhole(r record) bool {
	return slices.ContainsFunc(r.cells, func(s string) bool { return s != "" && !isDigits(strings.TrimPrefix(s, "-")) })
}

// risingNumbers counts the numbers among cells if each is above the one before, and returns zero otherwise.
func (t *Table) risingNumbers(cells []string) (count int) {
	previous := math.Inf(-1)
	for _, cell := range cells {
		if v, ok := t.Number(cell); ok && !math.IsNaN(v) {
			if v <= previous {
				return 0
			}
			previous, count = v, count+1
		}
	}
	return count
}
