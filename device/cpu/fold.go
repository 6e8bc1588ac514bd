package cpu

import (
	"math"

	"github.com/warpfit/warpfit/device"
)

// folding is a reduction of a matrix with dense rows, in its own precision.
type folding[T float] struct {
	out        []T
	places     []int32 // for ArgMax and ArgMin, which also write the values to out
	x, y       []T
	rows, cols int // at least 1
	xRow, yRow int
	reduction  device.Reduction
}

// foldRowsKernel gives a result for each row.
type foldRowsKernel[T float] func(f folding[T])

// foldColumnsKernel gives a result for each column. It does not do ArgMax and ArgMin.
type foldColumnsKernel[T float] func(f folding[T])

func foldRowsPortable[T float](f folding[T]) {
	for r := range f.rows {
		x := f.x[r*f.xRow:][:f.cols]
		switch f.reduction {
		case device.Sum:
			f.out[r] = pairwise(x, nil)
		case device.Dot:
			f.out[r] = pairwise(x, f.y[r*f.yRow:])
		default:
			place := 0
			for c, v := range x {
				if beats(f.reduction, v, x[place]) {
					place = c
				}
			}
			if f.out[r] = x[place]; f.reduction >= device.ArgMax {
				f.places[r] = int32(place)
			}
		}
	}
}

// pairwise returns Σ x·y, or Σ x if y is nil, by halves.
func pairwise[T float](x, y []T) (sum T) {
	switch half := len(x) / 2; {
	case half > 32:
		return pairwise(x[:half], y) + pairwise(x[half:], from(y, half))
	case y != nil:
		return dot(x, y)
	}
	for _, v := range x {
		sum += v
	}
	return sum
}

func foldColumnsPortable[T float](f folding[T]) {
	out := f.out[:f.cols]
	if f.reduction <= device.Dot {
		clear(out)
	}
	for r := range f.rows {
		y := from(f.y, r*f.yRow)
		for c, v := range f.x[r*f.xRow:][:f.cols] {
			switch {
			case f.reduction == device.Sum:
				out[c] += v
			case f.reduction == device.Dot:
				out[c] += v * y[c]
			case r == 0 || beats(f.reduction, v, out[c]):
				out[c] = v
			}
		}
	}
}

// beats reports whether v replaces the best value so far in a search. The first NaN beats all.
func beats[T float](search device.Reduction, v, best T) bool {
	if search == device.Max || search == device.ArgMax {
		return !(v <= best) && !isNaN(best)
	}
	return !(v >= best) && !isNaN(best)
}

func isNaN[T float](x T) bool { return math.IsNaN(float64(x)) }
