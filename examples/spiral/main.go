// Spiral shows what a hidden layer adds: a linear classifier separates clusters, but not three spirals.
// It repeats sections 8.1 and 8.2 of Papliński's report "Learning in Multidimensional Spaces".
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/nn"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	dev, err := warpfit.Open("auto")
	if err != nil {
		return err
	}
	defer dev.Close()

	var clusters, spirals nn.Data
	clusters.X, clusters.Labels = synthetic.Blobs(100, mat.NewDense(5, 2, []float64{0, 8, 8, 2, 5, -7, -5, -7, -8, 2}), 1)
	spirals.X, spirals.Labels = synthetic.Spirals(1)

	for _, task := range []struct {
		name   string
		data   nn.Data
		hidden []nn.Layer
	}{
		{"five clusters, no hidden layer", clusters, []nn.Layer{}},
		{"three spirals, no hidden layer", spirals, []nn.Layer{}},
		{"three spirals, 100 hidden units", spirals, []nn.Layer{nn.Dense{Units: 100}, nn.ReLU{}}},
	} {
		model, _, err := nn.Fit(ctx, dev, task.data, task.hidden, nn.Options{})
		if err != nil {
			return err
		}
		score, err := model.Score(ctx, task.data)
		model.Close()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %.1f%% right\n", task.name, 100*score.Accuracy)
	}
	return nil
}
