package cpu

// thin is a product of a few rows of A with all of B, which is read once, where it lies.
// A kernel may write on to the next multiple of 64 bytes in each row of out.
type thin[T float] struct {
	out, a, b          []T
	m, n, k            int // at least 1
	outRow, aRow, bRow int
	accumulate         bool
}

// dotsKernel sets out[i, j] to the dot product of row i of a and row j of b.
type dotsKernel[T float] func(p thin[T])

// mixKernel sets out to Σ a[l]·(row l of b), for m = 1. It skips the rows whose factor is zero.
type mixKernel[T float] func(p thin[T])

// rankOneKernel adds alpha·x[r]·y to each row r of w. It skips the rows whose factor is zero.
type rankOneKernel[T float] func(w, x, y []T, wRow int, alpha T)

func dotsPortable[T float](p thin[T]) {
	for j := range p.n {
		for i := range p.m {
			sum := dot(p.a[i*p.aRow:][:p.k], p.b[j*p.bRow:])
			if p.accumulate {
				sum += p.out[i*p.outRow+j]
			}
			p.out[i*p.outRow+j] = sum
		}
	}
}

func dot[T float](x, y []T) T {
	var s0, s1, s2, s3 T
	for y = y[:len(x)]; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0, s1, s2, s3 = s0+x[0]*y[0], s1+x[1]*y[1], s2+x[2]*y[2], s3+x[3]*y[3]
	}
	for i, v := range x {
		s0 += v * y[i]
	}
	return (s0 + s1) + (s2 + s3)
}

func mixPortable[T float](p thin[T]) {
	if !p.accumulate {
		clear(p.out[:p.n])
	}
	for l, factor := range p.a[:p.k] {
		addScaled(p.out[:p.n], factor, p.b[l*p.bRow:])
	}
}

func rankOnePortable[T float](w, x, y []T, wRow int, alpha T) {
	for r, factor := range x {
		addScaled(w[r*wRow:][:len(y)], flush(alpha*factor), y)
	}
}

func addScaled[T float](sum []T, factor T, x []T) {
	if factor == 0 {
		return
	}
	for i, v := range x[:len(sum)] {
		sum[i] += factor * v
	}
}
