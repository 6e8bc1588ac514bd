package dataset

import (
	"io"
	"iter"

	"github.com/warpfit/warpfit/internal/table"
)

// WriteCSV writes a header and rows as CSV. A cell that a spreadsheet would run as a formula, such as =1+1, gets an apostrophe
// before it, so that it stays text. Numbers, negative ones too, are written as they are.
func WriteCSV(w io.Writer, header []string, rows iter.Seq[[]string]) error {
	text := appendRow(nil, header)
	for cells := range rows {
		if text = appendRow(text, cells); len(text) > 1<<16 {
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
	}
	_, err := w.Write(text)
	return err
}

func appendRow(text []byte, cells []string) []byte {
	for j, cell := range cells {
		if j > 0 {
			text = append(text, ',')
		}
		text = table.AppendCell(text, cell, ',')
	}
	return append(text, '\n')
}
