package main

import (
	"fmt"
	"math"
)

func init() { define("random", "randomKernel", generateRandom) }

const splitMixStep = 0x9e3779b97f4a7c15

// generator runs SplitMix64 in every lane. Its states take 64 bits each, so float32 needs two vectors of them.
type generator struct {
	*kernel
	states []register
}

func generateRandom(k *kernel) {
	g, out, row := newGenerator(k), k.get("out"), k.newRow(k.arg("out_len"))
	first, second := k.splat(k.arg("first")), k.splat(k.arg("second"))
	law := func(value func(hashes []register) register) func() {
		return func() { row.each(1, func(s spot) { s.write(value(g.next()), out) }) }
	}
	k.chooseNamed("law", map[string]func(){
		"device.Uniform":   law(func(h []register) register { return k.mulAdd(g.fraction(h, 40), second, first) }),
		"device.Bernoulli": law(func(h []register) register { return k.keep(k.compare(g.fraction(h, 40), less, first), second) }),
		"device.Normal": law(func(h []register) register {
			u, v := g.fraction(h, 40), g.fraction(h, 0)
			radius := k.result("VSQRT", k.mul(k.log(k.sub(k.load(k.constant(1)), u)), k.constant(-2)))
			return k.mulAdd(k.mul(radius, k.cosTurns(v)), second, first)
		}),
	})
}

// newGenerator deals the elements out so that the low halves of the first vector's lanes and of the second's alternate.
func newGenerator(k *kernel) generator {
	g, vectors, start := generator{kernel: k}, 8/k.size, k.vector()
	k.VPBROADCASTQ(k.arg("state"), start)
	for v := range vectors {
		offsets := make([]uint64, 8)
		for lane := range offsets {
			offsets[lane] = uint64(lane*vectors+v+1) * splitMixStep
		}
		g.states = append(g.states, g.op("VPADDQ", k.table(fmt.Sprintf("lanes%d_%d", v, vectors), offsets), start))
	}
	return g
}

// op emits an instruction by its full name, with a new register as the destination.
func (g generator) op(name string, operands ...op) register {
	v := g.vector()
	g.emit(name, append(operands, v)...)
	return v
}

// next returns the hashes of the states, and moves those on.
func (g generator) next() []register {
	hashes := make([]register, len(g.states))
	scramble := func(z register, bits int) register { return g.result("VXOR", z, g.op("VPSRLQ", shift(bits), z)) }
	g.interleave(len(hashes), func(v int) {
		z := g.times(scramble(g.states[v], 30), 0xbf58476d1ce4e5b9)
		hashes[v] = scramble(g.times(scramble(z, 27), 0x94d049bb133111eb), 31)
		g.VPADDQ(g.words(uint64(g.lanes)*splitMixStep), g.states[v], g.states[v])
	})
	return hashes
}

// times returns the low 64 bits of z·factor, from products of 32 bits.
func (g generator) times(z register, factor uint64) register {
	cross := g.op("VPADDQ", g.op("VPMULUDQ", g.words(factor>>32), z), g.op("VPMULUDQ", g.words(factor), g.op("VPSRLQ", shift(32), z)))
	return g.op("VPADDQ", g.op("VPSLLQ", shift(32), cross), g.op("VPMULUDQ", g.words(factor), z))
}

// fraction returns the 24 bits of the hashes from bit 0 or bit 40 on, over 2²⁴.
func (g generator) fraction(hashes []register, lowest int) register {
	field := func(h register) register {
		if lowest > 0 {
			return g.op("VPSRLQ", shift(lowest), h)
		}
		return g.and(h, g.words(1<<24-1))
	}
	if g.size == 8 { // the lowest bit of 2²⁸ is worth 2⁻²⁴
		return g.sub(g.or(field(hashes[0]), g.constant(0x1p28)), g.constant(0x1p28))
	}
	both := g.or(field(hashes[0]), g.op("VPSLLQ", shift(32), field(hashes[1])))
	return g.mul(g.op("VCVTDQ2PS", both), g.constant(0x1p-24))
}

// cosTurns returns cos 2πv for v in [0, 1], as sin 2πx for x = |v − ½| − ¼.
func (k *kernel) cosTurns(v register) register {
	series := make([]float64, either(k, 7, 11))
	for i := range series {
		series[i] = math.Pow(-1, float64(i)) * math.Pow(2*math.Pi, float64(2*i+1)) / math.Gamma(float64(2*i+2))
	}
	x := k.sub(k.abs(k.sub(v, k.constant(0.5))), k.constant(0.25))
	return k.mul(k.polynomial(k.mul(x, x), series), x)
}
