package main

import (
	"io"
	"strconv"

	"github.com/warpfit/warpfit/dataset"
	"github.com/warpfit/warpfit/registration"
)

// writeMatches writes a line for every row of the source file, with rows counted as the files have them.
func writeMatches(w io.Writer, source, target pointFile, r *registration.Result) error {
	return dataset.WriteCSV(w, []string{"source", "target", "probability", "distance"}, func(yield func([]string) bool) {
		i := 0
		for row := range source.total() {
			line := []string{strconv.Itoa(row), "-1", "0", ""}
			if i < source.count() && source.row(i) == row {
				if r.Matches[i] >= 0 {
					line[1] = strconv.Itoa(target.row(r.Matches[i]))
				}
				line[2], line[3] = formatSingle(r.Probabilities[i]), formatSingle(r.Distances[i])
				i++
			}
			if !yield(line) {
				return
			}
		}
	})
}

// formatSingle writes a number to the precision of a float32.
func formatSingle(v float64) string { return strconv.FormatFloat(v, 'g', 7, 64) }
