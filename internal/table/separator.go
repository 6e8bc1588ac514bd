package table

import (
	"math"
	"strings"
)

const (
	sampleRows  = 200
	sampleCells = 1 << 16
)

// record is a row near the top of the file.
type record struct {
	cells      []string
	start, end cursor
	err        error
}

// chooseSeparator tries each separator on the top of the file, and returns the rows that the best one gives.
func (t *Table) chooseSeparator() (sample []record) {
	best := math.Inf(-1)
	for _, separator := range []byte{',', '\t', ';', '|', blanks} {
		rows := t.sample(separator, isComment)
		if len(rows) < 2 { // perhaps every row starts with a name such as #12
			marked := t.sample(separator, func(line string) bool { return isComment(line) && !couldBeCell(line) })
			if len(marked) > 2 && t.shape(marked[len(marked)-1].cells).texts > 0 && isComment(marked[len(marked)-1].start.text) {
				rows = marked
			}
		}
		if len(rows) == 0 {
			if separator == ',' || separator == ';' { // nothing but comments and bare separators
				return nil
			}
			continue
		}
		if score := t.score(lowerHalf(rows), separator); score > best {
			best, sample, t.separator = score, rows, separator
		}
	}
	return sample
}

func (t *Table) sample(separator byte, skip func(line string) bool) (rows []record) {
	cells := 0
	for c := t.body; c.text != "" && len(rows) < sampleRows && (cells < sampleCells || len(rows) < 8); {
		if c.text[0] == '\n' || skip(c.text) {
			c.skipLine()
			continue
		}
		r := record{start: c}
		r.cells, r.err = c.split(nil, separator)
		if r.end = c; r.err != nil || usedCells(r.cells) > 0 {
			rows, cells = append(rows, r), cells+len(r.cells)
		}
		if r.err != nil {
			break
		}
	}
	return rows
}

// lowerHalf returns the rows that are clear of any title and header.
func lowerHalf(rows []record) []record { return rows[len(rows)/2:] }

// usualWidth returns the commonest number of cells, and the rows that have it.
func usualWidth(rows []record) (width int, usual []record) {
	byWidth := map[int][]record{}
	for _, r := range rows {
		n := len(r.cells)
		byWidth[n] = append(byWidth[n], r)
		if len(byWidth[n]) > len(usual) || len(byWidth[n]) == len(usual) && n > width {
			width, usual = n, byWidth[n]
		}
	}
	return width, usual
}

// score is high if a separator gives rows of one width, whose cells are numbers and hold no other separator.
func (t *Table) score(rows []record, separator byte) float64 {
	width, usual := usualWidth(rows)
	var cells, numbers, unsplit float64
	for _, r := range usual {
		for _, cell := range r.cells {
			if cell == "" {
				continue
			}
			cells++
			if _, ok := t.Number(cell); ok {
				numbers++
			} else if strings.ContainsAny(cell, ",;\t|") {
				unsplit++
			}
		}
	}
	if cells == 0 {
		return 0
	}
	score := 3 + (numbers-2*unsplit)/cells
	switch {
	case width == 1:
		score -= 0.1
	case separator == blanks && width == 2 && 2*numbers <= cells: // labels such as "class 1"
		score--
	}
	// Ragged rows weigh little, so that one bad row in a short file is reported and does not change how the others are read.
	return score + 0.5*float64(len(usual))/float64(len(rows))
}
