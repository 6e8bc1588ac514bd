package main

import "github.com/mmcloughlin/avo/operand"

func init() { define("transpose", "transposeKernel", generateTranspose) }

// generateTranspose works in blocks of one vector of rows by 16 bytes of columns. The last block of either axis
// moves back to overlap the one before it, and an axis that is shorter than a block is cut when it is stored.
func generateTranspose(k *kernel) {
	k.inBytes("dstRow", "srcRow")
	dstRow, srcRow, edge := k.get("dstRow"), k.get("srcRow"), k.newRow(k.arg("rows"))
	strip := func(r register, short bool) {
		top := k.address("src", k.product(r, srcRow))
		k.overlapping("cols", 16/k.size, func(c register) {
			src, dst, done := k.GP64(), k.address("dst", k.product(c, dstRow)), k.label("stored")
			k.LEAQ(k.element(top, c), src)
			k.LEAQ(k.element(dst, r), dst)
			for i, column := range k.transposeLanes(k.stackRows(src, srcRow, short)) {
				if i > 0 {
					k.CMPQ(k.arg("cols"), imm(i))
					k.JLE(done)
					k.ADDQ(dstRow, dst)
				}
				if short {
					edge.storeRest(at(dst, 0), nil, column)
				} else {
					k.store(column, at(dst, 0))
				}
			}
			k.mark(done)
		})
	}
	k.CMPQ(k.arg("rows"), imm(k.lanes))
	k.branch(k.JLT, func() { k.overlapping("rows", k.lanes, func(r register) { strip(r, false) }) }, func() { strip(k.integer(imm(0)), true) })
}

// overlapping emits a loop over the starts of blocks that cover an argument's range, and stay inside it if they can.
func (k *kernel) overlapping(length string, block int, body func(start register)) {
	last, start := k.get(length), k.integer(imm(0))
	k.SUBQ(imm(block), last)
	k.CMOVQLT(start, last)
	k.while(start, k.arg(length), func() {
		k.CMPQ(start, last)
		k.CMOVQGT(last, start)
		body(start)
		k.ADDQ(imm(block), start)
	})
}

// stackRows reads 16 bytes from each of a vector's worth of rows, so that each 16-byte lane of the results holds a square.
// If the matrix is short, it stops at its last row.
func (k *kernel) stackRows(src, stride register, short bool) []register {
	rows, done := make([]register, 16/k.size), k.label("stacked")
	for i := range rows {
		if rows[i] = k.vector(); short {
			k.clear(rows[i])
		}
	}
	for n := range k.lanes {
		lane, v := operand.U8(n/len(rows)), rows[n%len(rows)]
		if short && n > 0 {
			k.CMPQ(k.arg("rows"), imm(n))
			k.JLE(done)
		}
		switch {
		case k.bytes == 16:
			k.VMOVUPS(at(src, 0), v)
		case lane == 0 && k.wide():
			k.VBROADCASTF32X4(at(src, 0), v)
		case lane == 0:
			k.VBROADCASTF128(at(src, 0), v)
		case k.wide():
			k.VINSERTF32X4(lane, at(src, 0), v, v)
		default:
			k.VINSERTF128(lane, at(src, 0), v, v)
		}
		k.ADDQ(stride, src)
	}
	k.mark(done)
	return rows
}

// transposeLanes transposes the square in each 16-byte lane, by interleaving the two halves of the rows until it is done.
func (k *kernel) transposeLanes(rows []register) []register {
	half := len(rows) / 2
	for range half {
		var next []register
		for i := range half {
			next = append(next, k.result("VUNPCKL", rows[i+half], rows[i]), k.result("VUNPCKH", rows[i+half], rows[i]))
		}
		rows = next
	}
	return rows
}
