package svm_test

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/svm"
)

// must stands for the handling of an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ExampleFit() {
	ctx, dev := context.Background(), must(warpfit.Open("cpu"))
	defer dev.Close()

	x, xor := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1}), []int{0, 1, 1, 0}
	model := must(svm.Fit(ctx, dev, x, xor, svm.Options{Kernel: svm.RBF, C: 10}))
	scores := must(model.Scores(ctx, dev, x))
	fmt.Printf("%v %.1f\n", must(model.Predict(ctx, dev, x)), mat.Col(nil, 0, scores))
	// Output: [0 1 1 0] [-1.0 1.0 1.0 -1.0]
}
