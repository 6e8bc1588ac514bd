package energy_test

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/energy"
)

// must stands for the handling of an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ExampleFitHopfield() {
	ctx, dev := context.Background(), must(warpfit.Open("cpu"))
	defer dev.Close()

	patterns := mat.NewDense(2, 8, []float64{
		1, 1, 1, 1, -1, -1, -1, -1,
		1, -1, 1, -1, 1, -1, 1, -1,
	})
	memory := must(energy.FitHopfield(ctx, dev, patterns, energy.HopfieldOptions{}))
	spoilt := mat.NewDense(1, 8, []float64{-1, 1, 1, 1, -1, -1, -1, 0})
	fmt.Println(must(memory.Predict(ctx, dev, spoilt)).RawRowView(0))
	// Output: [1 1 1 1 -1 -1 -1 -1]
}

func ExampleFitRBM() {
	ctx, dev := context.Background(), must(warpfit.Open("cpu"))
	defer dev.Close()

	x := mat.NewDense(2, 4, []float64{1, 1, 0, 0, 0, 0, 1, 1})
	machine := must(energy.FitRBM(ctx, dev, x, 2, energy.RBMOptions{}))
	energies := must(machine.FreeEnergy(ctx, dev, mat.NewDense(2, 4, []float64{1, 1, 0, 0, 1, 0, 1, 0})))
	fmt.Println("the pattern that it saw is likelier:", energies[0] < energies[1])
	// Output: the pattern that it saw is likelier: true
}
