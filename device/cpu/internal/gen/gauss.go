package main

import (
	"math"
	"math/bits"
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

func init() {
	define("gauss", "encloseKernel", generateEnclose)
	define("gauss", "sieveKernel", generateSieve)
	define("gauss", "gaussKernel", generateGauss)
}

// field returns the offset in bytes of a field in a group of points or boxes.
func (k *kernel) field(i int) int { return i * valueOf(k.pkg, "fan") * k.size }

// useAVX2 is for kernels that work on one group, which in float32 fills no wider vector.
func (k *kernel) useAVX2() {
	if k.wide() {
		k.instructionSet, k.lanes = avx2, avx2.bytes/k.size
	}
}

func generateEnclose(k *kernel) {
	k.useAVX2()
	k.inBytes("stride", "high")
	boxes, group, high := k.get("boxes"), k.get("groups"), k.get("high")
	above, below := k.load(k.constant(math.Inf(1))), k.load(k.constant(math.Inf(-1)))
	k.repeat(k.get("count"), func() {
		// extreme folds a field of the present items into a field of the box.
		extreme := func(name string, neutral register, from mem, field int) {
			v := neutral
			for part := 0; part < k.field(1); part += k.bytes {
				present := k.compare(below, less, at(group, part))
				v = k.result(name, k.pick(present, from.Offset(part), neutral), v)
			}
			k.storeFirst(k.fold(name, v), at(boxes, k.field(field)))
		}
		extreme("VMAX", below, at(group, 0), 0)
		for axis := 1; axis <= 3; axis++ {
			extreme("VMIN", above, at(group, k.field(axis)), axis)
			extreme("VMAX", below, mem{Base: group, Index: high, Scale: 1, Disp: k.field(axis)}, 3+axis)
		}
		k.ADDQ(k.arg("stride"), group)
		k.ADDQ(imm(k.size), boxes)
	})
}

// generateSieve tests a group at a time, and turns the mask of the result into a list through a table, without a branch.
func generateSieve(k *kernel) {
	k.useAVX2()
	k.inBytes("stride", "high")
	query, out, groups, count := k.get("query"), k.get("out"), k.get("groups"), k.integer(imm(0))
	var bounds []register
	for i := range 7 {
		bounds = append(bounds, k.splat(at(query, i*k.size)))
	}
	lanesOf, level, high, zero, left := k.GP64(), k.get("level"), k.get("high"), k.zero(), k.get("groups_len")
	k.LEAQ(k.table("setBits", setBits()), lanesOf)
	k.ifSet(left, func() {
		k.repeat(left, func() {
			index, mask := k.GP64(), k.GP64()
			k.MOVLQSX(at(groups, 0), index)
			group := k.product(index, k.arg("stride"))
			k.ADDQ(level, group)
			for part := 0; part < k.field(1); part += k.bytes {
				sum := k.zero()
				for axis := 1; axis <= 3; axis++ {
					below := k.sub(k.load(at(group, k.field(axis)+part)), bounds[3+axis])
					above := k.sub(bounds[axis], mem{Base: group, Index: high, Scale: 1, Disp: k.field(axis) + part})
					gap := k.max(k.max(below, zero), above)
					k.addProduct(sum, gap, gap)
				}
				passed := k.compare(bounds[0], atLeast, k.sub(sum, at(group, part)))
				if part == 0 {
					k.packed("VMOVMSK", passed, mask.As32())
					continue
				}
				more := k.GP64()
				k.packed("VMOVMSK", passed, more.As32())
				k.SHLQ(shift(part/k.size), more)
				k.ORQ(more, mask)
			}
			items, first := k.vector(), k.vector()
			k.IMULQ(k.arg("scale"), index)
			k.VMOVD(index.As32(), narrow(first, 16))
			k.VPBROADCASTD(narrow(first, 16), first)
			for part := 0; part < 4*valueOf(k.pkg, "fan"); part += k.bytes {
				k.VPMOVZXBD(mem{Base: lanesOf, Index: mask, Scale: 8, Disp: part / 4}, items)
				k.VPADDD(first, items, items)
				k.VMOVDQU(items, mem{Base: out, Index: count, Scale: 4, Disp: part})
			}
			k.POPCNTQ(mask, mask)
			k.ADDQ(mask, count)
			k.ADDQ(imm(4), groups)
		})
	})
	k.Store(count, k.ReturnIndex(0))
}

// setBits returns, for each byte, the places of its set bits, a byte for each.
func setBits() []uint64 {
	table := make([]uint64, 256)
	for mask := 1; mask < len(table); mask++ {
		table[mask] = table[mask&(mask-1)]<<8 | uint64(bits.TrailingZeros(uint(mask)))
	}
	return table
}

// exp2Series returns a polynomial for 2ˣ between −½ and ½: the minimax one for float32, and Taylor's for float64.
func (k *kernel) exp2Series() []float64 {
	taylor := make([]float64, 13)
	for i := range taylor {
		taylor[i] = math.Pow(math.Ln2, float64(i)) / math.Gamma(float64(i+1))
	}
	return either(k, []float64{1, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727}, taylor)
}

// generateGauss has a row in each lane, and broadcasts one column after another. A pair's whole chain of instructions is too
// long for the processor to overlap enough of them, so it takes three loops, which pass h and exp(−gamma·h) through work.
func generateGauss(k *kernel) {
	k.flushDenormals()
	for part := 0; part < k.field(1); part += k.bytes {
		k.CMPB(k.arg("slack"), operand.U8(0))
		k.branch(k.JNE, func() { k.pairDistances(part, false) }, func() { k.pairDistances(part, true) })
		k.pairGaussians()
		k.pairSums(part)
	}
}

// rate returns the factor that turns h into a power of two.
func (k *kernel) rate() register { return k.mul(k.splat(k.arg("gamma")), k.constant(-math.Log2E)) }

// pairs emits a loop over the list, two columns at a time. body gets which of the two it has, the column's fields,
// and its place in work, where h comes first and the Gaussian next.
func (k *kernel) pairs(body func(which int, column func(field int) register, work mem)) {
	columns, list, left, work := k.get("columns"), k.get("list"), k.get("list_len"), k.get("work")
	step := func(count int) {
		for which := range count {
			offset := k.GP64()
			k.MOVL(at(list, 4*which), offset.As32())
			body(which, func(field int) register {
				return k.splat(mem{Base: columns, Index: offset, Scale: uint8(k.size), Disp: k.field(field)})
			}, at(work, 2*which*k.bytes))
		}
		k.ADDQ(imm(4*count), list)
		k.ADDQ(imm(2*count*k.bytes), work)
	}
	k.SHRQ(shift(1), left)
	k.unless(k.JCC, func() { step(1) })
	k.ifSet(left, func() { k.repeat(left, func() { step(2) }) })
}

// pairDistances caps h where the Gaussian would leave the normal numbers.
func (k *kernel) pairDistances(part int, slack bool) {
	row, farthest := k.tileRows(part), k.div(k.load(k.constant(2-k.exponentBias())), k.rate())
	k.pairs(func(_ int, column func(int) register, work mem) {
		delta := k.sub(column(1), row[1])
		h := k.mul(delta, delta)
		for axis := 2; axis <= 3; axis++ {
			delta = k.sub(column(axis), row[axis])
			k.addProduct(h, delta, delta)
		}
		if slack {
			h = k.sub(h, k.add(column(0), row[0]))
		}
		k.store(k.min(h, farthest), work)
	})
}

// pairGaussians splits each power of two at the nearest whole number, which the rounder leaves in the lowest bits.
// It takes several vectors in step, and may run past the end of the list.
func (k *kernel) pairGaussians() {
	together := valueOf(k.pkg, "gaussOverrun") + 1
	rate, rounder, series := k.rate(), k.load(k.constant(math.Ldexp(1.5, k.mantissaBits()))), k.exp2Series()
	work, left := k.get("work"), k.get("list_len")
	k.ADDQ(imm(together-1), left)
	k.SHRQ(log2(together), left)
	k.repeat(left, func() {
		rounded, fraction, e := make([]register, together), make([]register, together), make([]register, together)
		for i := range together {
			rounded[i] = k.addProduct(k.load(rounder), rate, at(work, 2*i*k.bytes))
		}
		for i := range together {
			fraction[i] = k.sub(rounded[i], rounder)
			k.packed("VFMSUB231", at(work, 2*i*k.bytes), rate, fraction[i])
		}
		for term, c := range slices.Backward(series) {
			c := k.load(k.constant(c))
			for i := range together {
				if term == len(series)-1 {
					e[i] = k.load(c)
				} else {
					k.mulAdd(e[i], fraction[i], c)
				}
			}
		}
		for i := range together {
			k.store(k.whole("VPADD", k.power(rounded[i]), e[i]), at(work, (2*i+1)*k.bytes))
		}
		k.ADDQ(imm(2*together*k.bytes), work)
	})
}

// pairSums keeps two sets of sums, so that neither waits for its last addition.
func (k *kernel) pairSums(part int) {
	var totals [2][5]register
	for i := range 5 {
		totals[0][i], totals[1][i] = k.zero(), k.zero()
	}
	row := k.tileRows(part)
	k.pairs(func(which int, column func(int) register, work mem) {
		total, e := totals[which], k.mul(column(4), work.Offset(k.bytes))
		k.packed("VADD", e, total[0], total[0])
		k.addProduct(total[1], e, work)
		for axis := 1; axis <= 3; axis++ {
			k.addProduct(total[1+axis], e, k.sub(column(axis), row[axis]))
		}
	})
	sums := k.get("sums")
	for i := range 5 {
		k.addWidened(k.add(totals[0][i], totals[1][i]), at(sums, 8*(i*valueOf(k.pkg, "blockRows")+part/k.size)))
	}
}

// tileRows loads the slack and the coordinates of a vector's worth of rows, which for sixteen lie in two groups.
func (k *kernel) tileRows(part int) []register {
	rows, fields := k.get("rows"), make([]register, 4)
	for i := range fields {
		from := at(rows, k.field(i)+part)
		if k.bytes <= k.field(1) {
			fields[i] = k.load(from)
			continue
		}
		fields[i] = k.vector()
		k.VMOVUPS(from, narrow(fields[i], 32))
		k.VINSERTF32X8(operand.U8(1), from.Offset(k.field(5)), fields[i], fields[i])
	}
	return fields
}

// addWidened adds a vector's lanes to as many float64 in memory.
func (k *kernel) addWidened(v register, to mem) {
	halves := []register{v}
	if k.size == 4 {
		halves = []register{k.vector(), k.vector()}
		half := max(k.bytes/2, 16)
		if k.bytes == 16 {
			k.VUNPCKHPD(v, v, halves[1])
		} else {
			k.emit(map[bool]string{false: "VEXTRACTF128", true: "VEXTRACTF32X8"}[k.wide()], operand.U8(1), v, narrow(halves[1], half))
		}
		k.VCVTPS2PD(narrow(v, half), halves[0])
		k.VCVTPS2PD(narrow(halves[1], half), halves[1])
	}
	for i, half := range halves {
		k.VADDPD(to.Offset(i*k.bytes), half, half)
		k.VMOVUPD(half, to.Offset(i*k.bytes))
	}
}
