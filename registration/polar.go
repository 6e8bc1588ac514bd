package registration

import "math"

// polar finds nearest rotations, by a one-sided Jacobi SVD. A pose search needs thousands of them,
// each of a tiny matrix, for which a general SVD spends most of its time on setting up.
type polar struct{ u, v affine }

func newPolar(d int) polar { return polar{identity(d), identity(d)} }

// rotation replaces the linear part C of a by the rotation R that maximises tr(RᵀC), and returns that trace.
// C must have full rank, though barely will do.
func (p polar) rotation(a affine) (trace float64) {
	d := a.d
	copy(p.u.m, a.m)
	clear(p.v.m)
	for k := range d {
		p.v.row(k)[k] = 1
	}
	// Turning pairs of rows until they are orthogonal leaves V·C = S·U.
	for sweep, turned := 0, true; turned && sweep < 60; sweep++ {
		turned = false
		for i := range d {
			for j := range i {
				turned = p.orthogonalise(i, j) || turned
			}
		}
	}
	smallest, least := 0, math.Inf(1)
	for k := range d {
		row := p.u.row(k)[:d]
		value := math.Sqrt(dot(row, row))
		for c := range row {
			row[c] /= value
		}
		if trace += value; value < least {
			smallest, least = k, value
		}
	}
	copyLinear(a, p.u)
	if determinant(a) < 0 {
		trace -= 2 * least
		for c := range d {
			p.u.row(smallest)[c] *= -1
		}
	}
	for r := range d {
		row := a.row(r)[:d]
		clear(row)
		for k := range d {
			for c, u := range p.u.row(k)[:d] {
				row[c] += p.v.row(k)[r] * u
			}
		}
	}
	return trace
}

// orthogonalise turns two rows of u, and of v with them, and reports whether they needed it.
func (p polar) orthogonalise(i, j int) bool {
	x, y := p.u.row(i)[:p.u.d], p.u.row(j)[:p.u.d]
	xx, yy, xy := dot(x, x), dot(y, y), dot(x, y)
	if !(xy*xy > 1e-30*xx*yy) {
		return false
	}
	cot := (yy - xx) / (2 * xy)
	tan := math.Copysign(1, cot) / (math.Abs(cot) + math.Sqrt(1+cot*cot))
	cos := 1 / math.Sqrt(1+tan*tan)
	vx, vy := p.v.row(i), p.v.row(j)
	for c := range x {
		x[c], y[c] = cos*(x[c]-tan*y[c]), cos*(tan*x[c]+y[c])
		vx[c], vy[c] = cos*(vx[c]-tan*vy[c]), cos*(tan*vx[c]+vy[c])
	}
	return true
}

func copyLinear(dst, src affine) {
	for k := range dst.d {
		copy(dst.row(k)[:dst.d], src.row(k))
	}
}

// determinant returns that of the linear part, which it destroys.
func determinant(a affine) float64 { return eliminate(a, a.d) }

// eliminate makes the linear part upper triangular by row operations on the first columns, and returns its determinant.
func eliminate(a affine, columns int) float64 {
	product := 1.0
	for k := range a.d {
		pivot := a.row(k)[:columns]
		for r := k + 1; r < a.d; r++ {
			row := a.row(r)[:columns]
			if math.Abs(row[k]) > math.Abs(pivot[k]) {
				product = -product
				for c := k; c < columns; c++ {
					pivot[c], row[c] = row[c], pivot[c]
				}
			}
			if row[k] != 0 {
				for c, factor := k, row[k]/pivot[k]; c < columns; c++ {
					row[c] -= factor * pivot[c]
				}
			}
		}
		product *= pivot[k]
	}
	return product
}

// solve replaces b by the solution of A·x = b, in dst, destroys the map, and returns A's determinant.
func (a affine) solve(dst []float64) float64 {
	det := eliminate(a, a.d+1)
	for k := a.d - 1; k >= 0; k-- {
		row := a.row(k)
		dst[k] = (row[a.d] - dot(row[k+1:a.d], dst[k+1:])) / row[k]
	}
	return det
}
