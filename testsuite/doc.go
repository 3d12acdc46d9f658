// Package testsuite proves that a driver keeps every promise of the engine and
// of the lanes. It names no database and skips nothing: what differs in set-up
// lives in a [Harness], and a difference in behaviour is a bug in the driver.
//
//	func TestConformance(t *testing.T) {
//		testsuite.Run(t, func(t *testing.T) testsuite.Harness[MyTx] { return newHarness(t) })
//	}
//
// Subtests are named for the promise that they hold, as in
// TestConformance/Engine/NoLostSignal.
package testsuite
