package main

import (
	"math"
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
)

func init() {
	define("gauss", "sieveKernel", generateSieve)
	define("gauss", "gaussKernel", func(k *kernel) {
		k.flushDenormals()
		k.CMPB(k.arg("slack"), operand.U8(0))
		k.branch(k.JNE, func() { generateGauss(k, false) }, func() { generateGauss(k, true) })
	})
}

// field returns the offset in bytes of a field in a group of points or boxes.
func (k *kernel) field(i int) int { return i * valueOf(k.pkg, "fan") * k.size }

// generateSieve tests a group at a time, and turns the mask of the result into a list through a table, without a branch.
func generateSieve(k *kernel) {
	k.instructionSet, k.lanes = avx2, avx2.bytes/k.size // a group of float32 fills no wider vector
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
				k.SHLQ(shift(k.lanes), more)
				k.ORQ(more, mask)
			}
			items, first := k.vector(), k.vector()
			k.IMULQ(k.arg("scale"), index)
			k.VMOVD(index.As32(), narrow(first, 16))
			k.VPBROADCASTD(narrow(first, 16), first)
			k.VPMOVZXBD(mem{Base: lanesOf, Index: mask, Scale: 8}, items)
			k.VPADDD(first, items, items)
			k.VMOVDQU(items, mem{Base: out, Index: count, Scale: 4})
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

// generateGauss keeps a vector of rows and their five sums in registers, and broadcasts one column after another.
func generateGauss(k *kernel, slack bool) {
	// A constant takes a register where there are enough, and otherwise stays in memory.
	keep := func(value op) op {
		if k.wide() {
			return k.load(value)
		}
		if _, inMemory := value.(mem); inMemory {
			return value
		}
		local := k.AllocLocal(k.bytes)
		k.store(value.(register), local)
		return local
	}
	rate := k.mul(k.splat(k.arg("gamma")), k.constant(-math.Log2E))
	farthest, exponent := keep(k.div(k.load(k.constant(2-k.exponentBias())), rate)), keep(rate)
	rounder := keep(k.constant(math.Ldexp(1.5, k.mantissaBits())))
	var series []op
	for _, c := range k.exp2Series() {
		series = append(series, keep(k.constant(c)))
	}
	rows, sums, columns := k.get("rows"), k.get("sums"), k.get("columns")
	for part := 0; part < k.field(1); part += k.bytes {
		var row, total []register
		for i := range 3 {
			row = append(row, k.loadRows(at(rows, k.field(1+i)+part)))
		}
		for range 5 {
			total = append(total, k.zero())
		}
		var rowSlack op
		if slack {
			rowSlack = keep(k.loadRows(at(rows, part)))
		}
		list, left := k.get("list"), k.get("list_len")
		k.repeat(left, func() {
			offset := k.GP64()
			k.MOVL(at(list, 0), offset.As32())
			k.ADDQ(imm(4), list)
			column := func(i int) register {
				return k.splat(mem{Base: columns, Index: offset, Scale: uint8(k.size), Disp: k.field(i)})
			}
			delta := []register{k.sub(column(1), row[0]), k.sub(column(2), row[1]), k.sub(column(3), row[2])}
			h := k.addProduct(k.addProduct(k.mul(delta[0], delta[0]), delta[1], delta[1]), delta[2], delta[2])
			if slack {
				h = k.sub(h, k.add(column(0), rowSlack))
			}
			h = k.min(h, farthest)
			// 2ᵗ = 2ⁿ·2ᶠ for the whole number n nearest to t, which the rounder leaves in the lowest bits.
			rounded := k.addProduct(k.load(rounder), h, exponent)
			fraction := k.sub(rounded, rounder)
			k.packed("VFMSUB231", exponent, h, fraction)
			e := k.load(series[len(series)-1])
			for i := len(series) - 2; i >= 0; i-- {
				k.mulAdd(e, fraction, series[i])
			}
			e = k.mul(k.whole("VPADD", k.power(rounded), e), column(4))
			k.packed("VADD", e, total[0], total[0])
			for i, factor := range append([]register{h}, delta...) {
				k.addProduct(total[1+i], e, factor)
			}
		})
		for i, v := range total {
			k.addWidened(v, at(sums, 8*(i*valueOf(k.pkg, "blockRows")+part/k.size)))
		}
	}
}

// loadRows reads a field of a vector's worth of points, which for sixteen lie in two groups.
func (k *kernel) loadRows(from mem) register {
	if k.bytes <= k.field(1) {
		return k.load(from)
	}
	v := k.vector()
	k.VMOVUPS(from, narrow(v, 32))
	k.VINSERTF32X8(operand.U8(1), from.Offset(k.field(5)), v, v)
	return v
}

// addWidened adds a vector's lanes to as many float64 in memory.
func (k *kernel) addWidened(v register, to mem) {
	halves := []register{v}
	if k.size == 4 {
		halves = []register{k.vector(), k.vector()}
		k.emit(map[bool]string{false: "VEXTRACTF128", true: "VEXTRACTF32X8"}[k.wide()], operand.U8(1), v, narrow(halves[1], k.bytes/2))
		k.VCVTPS2PD(narrow(v, k.bytes/2), halves[0])
		k.VCVTPS2PD(narrow(halves[1], k.bytes/2), halves[1])
	}
	for i, half := range halves {
		k.VADDPD(to.Offset(i*k.bytes), half, half)
		k.VMOVUPD(half, to.Offset(i*k.bytes))
	}
}
