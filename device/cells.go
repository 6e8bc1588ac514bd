package device

// PointDepth is the depth at which every point is a cell of its own.
const PointDepth = 64

// KeyBits returns how many bits of each of d coordinates [SortPoints] looks at.
func KeyBits(d int) int { return min(21, 63/d) }

// SortPoints orders each weighted set along a Z-order curve, and describes the nested cells that the points then fall in.
//
// With B = KeyBits(d), a coordinate x becomes the whole number ⌊(x − Low)·(2^B / Side)⌋, computed in float64 and
// clamped to B bits. Bit 63 of a point's key is set if the point is absent. From bit 62 down come the highest bit of
// each coordinate in turn, the first coordinate first, then their next bits, and so on; any bits left are 0.
// The sort is by key, and stable.
//
// A cell at depth k < [PointDepth] is a run of present points whose keys agree in bits 63 to 63−k. So there is one cell
// at depth 0, and each further depth halves the cells along one axis. All views are contiguous.
type SortPoints struct {
	Out    View // like Points: the points in order
	Order  View // batch × n × 1, int32: the row that each point had in its set
	Splits View // batch × n × 1, int32: the least depth at which the point is the first of a cell, or −1 if it is absent
	Counts View // batch × 1 × (PointDepth+1), int32: the number of cells at each depth
	Points View // batch × n × (d+1), a weighted set

	Low, Side float64
}

// Operands implements [Op].
func (op SortPoints) Operands() (reads, writes []View) {
	return []View{op.Points}, []View{op.Out, op.Order, op.Splits, op.Counts}
}

func (op SortPoints) check(c *checker) {
	t, d := c.weighted("Points", op.Points)
	batch, n := op.Points.Batch, op.Points.Rows
	c.packed("Out", op.Out, t, batch, n, d+1)
	c.packed("Order", op.Order, Int32, batch, n, 1)
	c.packed("Splits", op.Splits, Int32, batch, n, 1)
	c.packed("Counts", op.Counts, Int32, batch, 1, PointDepth+1)
	if n == 0 || !(op.Side > 0) {
		c.fail(ErrShape, "cannot sort %d points in a cube of side %v", n, op.Side)
	}
}

// Cells lists the cells of sorted sets, each set at a depth of its own. A row starts a cell if its split lies between 0
// and the depth. Rows of split −1 come last and are in no cell, and any other first row has split 0.
// Cells beyond the room that Starts has are dropped. All views are contiguous and hold int32.
type Cells struct {
	// Starts is batch × (cells+1) × 1. Cell i is the rows from Starts[i] up to Starts[i+1].
	// The cells that a set does not need are empty, and start where its last one ends.
	Starts     View
	Parents    View // optional, like Splits: b·cells + i for a row in cell i of set b, or −1 for a row in none
	CellSplits View // optional, batch × cells × 1: the split of each cell's first row, or −1 for an empty cell
	Splits     View // batch × n × 1, from [SortPoints], or the CellSplits of a greater depth
	Depths     View // a value for each set
}

// Operands implements [Op].
func (op Cells) Operands() (reads, writes []View) {
	return []View{op.Splits, op.Depths}, []View{op.Starts, op.Parents, op.CellSplits}
}

func (op Cells) check(c *checker) {
	batch, cells := op.Splits.Batch, max(op.Starts.Rows-1, 0)
	c.packed("Splits", op.Splits, Int32, batch, op.Splits.Rows, 1)
	c.packed("Starts", op.Starts, Int32, batch, cells+1, 1)
	c.vector("Depths", op.Depths, Int32, batch)
	if op.Parents.Present() {
		c.packed("Parents", op.Parents, Int32, batch, op.Splits.Rows, 1)
	}
	if op.CellSplits.Present() {
		c.packed("CellSplits", op.CellSplits, Int32, batch, cells, 1)
	}
}

// SegmentSum adds up runs of rows, in float64: row i of Out is the sum of the rows of X from Starts[i] up to Starts[i+1],
// both clamped to the rows that X has. An empty run gives zeros. All views are contiguous.
type SegmentSum struct {
	Out    View // batch × segments × cols, of X's type or float64
	X      View // batch × n × cols
	Starts View // batch × (segments+1) × 1, int32

	// Centroids takes X for a weighted set and gives another: each run's weighted mean and total weight,
	// or zeros if that total is 0.
	Centroids bool
}

// Operands implements [Op].
func (op SegmentSum) Operands() (reads, writes []View) {
	return []View{op.X, op.Starts}, []View{op.Out}
}

func (op SegmentSum) check(c *checker) {
	t := c.float("X", op.X)
	c.contiguous("X", op.X)
	if op.Out.DType() == Float64 {
		t = Float64
	}
	c.packed("Out", op.Out, t, op.X.Batch, op.Out.Rows, op.X.Cols)
	c.packed("Starts", op.Starts, Int32, op.X.Batch, op.Out.Rows+1, 1)
}
