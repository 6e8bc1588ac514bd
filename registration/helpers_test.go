package registration

import (
	"cmp"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/spatial/r3"

	"github.com/warpfit/warpfit/internal/shapes"
	"github.com/warpfit/warpfit/internal/testdevice"
)

var (
	methods = []Method{Rigid, Similarity, Affine, NonRigid}
	xAxis   = r3.Vec{X: 1}
	yAxis   = r3.Vec{Y: 1}
	zAxis   = r3.Vec{Z: 1}
	skew    = r3.Vec{X: 1, Y: -2, Z: 0.5}
)

// long skips a test that would take the CUDA emulator or the race detector too long.
func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too large for -short")
	}
}

// everyBackend marks a test that each device must pass. With -short only the CPU skips it, since that has a full run too.
func everyBackend(t *testing.T) {
	t.Helper()
	if cmp.Or(os.Getenv("WARPFIT_DEVICE"), "cpu") == "cpu" {
		long(t)
	}
}

// oneIfShort returns the cases, or with -short only the first.
func oneIfShort[T any](cases ...T) []T {
	if testing.Short() {
		return cases[:1]
	}
	return cases
}

func register(t *testing.T, source, target mat.Matrix, options Options) *Result {
	t.Helper()
	result, err := Register(t.Context(), testdevice.Open(t), source, target, options)
	require.NoError(t, err)
	return result
}

// below fails for NaN too.
func below(t assert.TestingT, bound, got float64, what ...any) {
	if h, ok := t.(interface{ Helper() }); ok {
		h.Helper()
	}
	if !(got < bound) {
		t.Errorf("got %.3g, want less than %.3g %v", got, bound, what)
	}
}

// checkFit registers a case, and checks that it is trusted and within a bound of the truth, in radii.
func checkFit(t *testing.T, c shapes.Case, options Options, bound float64) *Result {
	t.Helper()
	result := register(t, c.Source, c.Target, options)
	below(t, bound, shapes.Error(result.Moved, c.Truth), options.Method)
	assert.True(t, result.Trusted, result.Warnings)
	assert.True(t, result.Converged())
	return result
}

// exact is the case whose target is the truth itself.
func exact(source, target *mat.Dense) shapes.Case {
	return shapes.Case{Source: source, Target: target, Truth: target}
}

// changeFor returns a change of 3-D points that needs all of a method.
func changeFor(method Method) func(*mat.Dense) *mat.Dense {
	return map[Method]func(*mat.Dense) *mat.Dense{
		Rigid:      shapes.Move,
		Similarity: func(p *mat.Dense) *mat.Dense { return shapes.Place(shapes.Move(p), 1.3) },
		Affine:     func(p *mat.Dense) *mat.Dense { return shapes.Move(shear(p)) },
		NonRigid:   shapes.Bend,
	}[method]
}

func shear(points *mat.Dense) *mat.Dense {
	return shapes.Map(points, func(p []float64) { p[0], p[1] = 1.2*p[0]+0.2*p[1], 0.85*p[1]-0.1*p[len(p)-1] })
}

// turnPlane rotates points of any dimension in the plane of their first two axes.
func turnPlane(points *mat.Dense, degrees float64) *mat.Dense {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	return shapes.Map(points, func(p []float64) { p[0], p[1] = cos*p[0]-sin*p[1], sin*p[0]+cos*p[1] })
}

func rowsWhere(points *mat.Dense, keep func(point []float64) bool) (rows []int) {
	for i := range points.RawMatrix().Rows {
		if keep(points.RawRowView(i)) {
			rows = append(rows, i)
		}
	}
	return rows
}

func pick(points *mat.Dense, rows []int) *mat.Dense {
	return shapes.Generate(len(rows), points.RawMatrix().Cols, func(i int, p []float64) { copy(p, points.RawRowView(rows[i])) })
}

func where(points *mat.Dense, keep func(point []float64) bool) *mat.Dense {
	return pick(points, rowsWhere(points, keep))
}

func head(points *mat.Dense, n int) *mat.Dense {
	return points.Slice(0, n, 0, points.RawMatrix().Cols).(*mat.Dense)
}

func stack(a, b *mat.Dense) *mat.Dense {
	var both mat.Dense
	both.Stack(a, b)
	return &both
}

// uniform fills the cube from −half to half.
func uniform(n, d int, half float64, seed uint64) *mat.Dense {
	rng := shapes.Random(seed)
	return shapes.Generate(n, d, func(_ int, p []float64) {
		for k := range p {
			p[k] = half * (2*rng.Float64() - 1)
		}
	})
}

// blob samples a closed surface, or an outline, whose lumps differ with shape. A solid one is filled.
func blob(n, d int, shape, seed uint64, solid bool) *mat.Dense {
	waves, rng := uniform(6, d+1, 3.5, 1000+shape), shapes.Random(seed)
	return shapes.Generate(n, d, func(_ int, p []float64) {
		shapes.Direction(rng, p)
		radius := 1.0
		for i := range 6 {
			wave := waves.RawRowView(i)
			radius += 0.12 * math.Sin(mat.Dot(mat.NewVecDense(d, wave[:d]), mat.NewVecDense(d, p))+wave[d])
		}
		if solid {
			radius *= math.Pow(rng.Float64(), 1/float64(d))
		}
		for k := range p {
			p[k] *= radius * (1.2 - 0.4*float64(k)/float64(d))
		}
	})
}

func sphere(n int, seed uint64) *mat.Dense {
	rng := shapes.Random(seed)
	return shapes.Generate(n, 3, func(_ int, p []float64) { shapes.Direction(rng, p) })
}

func box(n int, seed uint64) *mat.Dense {
	i := 0
	return shapes.Map(uniform(n, 3, 1, seed), func(p []float64) {
		p[i%3] = math.Copysign(1, p[i%3])
		p[0], p[2], i = 1.4*p[0], 0.6*p[2], i+1
	})
}

func cylinder(n int, seed uint64) *mat.Dense {
	return shapes.Map(uniform(n, 3, 1, seed), func(p []float64) {
		sin, cos := math.Sincos(math.Pi * p[0])
		p[0], p[1], p[2] = 0.6*cos, 0.6*sin, 1.4*p[2]
	})
}

func torus(n int, seed uint64) *mat.Dense {
	return shapes.Map(uniform(n, 3, math.Pi, seed), func(p []float64) {
		ring := 1 + 0.35*math.Cos(p[1])
		p[0], p[1], p[2] = ring*math.Cos(p[0]), ring*math.Sin(p[0]), 0.35*math.Sin(p[1])
	})
}
