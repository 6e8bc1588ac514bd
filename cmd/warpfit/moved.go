package main

import (
	"fmt"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/pointcloud"
	"github.com/warpfit/warpfit/registration"
)

// encodingFlags are the flags of the commands that write moved points.
type encodingFlags struct {
	Encoding pointcloud.Encoding `enum:",ascii,binary,big-endian,compressed" default:"" placeholder:"NAME" help:"For the output: ascii, binary, big-endian (PLY) or compressed (PCD)."`
}

// check refuses an output that a cloud cannot be written to, and warns of what its format would lose.
func (e encodingFlags) check(path string, f pointFile) (warnings, error) {
	if path == "" {
		return nil, nil
	}
	lost, err := pointcloud.Check(path, f.Cloud, pointcloud.WriteOptions{Encoding: e.Encoding})
	if err != nil || len(lost) == 0 {
		return nil, err
	}
	return warnings{fmt.Sprintf("the format of %s cannot hold %s", path, strings.Join(lost, ", "))}, nil
}

// write saves a cloud whose finite points a transform, or its inverse, has moved. The other rows stay as they were.
func (e encodingFlags) write(j *job, path string, f pointFile, moved *mat.Dense, t *registration.Transform, inverse bool) (err error) {
	if f.rows != nil {
		all := mat.DenseCopyOf(f.Points)
		for i, row := range f.rows {
			all.SetRow(row, moved.RawRowView(i))
		}
		moved = all
	}
	var jacobians *mat.Dense
	if f.HasNormals() {
		origins := f.Points
		if t.Matrix() != nil { // one Jacobian serves every point
			origins = mat.NewDense(1, f.dims(), nil)
		} else if inverse {
			origins = moved
		}
		if jacobians, err = t.Jacobians(j.ctx, j.device, origins); err != nil {
			return err
		}
		if inverse {
			invertEach(jacobians, f.dims())
		}
	}
	cloud, err := f.Move(moved, jacobians)
	if err != nil {
		return err
	}
	_, err = pointcloud.Write(path, cloud, pointcloud.WriteOptions{Encoding: e.Encoding})
	return err
}

// invertEach replaces each row, which holds a d × d matrix, by its inverse.
func invertEach(matrices *mat.Dense, d int) {
	inverse := mat.NewDense(d, d, nil)
	for i := range matrices.RawMatrix().Rows {
		// The points were inverted, so only the rows that are not finite have no inverse, and those stay.
		if values := matrices.RawRowView(i); inverse.Inverse(mat.NewDense(d, d, values)) == nil {
			copy(values, inverse.RawMatrix().Data)
		}
	}
}
