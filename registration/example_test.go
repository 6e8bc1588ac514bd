package registration_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit"
	"github.com/warpfit/warpfit/registration"
)

func ExampleRegister() {
	dev, err := warpfit.Open("cpu")
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	// The target is the source, turned a quarter of the way round, moved and in another order.
	source := mat.NewDense(5, 2, []float64{0, 0, 4, 0, 4, 1, 1, 2, 0, 3})
	target := mat.NewDense(5, 2, []float64{7, 5, 10, 5, 10, 9, 9, 9, 8, 6})
	result, err := registration.Register(context.Background(), dev, source, target, registration.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.3f\n", result.Moved.RawRowView(1))
	fmt.Println(result.Matches, result.Trusted)
	// Output:
	// [10.000 9.000]
	// [1 2 3 4 0] true
}
