// Spiral shows what a hidden layer adds: a linear classifier separates clusters, but not three spirals.
// It repeats sections 8.1 and 8.2 of Papliński's report "Learning in Multidimensional Spaces".
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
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

	random := rand.New(rand.NewPCG(1, 0))
	clusters := sample(5, func(class int) (radius, angle float64) {
		return 8 + random.NormFloat64(), 2*math.Pi*float64(class)/5 + 0.12*random.NormFloat64()
	})
	spirals := sample(3, func(class int) (radius, angle float64) {
		t := random.Float64()
		return t, 4*t + 4*float64(class) + 0.2*random.NormFloat64()
	})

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

// sample returns 100 points of each class, which draw gives in polar coordinates.
func sample(classes int, draw func(class int) (radius, angle float64)) nn.Data {
	x, labels := mat.NewDense(100*classes, 2, nil), make([]int, 100*classes)
	for i := range labels {
		labels[i] = i % classes
		radius, angle := draw(labels[i])
		x.SetRow(i, []float64{radius * math.Sin(angle), radius * math.Cos(angle)})
	}
	return nn.Data{X: x, Labels: labels}
}
