package devicetest

import (
	"fmt"

	"github.com/warpfit/warpfit/device"
)

// crowdCases have so many columns, rows or operations that a GPU shares them out in another way.
func crowdCases(add addCase) {
	for _, s := range [][2]int{{1100, 70}, {37, 7200}} {
		for _, reduction := range []device.Reduction{device.Sum, device.ArgMin} {
			add(fmt.Sprintf("columns,%dx%d,reduction=%d", s[0], s[1], reduction), func(f *fixture) {
				f.reduce(f.reduceOp(reduction, transposed, 1, s[0], s[1]))
			})
		}
	}
	add("long-softmax-rows", func(f *fixture) { f.softmax(f.softmaxOp(3, 30000, true)) })
	add("independent-operations", func(f *fixture) {
		for i := range 40 {
			product{1, 1 + i%5, 4, 3 + i, packed, transposed, []layout{packed, padded}[i%2]}.plain(f)
		}
	})
}
