package cpu

import (
	"math"

	"github.com/warpfit/warpfit/device"
)

func init() {
	registerFloat(func(op device.Nearest) device.View { return op.X }, planNearest[float32], planNearest[float64])
}

func planNearest[T float](p *planner, op device.Nearest) task {
	x, y, index, distance := elements[T](op.X), elements[T](op.Y), elements[int32](op.Index), elements[T](op.Distance)
	rows, columns, sets := shapeTree[T](p, op.X), shapeTree[T](p, op.Y), op.X.Batch
	forest, finders := reserveParts[T](p, sets, columns.size), planFinders[T](p, columns.dims, columns.blocks)
	// The rows pass through a tree of a single block.
	whole, last := op.X, op.X
	whole.Rows, last.Rows = blockRows, rows.points-(rows.blocks-1)*blockRows
	wholeShape, lastShape := shapeTree[T](p, whole), shapeTree[T](p, last)
	blocks := reservePerThread[T](p, wholeShape.size)
	return sequence(
		p.parallel(sets*columns.blocks, 64, func(_, lo, hi int) {
			for i := lo; i < hi; i++ {
				set, block := i/columns.blocks, i%columns.blocks
				columns.in(forest, set).load(block, from(y, set*op.Y.Rows*op.Y.Cols), nil)
				columns.in(forest, set).encloseBlock(block)
			}
		}),
		p.parallel(sets, grainFor(columns.blocks), func(_, lo, hi int) {
			for set := lo; set < hi; set++ {
				columns.in(forest, set).encloseBlocks()
			}
		}),
		p.parallel(sets*rows.blocks, 4, func(thread, lo, hi int) {
			for i := lo; i < hi; i++ {
				set, block, tree := i/rows.blocks, i%rows.blocks, wholeShape.in(blocks, thread)
				if block == rows.blocks-1 {
					tree.treeShape = lastShape
				}
				first := set*rows.points + block*blockRows
				tree.load(0, x[first*op.X.Cols:], nil)
				s := newSearch(finders(thread), tree, 0, columns.in(forest, set))
				for r := range tree.points {
					distance[first+r] = s.nearest(tree.item(0, r))
					index[first+r] = s.best
				}
			}
		}),
	)
}

// search finds the nearest points to those of one block. Each answer is the first guess at the next.
//
// Where the sets lie on each other, the answers are in the few blocks round this one, which are listed once.
// A point that has none there is left to branch and bound.
type search[T float] struct {
	finder[T]
	tree   boxTree[T]
	radius T // squared: every block within it of a present row is in near
	best   int32
	least  T
}

func newSearch[T float](f finder[T], rows boxTree[T], block int, tree boxTree[T]) search[T] {
	s := search[T]{finder: f, tree: tree, best: -1}
	rows.encloseBlock(block)
	if !s.aim(rows.item(blockLevel, block), 1, 0) {
		return s
	}
	// The smallest group tells the spacing, even if the block has a jump in it.
	s.radius = T(math.Inf(1))
	for g := range fan {
		box, diagonal := rows.item(1, block*fan+g), T(0)
		for k := fan; k <= rows.dims*fan; k += fan {
			diagonal += (box[k+rows.dims*fan] - box[k]) * (box[k+rows.dims*fan] - box[k])
		}
		s.radius = smaller(s.radius, diagonal)
	}
	s.query[0] = widened(s.radius)
	if s.findBlocks(tree); len(s.near) > 256 {
		s.near = s.near[:0]
	}
	return s
}

// widened leaves the sieve a margin, since it may round otherwise and must let ties through.
func widened[T float](limit T) T { return finite(limit * (1 + 1e-5)) }

// nearest returns the squared distance to a point of the block.
func (s *search[T]) nearest(point []T) T {
	t := s.tree
	for k := range t.dims {
		s.query[1+k], s.query[1+t.dims+k] = point[(k+1)*fan], point[(k+1)*fan]
	}
	if s.least = T(math.Inf(1)); s.best >= 0 {
		s.least = s.distance(0, s.best)
	}
	if point[0] >= 0 && s.radius > 0 && len(s.near) > 0 {
		s.query[0] = widened(smaller(s.least, s.radius))
		for groups := t.sift(s.spare, s.near, 1, s.query, fan); len(groups) > 0; groups = groups[min(len(groups), runGroups):] {
			s.consider(t.sift(s.listed, groups[:min(len(groups), runGroups)], 0, s.query, fan))
		}
		if s.least <= s.radius {
			return s.least
		}
	}
	s.visit(t.top(), 0)
	return s.least
}

func (s *search[T]) consider(points []int32) {
	for _, i := range points {
		if distance := s.distance(0, i); distance < s.least || distance == s.least && i < s.best {
			s.best, s.least = i, distance
		}
	}
}

func (s *search[T]) distance(level int, i int32) (sum T) {
	item, high := s.tree.item(level, int(i)), s.tree.levels[level].high
	for k, x := range s.query[1 : 1+s.tree.d] {
		gap := x - item[(k+1)*fan]
		if level > 0 {
			gap = max(-gap, x-item[(k+1)*fan+high], 0)
		}
		sum += gap * gap
	}
	return sum
}

// visit searches the items of a group, the nearest first.
func (s *search[T]) visit(level int, group int32) {
	s.listed[0], s.query[0] = group, widened(s.least)
	items := s.tree.sift(s.spare[level*fan:], s.listed[:1], level, s.query, fan)
	if level == 0 {
		s.consider(items)
		return
	}
	var distances [fan]T
	for i, item := range items {
		distance := s.distance(level, item)
		for ; i > 0 && distances[i-1] > distance; i-- {
			distances[i], items[i] = distances[i-1], items[i-1]
		}
		distances[i], items[i] = distance, item
	}
	for i := 0; i < len(items) && distances[i] <= s.least; i++ {
		s.visit(level-1, items[i])
	}
}
