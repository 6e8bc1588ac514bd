package main

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/nn"
	"github.com/warpfit/warpfit/tensor"
)

// checkPredictions sets a trial's error to that of a classifier's log-probabilities for the first row of x, against float64 loops.
func checkPredictions[T tensor.Float](t *trial, model *nn.Model[T], x *mat.Dense) error {
	row := x.RawRowView(0)
	got, err := model.Predict(context.Background(), mat.NewDense(1, len(row), row))
	if err != nil {
		return err
	}
	want, err := plainForward(model, row)
	if err != nil {
		return err
	}
	var e relativeError
	for i, p := range got.RawRowView(0) {
		e.add(math.Log(p), want[i]-floats.LogSumExp(want))
	}
	if t.err, t.tolerance = e.value(), 1e-13; device.TypeOf[T]() == device.Float32 {
		t.tolerance = 3e-6
	}
	return nil
}

// plainForward computes the layers that the workloads have: dense, ReLU, 3 × 3 convolution and 2 × 2 pooling.
func plainForward[T tensor.Float](model *nn.Model[T], x []float64) ([]float64, error) {
	a, names := model.Architecture(), model.Parameters()
	in := a.Input
	for _, layer := range a.Layers {
		out, parameters, err := layer.Plan(in)
		var values [2][]T
		for i := 0; i < len(parameters) && err == nil; i, names = i+1, names[1:] {
			values[i], _, err = model.Parameter(names[0])
		}
		if err != nil {
			return nil, err
		}
		y := make([]float64, out.Len())
		for i := range y {
			y[i] = plainOutput(layer, i, x, in, values[0], values[1])
		}
		x, in = y, out
	}
	return x, nil
}

func plainOutput[T tensor.Float](layer nn.Layer, i int, x []float64, in nn.Shape, w, b []T) (y float64) {
	switch layer.(type) {
	case nn.Dense:
		for j, v := range x {
			y += float64(w[i*len(x)+j]) * v
		}
		return y + float64(b[i])
	case nn.Conv:
		side := in[1]
		unit := i / (side * side)
		for k := range 9 * in[0] {
			if row, column := i/side%side+k/3%3-1, i%side+k%3-1; min(row, column) >= 0 && max(row, column) < side {
				y += float64(w[unit*9*in[0]+k]) * x[(k/9*side+row)*side+column]
			}
		}
		return y + float64(b[unit])
	case nn.MaxPool:
		side := in[1]
		corner := i/(side/2)*2*side + i%(side/2)*2
		return max(x[corner], x[corner+1], x[corner+side], x[corner+side+1])
	default:
		return max(x[i], 0)
	}
}
