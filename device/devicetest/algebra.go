package devicetest

import (
	"fmt"
	"math"

	"github.com/warpfit/warpfit/device"
)

// cholesky builds systems from known solutions. The matrix at index broken, if any, is not positive definite.
func (f *fixture) cholesky(batch, n, k, broken int) {
	op := device.CholeskySolve{
		A: f.output("A", packed, batch, n, n), B: f.output("B", packed, batch, n, k),
		Failed: f.alloc("Failed", device.Int32, packed, 1, 1, batch),
	}
	f.queue(op)
	// Diagonal dominance keeps the condition number under 3. The upper triangle stays NaN.
	each(op.A, func(b, r, c int) {
		if r == c {
			f.put(op.A, b, r, c, 2*float64(n)+f.rng.Float64())
		} else if r > c {
			f.put(op.A, b, r, c, f.between(-1, 1)())
		}
	})
	x := f.input("X", packed, batch, n, k)
	each(op.B, func(b, r, c int) {
		sum := 0.0
		for j := range n {
			sum += f.at(op.A, b, max(r, j), min(r, j)) * f.at(x, b, j, c)
		}
		f.put(op.B, b, r, c, sum)
		f.expect(op.B, b, r, c, f.at(x, b, r, c), 4+math.Sqrt(float64(n)))
	})
	f.undefined(op.A)
	for b := range batch {
		f.expect(op.Failed, 0, 0, b, indicator(b == broken), 0)
	}
	if broken >= 0 {
		f.put(op.A, broken, n/2, n/2, -1)
		f.undefined(part(op.B, broken*n*k, n, k))
	}
}

func choleskyCases(add addCase) {
	for i, n := range append(edges(4, 16, 32, 64, 128), 0) {
		k := 1 + i%4
		add(fmt.Sprintf("n=%d,k=%d", n, k), func(f *fixture) { f.cholesky(2, n, k, -1) })
	}
	add("many-sides", func(f *fixture) { f.cholesky(1, 40, 70, -1) })
	add("indefinite", func(f *fixture) { f.cholesky(3, 9, 2, 1) })
	add("indefinite-large", func(f *fixture) { f.cholesky(2, 150, 1, 0) })
	add.large("n=523", func(f *fixture) { f.cholesky(1, 523, 3, -1) })
}

func (f *fixture) distances(op device.Distances) {
	f.queue(op)
	x, y := f.reader(op.X), f.reader(op.Y)
	each(op.H, func(b, n, m int) {
		h := 0.0
		for d := range op.X.Cols {
			diff := x(b, n, d) - y(b, m, d)
			h += diff * diff
		}
		scale := h * (1 + math.Sqrt(float64(op.X.Cols))/4)
		if op.Gamma > 0 {
			h = math.Exp(-op.Gamma * h)
			scale = h*(1+op.Gamma*scale) + 1e-30
		}
		f.expect(op.H, b, n, m, h, scale)
	})
}

func distanceCases(add addCase) {
	sizes := [][4]int{{1, 0, 3, 2}, {1, 3, 0, 2}, {1, 3, 2, 0}, {1, 1, 1, 1}, {3, 20, 33, 2}, {1, 9, 70, 784}, {1, 150, 300, 3}}
	for _, size := range edges(4, 8, 16, 32, 64) {
		sizes = append(sizes, [4]int{1, size, 19, 3}, [4]int{1, 7, size, 2}, [4]int{2, 5, 18, size})
	}
	for i, s := range sizes {
		for _, gamma := range []float64{0, 0.7} {
			add(fmt.Sprintf("%dx%dx%dx%d,gamma=%v", s[0], s[1], s[2], s[3], gamma), func(f *fixture) {
				l := []layout{packed, padded}[i%2]
				farAway := f.between(1000, 1001)
				f.distances(device.Distances{
					X: f.fill(f.output("X", l, s[0], s[1], s[3]), farAway),
					Y: repeated(f.fill(f.output("Y", l, 1, s[2], s[3]), farAway), s[0]),
					H: f.output("H", l, s[0], s[1], s[2]), Gamma: gamma,
				})
			})
		}
	}
}
