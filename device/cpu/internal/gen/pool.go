package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

func init() {
	define("pool", "poolKernel", generatePool)
	define("pool", "poolGradKernel", generatePoolGrad)
}

// pooler emits the loops of a run of windows.
type pooler struct {
	row
	share register // of each pixel in a mean
}

func newPooler(k *kernel) pooler {
	p := pooler{k.newRow(k.arg("channels")), k.splat(k.arg("share"))}
	k.inBytes("channels", "inRow", "inStep")
	return p
}

// windows emits the loop over the windows and their channels, for maxima and for means.
// The bodies get the distance to the window from the start of the input, and likewise to its pixel in the output.
func (p pooler) windows(maximum, mean func(s spot, in, out register)) {
	loop := func(body func(s spot, in, out register)) func() {
		return func() {
			in, out := p.integer(imm(0)), p.integer(imm(0))
			p.repeat(p.arg("count"), func() {
				p.each(1, func(s spot) { body(s, in, out) })
				p.ADDQ(p.arg("inStep"), in)
				p.ADDQ(p.arg("channels"), out)
			})
		}
	}
	p.CMPB(p.arg("average"), operand.U8(0))
	p.branch(p.JNE, loop(maximum), loop(mean))
}

// pixels emits the loops over a window, in row order. body gets the distance to the pixel from the start of the input.
func (p pooler) pixels(in register, body func(pixel register)) {
	line := p.integer(in)
	p.repeat(p.get("height"), func() {
		pixel := p.integer(line)
		p.repeat(p.get("width"), func() {
			body(pixel)
			p.ADDQ(p.arg("channels"), pixel)
		})
		p.ADDQ(p.arg("inRow"), line)
	})
}

func generatePool(k *kernel) {
	p := newPooler(k)
	p.windows(func(s spot, in, out register) {
		best := k.load(k.constant(math.Inf(-1)))
		p.pixels(in, func(pixel register) {
			x := k.load(s.in(k.address("x", pixel)))
			k.store(k.keepNaN(x, k.max(x, best)), best)
		})
		s.write(best, k.address("y", out))
	}, func(s spot, in, out register) {
		sum := k.zero()
		p.pixels(in, func(pixel register) { k.packed("VADD", s.read(k.address("x", pixel)), sum, sum) })
		s.write(k.mul(sum, p.share), k.address("y", out))
	})
}

func generatePoolGrad(k *kernel) {
	p := newPooler(k)
	credit := func(s spot, pixel, amount register) {
		dx, total := k.address("dx", pixel), k.load(amount)
		k.ifTrue("accumulate", func() { k.packed("VADD", s.in(dx), total, total) })
		s.write(total, dx)
	}
	p.windows(func(s spot, in, out register) {
		best, unspent := s.read(k.address("y", out)), s.read(k.address("dy", out))
		k.ifTrue("relu", func() { k.store(k.keep(k.compare(best, greater, k.constant(0)), unspent), unspent) })
		p.pixels(in, func(pixel register) {
			hit := k.compare(best, equal, s.in(k.address("x", pixel)))
			credit(s, pixel, k.keep(hit, unspent))
			k.store(k.pick(hit, k.constant(0), unspent), unspent)
		})
	}, func(s spot, in, out register) {
		amount := k.mul(s.read(k.address("dy", out)), p.share)
		p.pixels(in, func(pixel register) { credit(s, pixel, amount) })
	})
}
