package device

// Distribution names a law for random numbers.
type Distribution uint8

// The distributions, in terms of the 64 bits h that [Random] draws for an element.
// u = (h >> 40) / 2²⁴ and v = (h mod 2²⁴) / 2²⁴ are exact in both precisions.
const (
	Uniform   Distribution = iota // A + (B − A)·u, between A and B
	Normal                        // A + B·√(−2 ln(1 − u))·cos(2π·v), of mean A and deviation B
	Bernoulli                     // B where u < A, else 0
	distributions
)

// Random fills Out with counter-based random numbers, the same on every backend up to rounding.
// Element i draws h = Mix(Mix(Mix(Seed, 0), Step), i).
type Random struct {
	Distribution Distribution
	Out          View // contiguous
	A, B         float64
	Seed         uint64
	Step         View // optional: one int32, taken as unsigned, so that each replay draws afresh; absent means 0
}

// Mix returns output number n + 1 of the SplitMix64 generator that starts from state.
func Mix(state, n uint64) uint64 {
	z := state + (n+1)*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Operands implements [Op].
func (op Random) Operands() (reads, writes []View) { return []View{op.Step}, []View{op.Out} }

func (op Random) check(c *checker) {
	known(c, op.Distribution, distributions)
	c.float("Out", op.Out)
	c.contiguous("Out", op.Out)
	if op.Step.Present() {
		c.vector("Step", op.Step, Int32, 1)
	}
}
