package cpu

import (
	"math"

	"github.com/warpfit/warpfit/device"
)

// fan is the number of points, or of boxes, in a group. A group is stored field by field, fan values to a field:
//
//	points: slack, the coordinates, weight
//	boxes:  slack, the low corner, the high corner
//
// Slack is taken off the squared distance to a point, and is −Inf for an absent one. A box has its contents' largest.
const fan = 8

// spaceDims is the number of coordinates that the vector kernels work in. Points with fewer are padded with zeros.
const spaceDims = 3

// treeShape lays out a weighted set as groups of points (level 0), a box round each group (level 1), a box round each
// group of those, and so on up to a single group. Neighbouring rows share boxes, so the tree is only as tight as their order.
type treeShape struct {
	points, d, dims int   // dims is d with its padding
	starts          []int // where each level begins, and then the size of the tree
}

// The rows of a set are worked on in blocks, which are the contents of one box of blockLevel.
const (
	blockLevel = 2
	blockRows  = fan * fan
)

func shapeTree(set device.View) treeShape {
	s := treeShape{points: set.Rows, d: set.Cols - 1, dims: max(set.Cols-1, spaceDims), starts: []int{0}}
	for level, groups := 0, s.blocks()*fan; ; level, groups = level+1, ceilDiv(groups, fan) {
		s.starts = append(s.starts, s.starts[level]+groups*s.stride(level))
		if groups == 1 && level >= blockLevel {
			return s
		}
	}
}

func (s *treeShape) blocks() int { return max(1, ceilDiv(s.points, blockRows)) }
func (s *treeShape) top() int    { return len(s.starts) - 2 }
func (s *treeShape) size() int   { return s.starts[len(s.starts)-1] }

// stride returns the number of values in a group.
func (s *treeShape) stride(level int) int {
	if level == 0 {
		return fan * (s.dims + 2)
	}
	return fan * (2*s.dims + 1)
}

// high returns the distance from a low corner to its high one, which for a point is itself.
func (s *treeShape) high(level int) int { return min(level, 1) * s.dims * fan }

func (s *treeShape) groups(level int) int {
	return (s.starts[level+1] - s.starts[level]) / s.stride(level)
}

// boxTree is a set, laid out in scratch.
type boxTree[T float] struct {
	*treeShape
	values []T
}

func treeAt[T float](shape *treeShape, forest scratch[T], i int) boxTree[T] {
	return boxTree[T]{shape, forest.part(i)}
}

func (t boxTree[T]) level(level int) []T { return t.values[t.starts[level]:t.starts[level+1]] }

// item returns the values from point or box i on. Its field f is at f·fan.
func (t boxTree[T]) item(level, i int) []T {
	return t.values[t.starts[level]+i/fan*t.stride(level)+i%fan:]
}

// load fills a block with the rows of a set, moved by the d × (d+1) matrix [A b] unless that is nil.
func (t boxTree[T]) load(block int, set []T, move []float64) {
	d, first := t.d, block*blockRows
	groups := t.item(0, first)[:fan*t.stride(0)]
	clear(groups)
	for i := range blockRows {
		point := groups[i/fan*t.stride(0)+i%fan:]
		if first+i >= t.points || set[(first+i)*(d+1)+d] == 0 {
			point[0] = T(math.Inf(-1))
			continue
		}
		row := set[(first+i)*(d+1):][:d+1]
		point[(t.dims+1)*fan] = row[d]
		for k, x := range row[:d] {
			if move != nil {
				a := move[k*(d+1):][:d+1]
				sum := a[d]
				for j, y := range row[:d] {
					sum += a[j] * float64(y)
				}
				x = T(sum)
			}
			point[(k+1)*fan] = x
		}
	}
}

// enclose sets box i of a level from the group below it, or makes it empty if there is no such group.
func (t boxTree[T]) enclose(level, i int) {
	box, inf := t.item(level, i), T(math.Inf(1))
	var group []T
	slacks := &[fan]T{-inf, -inf, -inf, -inf, -inf, -inf, -inf, -inf}
	if i < t.groups(level-1) {
		group = t.item(level-1, i*fan)
		slacks = (*[fan]T)(group)
	}
	box[0] = -inf
	for _, slack := range slacks {
		box[0] = larger(box[0], slack)
	}
	for k := fan; k <= t.dims*fan; k += fan {
		low, high := inf, -inf
		for lane, slack := range slacks {
			if slack > -inf {
				low, high = smaller(low, group[k+lane]), larger(high, group[k+lane+t.high(level-1)])
			}
		}
		box[k], box[k+t.high(level)] = low, high
	}
}

// encloseBlock sets the boxes of a block.
func (t boxTree[T]) encloseBlock(block int) {
	for i := range fan {
		t.enclose(1, block*fan+i)
	}
	t.enclose(blockLevel, block)
}

// encloseBlocks sets the boxes that are left once every block has its own.
func (t boxTree[T]) encloseBlocks() {
	for level, first := blockLevel, t.blocks(); level <= t.top(); level, first = level+1, 0 {
		for i := first; i < t.groups(level)*fan; i++ {
			t.enclose(level, i)
		}
	}
}

// smaller and larger skip the care that min and max take over NaN and signed zeros, which costs more than the comparison.
func smaller[T float](a, b T) T {
	if b < a {
		return b
	}
	return a
}

func larger[T float](a, b T) T {
	if b > a {
		return b
	}
	return a
}

// sieveKernel lists the items, among some groups of a level, whose squared distance from a box, less their slack,
// is at most a limit. query holds that limit, the box's low corner and its high one. For lane l of group g it writes
// g·scale + l to out, which has room for every lane, and it returns how many it wrote.
type sieveKernel[T float] func(out, groups []int32, level, query []T, stride, high, scale int) int

func sieve[T float](out, groups []int32, level, query []T, stride, high, scale int) int {
	n, dims := 0, len(query)/2
	for _, g := range groups {
		group := level[int(g)*stride:][:stride]
		var sums [fan]T
		for k := 1; k <= dims; k++ {
			lows, highs := (*[fan]T)(group[k*fan:]), (*[fan]T)(group[k*fan+high:])
			for lane := range sums {
				gap := max(lows[lane]-query[dims+k], query[k]-highs[lane], 0)
				sums[lane] += gap * gap
			}
		}
		for lane, sum := range sums {
			if sum-group[lane] <= query[0] {
				out[n] = g*int32(scale) + int32(lane)
				n++
			}
		}
	}
	return n
}

// sift runs a sieve on groups of one level of the tree. It gives groups of the level below or, at level 0, points as offsets.
func (t boxTree[T]) sift(kernel sieveKernel[T], out, groups []int32, level int, query []T) []int32 {
	scale := fan
	if level == 0 {
		scale = t.stride(0)
	}
	return out[:kernel(out, groups, t.level(level), query, t.stride(level), t.high(level), scale)]
}

// finite returns a limit that the absent, at an infinite distance, are beyond.
func finite[T float](limit T) T {
	if sizeOf[T]() == 4 {
		return min(limit, math.MaxFloat32)
	}
	return T(min(float64(limit), math.MaxFloat64))
}
