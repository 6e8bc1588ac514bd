package pointcloud

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/warpfit/warpfit/internal/numeric"
)

// exactType returns the smaller type that holds every coordinate exactly. Text always takes float64,
// since the shortest digits of a float32 are another number to a program that reads them as float64.
func (c *Cloud) exactType(encoding Encoding) numeric.Type {
	if encoding != ASCII && c.singleError() == 0 {
		return numeric.Float32
	}
	return numeric.Float64
}

// closeType is for formats whose readers expect float32. It returns that unless rounding would move a point by more than
// a millionth of the cloud's size or, since a stray point inflates the size, a thousandth of the usual step between points.
func (c *Cloud) closeType() numeric.Type {
	if c.singleError() <= min(1e-6*distance(c.bounds()), 1e-3*c.usualDistance(1)) {
		return numeric.Float32
	}
	return numeric.Float64
}

// usualDistance returns the median distance between different points that are so many rows apart, or zero if there are none.
func (c *Cloud) usualDistance(rows int) float64 {
	var distances []float64
	for i := 0; i < c.len(); i += 1 + c.len()/1000 {
		if d := distance(c.point(i), c.point((i+rows)%c.len())); d > 0 {
			distances = append(distances, d)
		}
	}
	if distances == nil {
		return 0
	}
	slices.Sort(distances)
	return distances[(len(distances)-1)/2]
}

// singleError returns the most that rounding to float32 changes a coordinate.
func (c *Cloud) singleError() (worst float64) {
	for i := range c.len() {
		for _, v := range c.Points.RawRowView(i) {
			if e := math.Abs(v - float64(float32(v))); e > worst {
				worst = e
			}
		}
	}
	return worst
}

// fitGrid keeps an axis's scale and offset if the points lie on their grid, as unmoved ones do. Otherwise it centres the axis and takes
// the finest power of ten at which its extent fits 32 bits. A stray point can make that coarse: rounding that is worse than the old
// grid's is a loss above a millionth of the cloud's usual size, and an error above a thousandth.
func (h *lasHeader) fitGrid(c *Cloud, lost *losses) error {
	low, high := c.bounds()
	least := cmp.Or(1e-3*distance(low, high), 1) // gives a flat axis a scale like the others'
	worst := 0.0
	for j := range 3 {
		if old := h.Scale[j]; h.rounding(c, j) != 0 {
			extent := min(max(high[j]-low[j], least, 1e-5*math.Abs(low[j]), 1e-30), math.MaxFloat64)
			scale := math.Pow10(int(math.Ceil(math.Log10(extent / 4e9))))
			h.Scale[j], h.Offset[j] = scale, math.Round((low[j]/2+high[j]/2)/(1e6*scale))*1e6*scale
			if scale > math.Abs(old) {
				worst = max(worst, h.rounding(c, j))
			}
		}
		a, b := h.coordinate(j, h.steps(j, low[j])), h.coordinate(j, h.steps(j, high[j]))
		h.Bounds[j].Min, h.Bounds[j].Max = min(a, b), max(a, b)
	}
	switch size := cmp.Or(c.usualDistance(1+c.len()*3/8), math.MaxFloat64); {
	case worst > 1e-3*size:
		return fmt.Errorf("most points lie within %.3g of each other but all span %.3g, so LAS would move them by up to %.3g: "+
			"remove the stray points, or use .ply", size, distance(low, high), worst)
	case worst > 1e-6*size:
		lost.add("the coordinates to better than %.2g, as stray points stretch its grid", worst)
	}
	return nil
}

func (h *lasHeader) steps(axis int, v float64) float64 {
	return math.Round((v - h.Offset[axis]) / h.Scale[axis])
}

// rounding returns the most that an axis's grid moves a point, which is infinite if one is beyond its reach.
func (h *lasHeader) rounding(c *Cloud, axis int) (worst float64) {
	for i := range c.len() {
		v := c.point(i)[axis]
		steps := h.steps(axis, v)
		if !numeric.Int32.Holds(steps) {
			return math.Inf(1)
		}
		worst = max(worst, math.Abs(h.coordinate(axis, steps)-v))
	}
	return worst
}
