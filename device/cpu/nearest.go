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
	shape, sets, n := shapeTree(op.Y), op.X.Batch, op.X.Rows
	forest, searches := reserveParts[T](p, sets, shape.size()), planSearches[T](p, &shape)
	return sequence(
		p.parallel(sets*shape.blocks(), grainFor(32*blockRows), func(_, lo, hi int) {
			for i := lo; i < hi; i++ {
				set, block := i/shape.blocks(), i%shape.blocks()
				tree := treeAt(&shape, forest, set)
				tree.load(block, from(y, set*op.Y.Rows*op.Y.Cols), nil)
				tree.encloseBlock(block)
			}
		}),
		p.parallel(sets, grainFor(shape.points), func(_, lo, hi int) {
			for set := lo; set < hi; set++ {
				treeAt(&shape, forest, set).encloseBlocks()
			}
		}),
		p.parallel(sets*n, 4*blockRows, func(thread, lo, hi int) {
			var s search[T]
			for i := lo; i < hi; i++ {
				if i == lo || i%n == 0 {
					s = searches(thread, treeAt(&shape, forest, i/n))
				}
				distance[i] = s.nearest(x[i*op.X.Cols:], 1)
				index[i] = s.best
			}
		}),
	)
}

// search finds nearest points by branch and bound. Each answer is the first guess at the next.
type search[T float] struct {
	tree  boxTree[T]
	sieve sieveKernel[T]
	query []T     // for the sieve: the least squared distance so far, a little enlarged, and the point twice
	lists []int32 // a group and its items, for each level
	best  int32
	least T
}

// planSearches returns a function that gives a thread its search.
func planSearches[T float](p *planner, shape *treeShape) func(thread int, tree boxTree[T]) search[T] {
	kernel := chooseSieve[T](p, shape)
	queries, lists := reservePerThread[T](p, 2*shape.dims+1), reservePerThread[int32](p, (shape.top()+1)*(fan+1))
	return func(thread int, tree boxTree[T]) search[T] {
		clear(queries.part(thread))
		return search[T]{tree: tree, sieve: kernel, query: queries.part(thread), lists: lists.part(thread), best: -1}
	}
}

func chooseSieve[T float](p *planner, shape *treeShape) sieveKernel[T] {
	if shape.dims > spaceDims {
		return sieve[T]
	}
	return choose(p, sieveKernel[T](sieve[T]))
}

// nearest returns the squared distance to the point whose coordinates lie step apart.
func (s *search[T]) nearest(point []T, step int) T {
	for k := range s.tree.d {
		s.query[1+k], s.query[1+s.tree.dims+k] = point[k*step], point[k*step]
	}
	if s.best < 0 {
		s.accept(-1, T(math.Inf(1)))
	} else {
		s.accept(s.best, s.distance(0, s.best))
	}
	s.visit(s.tree.top(), 0)
	return s.least
}

// accept leaves the sieve a margin, since it may round otherwise and must let ties through.
func (s *search[T]) accept(i int32, distance T) {
	s.best, s.least, s.query[0] = i, distance, finite(distance*(1+1e-5))
}

func (s *search[T]) distance(level int, i int32) (sum T) {
	item, high := s.tree.item(level, int(i)), s.tree.high(level)
	for k, x := range s.query[1 : 1+s.tree.d] {
		gap := max(item[(k+1)*fan]-x, x-item[(k+1)*fan+high], 0)
		sum += gap * gap
	}
	return sum
}

// visit searches the items of a group, the nearest first.
func (s *search[T]) visit(level int, group int32) {
	t, list := s.tree, s.lists[level*(fan+1):][:fan+1]
	list[fan] = group
	items := list[:s.sieve(list[:fan], list[fan:], t.level(level), s.query, t.stride(level), t.high(level), fan)]
	if level > 0 && len(items) == 1 {
		s.visit(level-1, items[0])
		return
	}
	var distances [fan]T
	for i, item := range items {
		distance := s.distance(level, item)
		if level == 0 {
			if distance < s.least || distance == s.least && item < s.best {
				s.accept(item, distance)
			}
			continue
		}
		for ; i > 0 && distances[i-1] > distance; i-- {
			distances[i], items[i] = distances[i-1], items[i-1]
		}
		distances[i], items[i] = distance, item
	}
	for i := 0; level > 0 && i < len(items) && distances[i] <= s.least; i++ {
		s.visit(level-1, items[i])
	}
}
