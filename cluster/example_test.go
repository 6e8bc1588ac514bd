package cluster_test

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/cluster"
)

// must stands for the handling of an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ExampleFitKMeans() {
	ctx, dev := context.Background(), must(warpfit.Open("cpu"))
	defer dev.Close()

	x := mat.NewDense(6, 1, []float64{1, 2, 3, 11, 12, 13})
	model := must(cluster.FitKMeans(ctx, dev, x, 2, cluster.KMeansOptions{}))
	nearest := must(model.Predict(ctx, dev, mat.NewDense(1, 1, []float64{9})))[0]
	fmt.Printf("9 joins the centre at %.0f; loss %.0f\n", model.Centres.At(nearest, 0), model.Fit.Loss)
	// Output: 9 joins the centre at 12; loss 4
}

func ExampleFitCompetitive() {
	ctx, dev := context.Background(), must(warpfit.Open("cpu"))
	defer dev.Close()

	x := mat.NewDense(6, 1, []float64{1, 2, 3, 11, 12, 13})
	model := must(cluster.FitCompetitive(ctx, dev, x, 2, cluster.CompetitiveOptions{Batch: 1}))
	fmt.Printf("the first sample's unit is at %.1f\n", model.Centres.At(model.Labels[0], 0))
	// Output: the first sample's unit is at 2.0
}
