//go:build race

package cpu

// The race detector cannot see assembly.
func init() { testedSets = []instructionSet{plain} }
