// Compare sets support vector machines beside a neural network, on three spirals that no straight lines can separate.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/nn"
	"github.com/warpfit/warpfit/svm"
)

func main() {
	name := flag.String("device", "auto", "auto, cpu or cuda")
	flag.Parse()
	if err := run(context.Background(), *name); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, deviceName string) error {
	dev, err := warpfit.Open(deviceName)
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
		report(machine.name, predicted, test.Labels, start, fmt.Sprint(len(model.Rows), " support vectors"))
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
	report("network", predicted, test.Labels, start, fmt.Sprint(network.Size(), " weights"))
	return nil
}

func report(name string, predicted, truth []int, start time.Time, size string) {
	right := 0.0
	for i, label := range truth {
		if predicted[i] == label {
			right++
		}
	}
	fmt.Printf("%-12s %5.1f%% of new points right, in %6.3f s, with %s\n", name, 100*right/float64(len(truth)), time.Since(start).Seconds(), size)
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
