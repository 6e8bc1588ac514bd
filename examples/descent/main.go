// Descent sends each optimiser down the same error surface, and draws their paths.
package main

import (
	"context"
	"flag"
	"fmt"
	"image/color"
	"io"
	"log"
	"math"
	"os"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/optim"
)

// residuals make a curved valley, whose lowest point is (1, 1).
func residuals(r, w []float64) { r[0], r[1] = 3*(w[1]-w[0]*w[0]), 1-w[0] }

var methods = []struct {
	name string
	optim.Method
}{
	{"steepest descent", optim.SGD{Rate: 0.02}},
	{"momentum", optim.Momentum{Rate: 0.02}},
	{"adaptive rate", optim.AdaptiveRate{}},
	{"Adam", optim.Adam{Rate: 0.1}},
	{"line search", optim.LineSearch{}},
	{"conjugate gradient", optim.ConjugateGradient{}},
	{"Newton", optim.Newton{}},
	{"Gauss-Newton", optim.GaussNewton{}},
	{"Levenberg-Marquardt", optim.LevenbergMarquardt{}},
	{"evolution", optim.Evolution{}},
}

func main() {
	output := flag.String("o", "descent.png", "the picture to write")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *output); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, output string) error {
	dev, err := warpfit.Open("cpu")
	if err != nil {
		return err
	}
	defer dev.Close()

	picture, start := newPicture(), []float64{-1.2, 1}
	for i, method := range methods {
		path := plotter.XYs{{X: start[0], Y: start[1]}}
		options := optim.Options{Method: method.Method, Progress: func(it optim.Iteration) error {
			if path = append(path, plotter.XY{X: it.X[0], Y: it.X[1]}); it.Loss < 1e-6 {
				return optim.ErrStop
			}
			return nil
		}}
		solution, err := optim.MinimiseSquares(ctx, dev, optim.Residuals{Count: 2, Values: residuals}, start, options)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%-20s %5d iterations, %5d evaluations to %.2f\n", method.name, solution.Iterations, solution.Evaluations, solution.X)

		line := &plotter.Line{XYs: path}
		line.Color, line.Dashes, line.Width = plotutil.Color(i), plotutil.Dashes(i/len(plotutil.DefaultColors)), 1.5
		picture.Add(line)
		picture.Legend.Add(method.name, line)
	}
	fmt.Fprintln(out, "The paths are in", output)
	return picture.Save(22*vg.Centimeter, 18*vg.Centimeter, output)
}

// newPicture returns the contours of the loss, each at twice the height of the last.
func newPicture() *plot.Plot {
	picture := plot.New()
	picture.X.Label.Text, picture.Y.Label.Text = "w1", "w2"
	contours := plotter.NewContour(surface{}, floats.Span(make([]float64, 12), -6, 5), nil)
	contours.LineStyles[0].Color = color.Gray{Y: 210}
	picture.Add(contours)
	return picture
}

// surface is the logarithm of the loss on a grid.
type surface struct{}

func (surface) Dims() (cols, rows int) { return 161, 161 }
func (surface) X(col int) float64      { return float64(col)/50 - 1.5 }
func (surface) Y(row int) float64      { return float64(row)/60 - 1 }

func (s surface) Z(col, row int) float64 {
	r := make([]float64, 2)
	residuals(r, []float64{s.X(col), s.Y(row)})
	return math.Log2(floats.Dot(r, r)/2 + 1e-3)
}
