package main

import "github.com/mmcloughlin/avo/operand"

func init() { define("transpose", "transposeKernel", generateTranspose) }

// generateTranspose works in blocks of one vector of rows by 16 bytes of columns.
// The last block of either axis moves back to overlap the one before it.
func generateTranspose(k *kernel) {
	k.inBytes("dstRow", "srcRow")
	dstRow, srcRow, side := k.get("dstRow"), k.get("srcRow"), 16/k.size
	offset := func(base op, major, stride, minor register) register {
		address := k.integer(major)
		k.IMULQ(stride, address)
		k.ADDQ(base, address)
		if minor != nil {
			k.LEAQ(mem{Base: address, Index: minor, Scale: uint8(k.size)}, address)
		}
		return address
	}
	k.overlapping("rows", k.lanes, func(r register) {
		top := offset(k.arg("src"), r, srcRow, nil)
		k.overlapping("cols", side, func(c register) {
			src, dst := k.GP64(), offset(k.arg("dst"), c, dstRow, r)
			k.LEAQ(mem{Base: top, Index: c, Scale: uint8(k.size)}, src)
			for _, column := range k.transposeLanes(k.stackRows(src, srcRow)) {
				k.store(column, at(dst, 0))
				k.ADDQ(dstRow, dst)
			}
		})
	})
}

// overlapping emits a loop over the starts of blocks that cover an argument's range, which must hold one at least.
func (k *kernel) overlapping(length string, block int, body func(start register)) {
	last, start := k.get(length), k.integer(imm(0))
	k.SUBQ(imm(block), last)
	k.while(start, k.arg(length), func() {
		k.CMPQ(start, last)
		k.CMOVQGT(last, start)
		body(start)
		k.ADDQ(imm(block), start)
	})
}

// stackRows reads 16 bytes from each of a vector's worth of rows, so that each 16-byte lane of the results holds a square.
func (k *kernel) stackRows(src, stride register) []register {
	rows := make([]register, 16/k.size)
	for lane := range k.bytes / 16 {
		for i := range rows {
			switch {
			case lane == 0:
				rows[i] = k.vector()
				k.VMOVUPS(at(src, 0), narrow(rows[i], 16))
			case k.wide():
				k.VINSERTF32X4(operand.U8(lane), at(src, 0), rows[i], rows[i])
			default:
				k.VINSERTF128(operand.U8(lane), at(src, 0), rows[i], rows[i])
			}
			k.ADDQ(stride, src)
		}
	}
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
