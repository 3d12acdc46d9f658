package testsuite

import (
	"context"
	"testing"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// Harness is one new, empty database, and the few things that a case cannot
// do through a driver.
type Harness[Tx any] interface {
	// Open opens the database as another process would: the drivers share
	// nothing but the database and its clock. Each is closed when t ends.
	Open(t *testing.T) driver.Driver[Tx]

	// Advance moves the clock of every driver on this database forward.
	Advance(d time.Duration)

	// ConcurrentWriters says whether two write transactions can be open at once.
	ConcurrentWriters() bool
}

// Run checks every promise against a driver. It calls newHarness once for each
// case, and runs the cases in parallel.
func Run[Tx any](t *testing.T, newHarness func(t *testing.T) Harness[Tx]) {
	t.Helper()
	t.Run("Engine", func(t *testing.T) { runPromises(t, newHarness, enginePromises[Tx]()) })
	t.Run("Lanes", func(t *testing.T) { runPromises(t, newHarness, lanePromises[Tx]()) })
}

// A promise is proven by one or more cases, each on a database of its own.
type promise[Tx any] struct {
	name  string
	cases []testCase[Tx]
}

type testCase[Tx any] struct {
	name string
	run  func(ctx context.Context, t *testing.T, h Harness[Tx])
}

// hung ends a case that waits for something that will never happen.
const hung = time.Minute

func runPromises[Tx any](t *testing.T, newHarness func(t *testing.T) Harness[Tx], promises []promise[Tx]) {
	for _, p := range promises {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			for _, c := range p.cases {
				t.Run(c.name, func(t *testing.T) {
					t.Parallel()
					ctx, cancel := context.WithTimeout(t.Context(), hung)
					defer cancel()
					c.run(ctx, t, newHarness(t))
				})
			}
		})
	}
}
