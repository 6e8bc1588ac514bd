package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
)

// label returns a new label, for [kernel.mark] to place.
func (k *kernel) label(name string) operand.LabelRef {
	k.labels++
	return operand.LabelRef(fmt.Sprint(name, k.labels))
}

func (k *kernel) mark(l operand.LabelRef) { k.Label(string(l)) }

// unless emits body behind a conditional jump over it.
func (k *kernel) unless(jump func(op), body func()) {
	skip := k.label("skip")
	jump(skip)
	body()
	k.mark(skip)
}

// ifSet emits body to run if a 64-bit value is not zero, as the address of a slice that is not nil.
func (k *kernel) ifSet(value op, body func()) {
	k.CMPQ(value, imm(0))
	k.unless(k.JE, body)
}

// ifTrue emits body to run if a bool argument is true.
func (k *kernel) ifTrue(name string, body func()) {
	k.CMPB(k.arg(name), operand.U8(0))
	k.unless(k.JE, body)
}

// branch emits otherwise to run if the conditional jump is taken, and body if it is not.
func (k *kernel) branch(jump func(op), body, otherwise func()) {
	end := k.label("end")
	k.unless(jump, func() {
		body()
		k.JMP(end)
	})
	otherwise()
	k.mark(end)
}

// repeat emits a loop that counts a positive counter down to zero.
func (k *kernel) repeat(counter op, body func()) {
	top := k.label("repeat")
	k.mark(top)
	body()
	k.DECQ(counter)
	k.JNE(top)
}

// while emits a loop that runs as long as a < b.
func (k *kernel) while(a, b op, body func()) {
	top := k.label("while")
	k.CMPQ(a, b)
	k.unless(k.JGE, func() {
		k.mark(top)
		body()
		k.CMPQ(a, b)
		k.JLT(top)
	})
}

// function returns the code so far.
func (k *kernel) function() *ir.Function {
	functions := must(k.Result()).Functions()
	return functions[len(functions)-1]
}

// interleave emits n bodies without branches, an instruction of each in turn. A processor looks too short a way
// ahead to overlap long chains of arithmetic that follow each other.
func (k *kernel) interleave(n int, body func(i int)) {
	f := k.function()
	start, bodies, total := len(f.Nodes), make([][]ir.Node, n), 0
	for i := range bodies {
		body(i)
		bodies[i], f.Nodes = slices.Clone(f.Nodes[start:]), f.Nodes[:start]
		total += len(bodies[i])
	}
	for step := 0; len(f.Nodes) < start+total; step++ {
		for _, nodes := range bodies {
			if step < len(nodes) {
				f.AddNode(nodes[step])
			}
		}
	}
}

// choose emits a binary search for the last case whose key is at most the value.
func (k *kernel) choose(value register, cases map[int]func()) {
	var search func(keys []int)
	search = func(keys []int) {
		half := len(keys) / 2
		if half == 0 {
			cases[keys[0]]()
			return
		}
		k.CMPQ(value, imm(keys[half]))
		k.branch(k.JGE, func() { search(keys[:half]) }, func() { search(keys[half:]) })
	}
	search(slices.Sorted(maps.Keys(cases)))
}

// chooseNamed is choose for a one-byte argument, with the cases under the names of their constants.
func (k *kernel) chooseNamed(argument string, named map[string]func()) {
	cases, value := map[int]func(){}, k.GP64()
	for name, body := range named {
		cases[valueOf(k.pkg, name)] = body
	}
	k.MOVBQZX(k.arg(argument), value)
	k.choose(value, cases)
}
