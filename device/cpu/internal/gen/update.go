package main

func init() { define("update", "updateKernel", generateUpdate) }

func generateUpdate(k *kernel) {
	k.flushDenormals()
	k.inBytes("wRow", "gRow")
	w, m, v, g, row := k.get("w"), k.get("m"), k.get("v"), k.get("g"), k.newRow(k.arg("cols"))
	constant := func(name string) register { return k.splat(k.arg(name)) }
	step, decay, epsilon := constant("step"), constant("decay"), constant("epsilon")
	beta1, beta2, rest1, rest2 := constant("beta1"), constant("beta2"), constant("rest1"), constant("rest2")
	rule := func(direction func(s spot, gradient register) register) func() {
		return func() {
			k.repeat(k.arg("rows"), func() {
				row.each(1, func(s spot) {
					weight := k.load(s.in(w))
					s.write(k.addProduct(weight, step, direction(s, k.addProduct(k.load(s.in(g)), decay, weight))), w)
				})
				for _, pointer := range []register{w, m, v} {
					k.ADDQ(k.arg("wRow"), pointer)
				}
				k.ADDQ(k.arg("gRow"), g)
			})
		}
	}
	// moment adds the decayed old value to the fresh part, and stores the sum.
	moment := func(s spot, base, beta, fresh register) register {
		s.write(k.addProduct(fresh, beta, s.in(base)), base)
		return fresh
	}
	k.chooseNamed("rule", map[string]func(){
		"device.SGD":      rule(func(_ spot, gradient register) register { return gradient }),
		"device.Momentum": rule(func(s spot, gradient register) register { return moment(s, m, beta1, gradient) }),
		"device.Adam": rule(func(s spot, gradient register) register {
			mean := moment(s, m, beta1, k.mul(gradient, rest1))
			square := moment(s, v, beta2, k.mul(k.mul(gradient, rest2), gradient))
			return k.div(mean, k.add(k.result("VSQRT", square), epsilon))
		}),
	})
}
