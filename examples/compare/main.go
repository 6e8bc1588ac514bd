// Compare sets support vector machines beside a neural network, on three spirals that no straight lines can separate.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/nn"
	"github.com/warpfit/warpfit/svm"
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
	train, test := spirals(600, 1), spirals(3000, 2)

	for _, machine := range []struct {
		name   string
		kernel svm.Kernel
	}{{"SVM, linear", svm.Linear}, {"SVM, RBF", svm.RBF}} {
		start := time.Now()
		model, err := svm.Fit(ctx, dev, train.X, train.Labels, svm.Options{Kernel: machine.kernel, C: 100})
		if err != nil {
			return err
		}
		predicted, err := model.Predict(ctx, dev, test.X)
		if err != nil {
			return err
		}
		report(out, machine.name, predicted, test.Labels, start, fmt.Sprint(len(model.Rows), " support vectors"))
	}

	start := time.Now()
	network, _, err := nn.Fit(ctx, dev, train, []nn.Layer{nn.Dense{Units: 100}, nn.ReLU{}}, nn.Options{})
	if err != nil {
		return err
	}
	defer network.Close()
	predicted, err := network.Classify(ctx, test.X)
	if err != nil {
		return err
	}
	report(out, "network", predicted, test.Labels, start, fmt.Sprint(network.Size(), " weights"))
	return nil
}

func report(out io.Writer, name string, predicted, truth []int, start time.Time, size string) {
	right := 0.0
	for i, label := range truth {
		if predicted[i] == label {
			right++
		}
	}
	accuracy := 100 * right / float64(len(truth))
	fmt.Fprintf(out, "%-12s %5.1f%% of new points right, in %6.3f s, with %s\n", name, accuracy, time.Since(start).Seconds(), size)
}

func spirals(n int, seed uint64) nn.Data {
	random := rand.New(rand.NewPCG(seed, 0))
	x, labels := mat.NewDense(n, 2, nil), make([]int, n)
	for i := range labels {
		labels[i] = i % 3
		radius := random.Float64()
		sin, cos := math.Sincos(4*radius + 4*float64(labels[i]) + 0.2*random.NormFloat64())
		x.SetRow(i, []float64{radius * sin, radius * cos})
	}
	return nn.Data{X: x, Labels: labels}
}
