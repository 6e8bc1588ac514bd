package devicetest

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/warpfit/warpfit/device"
)

// curveKey is the key that SortPoints gives a point of a weighted set.
func curveKey(point []float64, low, side float64) uint64 {
	d := len(point) - 1
	cells := math.Ldexp(1, device.KeyBits(d))
	key := uint64(indicator(point[d] == 0)) << 63
	for k, x := range point[:d] {
		cell := uint64(min(max(math.Floor((x-low)*(cells/side)), 0), cells-1))
		for i := range device.KeyBits(d) {
			key |= cell >> (device.KeyBits(d) - 1 - i) & 1 << (62 - i*d - k)
		}
	}
	return key
}

// sortPoints takes points within spread of the origin, of which some are absent and some repeat.
func (f *fixture) sortPoints(batch, n, d int, spread float64) {
	op := device.SortPoints{
		Points: f.fill(f.output("Points", shifted, batch, n, d+1), f.between(-spread, spread)), Low: -1.25, Side: 4,
		Out:   f.output("Out", packed, batch, n, d+1),
		Order: f.alloc("Order", device.Int32, packed, batch, n, 1), Splits: f.alloc("Splits", device.Int32, packed, batch, n, 1),
		Counts: f.alloc("Counts", device.Int32, packed, batch, 1, device.PointDepth+1),
	}
	f.queue(op)
	each(op.Points, func(b, r, c int) {
		if c == d {
			f.put(op.Points, b, r, c, float64(f.rng.IntN(10))*indicator(b != 2))
		} else if r%9 == 8 {
			f.put(op.Points, b, r, c, f.at(op.Points, b, r/2, c))
		}
	})
	for b := range batch {
		points, order, keys := f.set(op.Points, b), make([]int, n), make([]uint64, n)
		for i, point := range points {
			order[i], keys[i] = i, curveKey(point, op.Low, op.Side)
		}
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(keys[i], keys[j]) })
		var counts [device.PointDepth + 1]float64
		for i, row := range order {
			split := 0
			if points[row][d] == 0 {
				split = -1
			} else if i > 0 {
				split = bits.LeadingZeros64(keys[row] ^ keys[order[i-1]])
			}
			for depth := split; split >= 0 && depth < len(counts); depth++ {
				counts[depth]++
			}
			f.expect(op.Order, b, i, 0, float64(row), 0)
			f.expect(op.Splits, b, i, 0, float64(split), 0)
			for c, value := range points[row] {
				f.expect(op.Out, b, i, c, value, 0)
			}
		}
		for depth, count := range counts {
			f.expect(op.Counts, b, 0, depth, count, 0)
		}
	}
}

func sortCases(add addCase) {
	for i, n := range edges(24, 256, 1024, 2048) {
		add(fmt.Sprintf("n=%d", n), func(f *fixture) { f.sortPoints(1+i%2, n, 3, 1) })
	}
	for _, d := range []int{1, 2, 4, 5, 10, 63, 64} {
		add(fmt.Sprintf("d=%d", d), func(f *fixture) { f.sortPoints(3, 70, d, 1) })
	}
	add("clamped", func(f *fixture) { f.sortPoints(1, 300, 2, 5) })
	add("clustered", func(f *fixture) { f.sortPoints(1, 700, 3, 1e-5) })
	add("many-sets", func(f *fixture) { f.sortPoints(70, 30, 3, 1) })
	add.large("long", func(f *fixture) { f.sortPoints(2, 70001, 3, 0.1) })
}

// cells gives set b a depth of 10 + 20·b, and b·n/4 absent rows.
func (f *fixture) cells(batch, n, room int, optional bool) {
	op := device.Cells{
		Splits: f.alloc("Splits", device.Int32, packed, batch, n, 1), Depths: f.alloc("Depths", device.Int32, packed, 1, 1, batch),
		Starts: f.alloc("Starts", device.Int32, packed, batch, room+1, 1),
	}
	if optional {
		op.Parents = f.alloc("Parents", device.Int32, packed, batch, n, 1)
		op.CellSplits = f.alloc("CellSplits", device.Int32, packed, batch, room, 1)
	}
	f.queue(op)
	for b := range batch {
		depth, present := 10+20*b, n-min(b, 4)*n/4
		f.put(op.Depths, 0, 0, b, float64(depth))
		var starts []int
		for i := range n {
			split, parent := -1, -1
			if i < present {
				split = min(i, 1) * (1 + f.rng.IntN(device.PointDepth))
				if split <= depth {
					starts = append(starts, i)
				}
				if len(starts) <= room {
					parent = b*room + len(starts) - 1
				}
			}
			f.put(op.Splits, b, i, 0, float64(split))
			if optional {
				f.expect(op.Parents, b, i, 0, float64(parent), 0)
			}
		}
		for i := range room + 1 {
			start, split := present, -1.0
			if i < len(starts) {
				start, split = starts[i], f.at(op.Splits, b, starts[i], 0)
			}
			f.expect(op.Starts, b, i, 0, float64(start), 0)
			if optional && i < room {
				f.expect(op.CellSplits, b, i, 0, split, 0)
			}
		}
	}
}

func cellCases(add addCase) {
	for i, n := range append(edges(32, 256, 1024, 4096), 0) {
		add(fmt.Sprintf("n=%d", n), func(f *fixture) { f.cells(1+i%5, n, n, i%3 != 2) })
	}
	add("no-room", func(f *fixture) { f.cells(2, 9, 0, true) })
	add("too-little-room", func(f *fixture) { f.cells(3, 300, 60, true) })
	add.large("long", func(f *fixture) { f.cells(2, 300001, 120000, true) })
}

func (f *fixture) segmentSum(batch, n, segments, cols int, out device.DType, centroids bool) {
	op := device.SegmentSum{
		X: f.input("X", shifted, batch, n, cols), Out: f.alloc("Out", out, packed, batch, segments, cols),
		Starts: f.alloc("Starts", device.Int32, packed, batch, segments+1, 1), Centroids: centroids,
	}
	f.queue(op)
	for b := range batch {
		starts := make([]int, segments+1)
		for i := range starts {
			starts[i] = f.rng.IntN(n+5) - 2
		}
		slices.Sort(starts)
		for i, start := range starts {
			f.put(op.Starts, b, i, 0, float64(start))
		}
		for r := range n {
			f.put(op.X, b, r, cols-1, float64(f.rng.IntN(3))/3)
		}
		rows := f.set(op.X, b)
		for i := range segments {
			run := rows[min(max(starts[i], 0), n):min(max(starts[i+1], 0), n)]
			for c := range cols {
				var total, weights tally
				for _, row := range run {
					weight := 1.0
					if centroids && c < cols-1 {
						weight = row[cols-1]
						weights.add(weight, 0)
					}
					total.add(weight*row[c], math.Abs(weight*row[c])*(1+math.Sqrt(float64(len(run)))/8))
				}
				divisor := cmp.Or(weights.sum, 1)
				f.expect(op.Out, b, i, c, total.sum/divisor, total.scale/divisor)
			}
		}
	}
}

func segmentCases(add addCase) {
	sizes := [][4]int{{1, 0, 2, 3}, {1, 5, 0, 3}, {1, 1, 1, 1}, {3, 40, 50, 3}, {2, 300, 33, 4}, {1, 5000, 3, 4}}
	sizes = append(sizes, [4]int{1, 900, 257, 4}, [4]int{2, 70, 9, 40})
	for i, s := range sizes {
		for _, centroids := range []bool{false, true} {
			add(fmt.Sprintf("%dx%dx%dx%d,centroids=%v", s[0], s[1], s[2], s[3], centroids), func(f *fixture) {
				f.segmentSum(s[0], s[1], s[2], s[3], []device.DType{f.dtype, device.Float64}[i%2], centroids)
			})
		}
	}
}
