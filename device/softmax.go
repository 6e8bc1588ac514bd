package device

// Softmax computes p = exp(x) / Σ exp(x) for each row x of X, without overflow.
//
// With Labels it gives the cross-entropy too: Loss receives −ln p[label], and Out receives that loss's gradient
// Scale·(p − onehot(label)) instead of p. A label out of range gives a loss of NaN.
// All views are contiguous, and Out may be the very same view as X.
type Softmax struct {
	Out, X View    // batch × rows × classes
	Labels View    // optional: an int32 for each row
	Loss   View    // with Labels: a value for each row
	Scale  float64 // with Labels
}

// Operands implements [Op].
func (op Softmax) Operands() (reads, writes []View) {
	return []View{op.X, op.Labels}, []View{op.Out, op.Loss}
}

func (op Softmax) check(c *checker) {
	t, rows := c.float("X", op.X), op.X.Batch*op.X.Rows
	c.contiguous("X", op.X)
	c.like("Out", op.Out, op.X)
	c.contiguous("Out", op.Out)
	if op.Labels.Present() || op.Loss.Present() {
		c.vector("Labels", op.Labels, Int32, rows)
		c.vector("Loss", op.Loss, t, rows)
		if op.X.Cols == 0 {
			c.fail(ErrShape, "a cross-entropy needs at least one class")
		}
	}
}
