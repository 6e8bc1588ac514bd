package cpu

import (
	"math"
	"math/bits"

	"github.com/warpfit/warpfit/device"
)

func init() {
	registerFloat(func(op device.SortPoints) device.View { return op.Points }, planSortPoints[float32], planSortPoints[float64])
}

// keyed is a row and its place on the curve.
type keyed struct {
	key uint64
	row int32
}

const absentKey = 1 << 63

// sortShare is the most rows that one thread sorts. Longer runs are split by their leading bits first.
const sortShare = 1 << 15

func planSortPoints[T float](p *planner, op device.SortPoints) task {
	points, out := elements[T](op.Points), elements[T](op.Out)
	order, splits, counts := elements[int32](op.Order), elements[int32](op.Splits), elements[int32](op.Counts)
	sets, n, cols := op.Points.Batch, op.Points.Rows, op.Points.Cols
	curve := newCurve(cols-1, op.Low, op.Side)
	keys, spare := reserve[keyed](p, sets*n), reserve[keyed](p, sets*n)

	sortSets := p.parallel(sets, grainFor(32*n), func(_, lo, hi int) {
		for b := lo; b < hi; b++ {
			sortKeys(keys.part(0)[b*n:][:n], spare.part(0)[b*n:][:n])
		}
	})
	if n > sortShare {
		sortSets = planLongSorts(p, keys, spare, sets, n)
	}
	return sequence(
		p.parallel(sets*n, grainFor(16), func(_, lo, hi int) {
			for i, keys := lo, keys.part(0); i < hi; i++ {
				keys[i] = keyed{keyOf(curve, points[i*cols:][:cols]), int32(i)}
			}
		}),
		sortSets,
		p.parallel(sets*n, grainFor(16), func(_, lo, hi int) {
			for i, keys, first := lo, keys.part(0), lo/n*n; i < hi; i++ {
				if i == first+n {
					first = i
				}
				for k, v := range points[int(keys[i].row)*cols:][:cols] {
					out[i*cols+k] = v
				}
				order[i], splits[i] = keys[i].row-int32(first), 0
				if keys[i].key >= absentKey {
					splits[i] = -1
				} else if i > first {
					splits[i] = int32(bits.LeadingZeros64(keys[i].key ^ keys[i-1].key))
				}
			}
		}),
		p.parallel(sets, grainFor(n), func(_, lo, hi int) {
			for b := lo; b < hi; b++ {
				var histogram [device.PointDepth + 2]int32
				for _, split := range splits[b*n:][:n] {
					histogram[split+1]++
				}
				var cells int32
				for depth, more := range histogram[1:] {
					cells += more
					counts[b*(device.PointDepth+1)+depth] = cells
				}
			}
		}),
	)
}

// curve turns points into keys.
type curve struct {
	low, scale, last float64
	d, bits          int
	spread           [1 << curveDigit]uint64 // a number, with its bits d apart
}

const curveDigit = 7

func newCurve(d int, low, side float64) *curve {
	c := &curve{low: low, d: d, bits: device.KeyBits(d)}
	c.scale, c.last = math.Ldexp(1, c.bits)/side, math.Ldexp(1, c.bits)-1
	for i := 1; i < len(c.spread); i++ {
		c.spread[i] = c.spread[i>>1]<<d | uint64(i&1)
	}
	return c
}

func keyOf[T float](c *curve, point []T) (key uint64) {
	const mask = 1<<curveDigit - 1
	step := uint(curveDigit * c.d)
	for _, x := range point[:c.d] {
		cell := int64(smaller(larger(0, (float64(x)-c.low)*c.scale), c.last))
		key = key<<1 | c.spread[cell&mask] | c.spread[cell>>curveDigit&mask]<<step | c.spread[cell>>(2*curveDigit)&mask]<<(2*step)
	}
	key <<= 63 - c.bits*c.d
	if point[c.d] == 0 {
		key |= absentKey
	}
	return key
}

// sortKeys is a stable radix sort from the highest bit in which the keys differ.
func sortKeys(keys, spare []keyed) {
	if len(keys) > 24 {
		splitKeys(keys, spare, func(lo, hi int) { sortKeys(keys[lo:hi], spare[lo:hi]) })
		return
	}
	for i, k := range keys {
		for ; i > 0 && keys[i-1].key > k.key; i-- {
			keys[i] = keys[i-1]
		}
		keys[i] = k
	}
}

// splitKeys orders keys by their leading digit that varies, and calls rest on each run that is left to sort.
func splitKeys(keys, spare []keyed, rest func(lo, hi int)) {
	const maxDigit = 9
	var differ uint64
	for _, k := range keys {
		differ |= k.key ^ keys[0].key
	}
	if differ == 0 {
		return
	}
	digit := min(maxDigit, bits.Len(uint(len(keys))))
	shift, mask := max(0, bits.Len64(differ)-digit)&63, uint64(1)<<digit-1
	var places [1 << maxDigit]int32
	for _, k := range keys {
		places[k.key>>shift&mask]++
	}
	var place int32
	for i, count := range places[:mask+1] {
		places[i], place = place, place+count
	}
	for _, k := range keys {
		spare[places[k.key>>shift&mask]] = k
		places[k.key>>shift&mask]++
	}
	copy(keys, spare)
	start := 0
	for _, end := range places[:mask+1] {
		if int(end) > start+1 {
			rest(start, int(end))
		}
		start = int(end)
	}
}

// planLongSorts splits the sets in rounds, every run of a round at once, until the runs are short enough to finish.
func planLongSorts(p *planner, keys, spare scratch[keyed], sets, n int) task {
	type run struct{ lo, hi int }
	var runs []run
	longer := make([][]run, p.team.size())
	round := &loop{grain: 1, body: func(thread, i, _ int) {
		first, keys, spare := runs[i].lo, keys.part(0)[runs[i].lo:runs[i].hi], spare.part(0)[runs[i].lo:runs[i].hi]
		if len(keys) <= sortShare {
			sortKeys(keys, spare)
			return
		}
		splitKeys(keys, spare, func(lo, hi int) { longer[thread] = append(longer[thread], run{first + lo, first + hi}) })
	}}
	team := p.team
	team.start()
	return func() {
		for b := range sets {
			runs = append(runs, run{b * n, (b + 1) * n})
		}
		for len(runs) > 0 {
			round.n = len(runs)
			team.run(round)
			runs = runs[:0]
			for thread := range longer {
				runs, longer[thread] = append(runs, longer[thread]...), longer[thread][:0]
			}
		}
	}
}
