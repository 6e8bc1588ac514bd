package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/pointcloud"
	"github.com/warpfit/warpfit/registration"
)

// readInitial returns the matrix of a saved warp, or that in a file of numbers.
func readInitial(path string) (*mat.Dense, error) {
	if !strings.EqualFold(filepath.Ext(path), ".json") { // it may be a pipe, which can be read only once
		return pointcloud.ReadMatrix(path)
	}
	transform, err := registration.Load(path)
	if err != nil {
		if rows, plainErr := pointcloud.ReadMatrix(path); plainErr == nil {
			return rows, nil
		}
		return nil, err
	}
	if matrix := transform.Matrix(); matrix != nil {
		return matrix, nil
	}
	return nil, fmt.Errorf("%s is a non-rigid warp, and --init needs a matrix: move the source with warpfit apply first", path)
}

// readLandmarks returns pairs of places, from a file that gives their coordinates or their rows in the two sets.
func readLandmarks(path string, source, target pointFile) (from, to mat.Matrix, err error) {
	pairs, err := pointcloud.ReadMatrix(path)
	if err != nil {
		return nil, nil, err
	}
	n, columns := pairs.Dims()
	d := source.dims()
	if columns == 2*d {
		return pairs.Slice(0, n, 0, d), pairs.Slice(0, n, d, 2*d), nil
	}
	if columns != 2 {
		return nil, nil, fmt.Errorf("%s has %d columns, but a landmark pair is 2 row numbers or %d coordinates", path, columns, 2*d)
	}
	places := []*mat.Dense{mat.NewDense(n, d, nil), mat.NewDense(n, d, nil)}
	for i := range n {
		for side, f := range []pointFile{source, target} {
			row := pairs.At(i, side)
			if row != float64(int(row)) || row < 0 || int(row) >= f.total() {
				return nil, nil, fmt.Errorf("%s: pair %d names row %v of %s, whose rows run from 0 to %d", path, i+1, row, f.path, f.total()-1)
			}
			places[side].SetRow(i, f.Points.RawRowView(int(row)))
		}
	}
	return places[0], places[1], nil
}
