// Package property runs property tests from a fixed seed, so that every run tries the same cases.
// Pass -rapid.seed=N to try others.
package property

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var fixSeed = sync.OnceValue(func() error {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		return flag.Set("rapid.seed", "1")
	}
	return nil
})

// Check is [rapid.Check] with the fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := fixSeed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
