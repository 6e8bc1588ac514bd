package device

import "fmt"

// Op is an operation that every backend implements. Its operands are all float32 or all float64,
// and an output overlaps no other operand, except where its documentation says otherwise.
type Op interface {
	// Operands returns the views that the operation only reads, and those that it changes. Some may be absent.
	Operands() (reads, writes []View)
	check(*checker)
}

// checker keeps the first fault that it finds in an operation.
type checker struct{ err error }

func (c *checker) fail(cause error, format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format+": %w", append(args, cause)...)
	}
}

// float checks that a view holds floating-point numbers, and returns their type.
func (c *checker) float(name string, v View) DType {
	t := v.DType()
	if t != Float32 && t != Float64 {
		c.fail(ErrType, "%s holds %v, not float32 or float64", name, t)
	}
	return t
}

// is checks a view's type and shape.
func (c *checker) is(name string, v View, t DType, batch, rows, cols int) {
	switch {
	case !v.Present():
		c.fail(ErrShape, "%s is missing", name)
	case v.DType() != t:
		c.fail(ErrType, "%s holds %v, not %v", name, v.DType(), t)
	case v.Batch != batch || v.Rows != rows || v.Cols != cols:
		c.fail(ErrShape, "%s is %v but must be %v", name, v, v.dense(batch, rows, cols))
	}
}

// like checks that a view has the type and shape of another.
func (c *checker) like(name string, v, other View) {
	c.is(name, v, other.DType(), other.Batch, other.Rows, other.Cols)
}

// contiguous checks that a view has no gaps.
func (c *checker) contiguous(name string, v View) {
	if !v.Contiguous() {
		c.fail(ErrShape, "%s is not contiguous", name)
	}
}

// packed checks a view's type and shape, and that it has no gaps.
func (c *checker) packed(name string, v View, t DType, batch, rows, cols int) {
	c.is(name, v, t, batch, rows, cols)
	c.contiguous(name, v)
}

// vector checks that a view is a contiguous run of n elements, in any shape.
func (c *checker) vector(name string, v View, t DType, n int) {
	c.packed(name, v, t, v.Batch, v.Rows, v.Cols)
	if v.Len() != n {
		c.fail(ErrShape, "%s has %d elements but must have %d", name, v.Len(), n)
	}
}

// denseRows checks that the elements of each row lie side by side.
func (c *checker) denseRows(name string, v View) {
	if v.Len() > 0 && !v.denseRows() {
		c.fail(ErrShape, "%s has a column stride of %d, not 1", name, v.ColStride)
	}
}

// known checks that a value is one of the count constants of its type.
func known[K ~uint8](c *checker, value, count K) {
	if value >= count {
		c.fail(ErrType, "there is no %T %d", value, uint8(value))
	}
}
