// Approximate fits two functions of two variables with one small network, by three optimisers.
// It repeats section 7.4 of Papliński's report "Learning in Multidimensional Spaces".
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/nn"
	"github.com/warpfit/warpfit/optim"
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

	x, y := synthetic.Surfaces()
	architecture := nn.Architecture{
		Input:   nn.Shape{2},
		Layers:  []nn.Layer{nn.Dense{Units: 24}, nn.Logistic{}, nn.Dense{Units: 2}, nn.Tanh{}},
		Scaling: nn.NoScaling,
	}
	for _, options := range []nn.Options{
		// The report's rates apply to the gradient summed over the 256 samples, where ours is their mean.
		{Optimiser: optim.SGD{Rate: 256}, LayerRates: []float64{0.035, 0.001}, Batch: nn.FullBatch, Epochs: 2000},
		{Optimiser: optim.ConjugateGradient{}, Epochs: 2000},
		{Optimiser: optim.LevenbergMarquardt{}, Epochs: 300},
	} {
		model, err := nn.New[float32](dev, architecture, 0)
		if err != nil {
			return err
		}
		result, err := model.Train(ctx, nn.Data{X: x, Targets: y}, options)
		model.Close()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%-24T loss %.1e after %d epochs\n", options.Optimiser, result.Final.Loss, result.Final.Number)
	}
	return nil
}
