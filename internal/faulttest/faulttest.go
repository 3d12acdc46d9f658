// Package faulttest gives the tests named TestFault… their seed and their size.
package faulttest

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

// Rand returns a generator whose seed it prints. WB_LOCAL_TEST_SEED repeats a
// run's choices, though not how real processes interleave. Without it the short
// form always makes the same choices, and the long form new ones.
func Rand(t testing.TB) *rand.Rand {
	t.Helper()
	seed := Size[uint64](1, rand.Uint64())
	if text := os.Getenv("WB_LOCAL_TEST_SEED"); text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("WB_LOCAL_TEST_SEED must be a number: %v", err)
		}
	}
	t.Logf("WB_LOCAL_TEST_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// Size picks the short form, unless WB_LOCAL_TEST_LONG is set.
func Size[T any](short, long T) T {
	if os.Getenv("WB_LOCAL_TEST_LONG") != "" {
		return long
	}
	return short
}
