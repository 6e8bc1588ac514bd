package synthetic

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Surfaces returns a 16 × 16 grid over [−2, 2)², and two functions on it: x₁·exp(−ρ²) and sin(2ρ²) / 4ρ², for ρ = |x|.
func Surfaces() (x, y *mat.Dense) {
	x, y = mat.NewDense(256, 2, nil), mat.NewDense(256, 2, nil)
	for i := range 256 {
		x1, x2 := float64(i/16)/4-2, float64(i%16)/4-2
		rho2 := max(x1*x1+x2*x2, 1e-30) // the origin gets the limit, ½
		x.SetRow(i, []float64{x1, x2})
		y.SetRow(i, []float64{x1 * math.Exp(-rho2), math.Sin(2*rho2) / (4 * rho2)})
	}
	return x, y
}
