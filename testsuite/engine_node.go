package testsuite

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/engine"
)

const (
	kind engine.Kind = "thing"

	// never is longer than any case. Leases are that long, so that only the
	// harness's clock ends one, however slow the machine.
	never = time.Hour
)

var (
	errHandler = errors.New("the handler failed")
	errCut     = errors.New("the connection is cut")
)

// A node is an engine in a process of its own, whose runs the case drives by hand.
type node[Tx any] struct {
	*engine.Engine[Tx]
	t        *testing.T
	ctx      context.Context
	db       *wire[Tx]
	calls    chan *call[Tx]
	attempts chan engine.Attempt
}

// A wire is a driver whose transactions a case can break.
type wire[Tx any] struct {
	driver.Driver[Tx]
	cut         atomic.Bool                 // none begins
	lostAnswers atomic.Pointer[func() bool] // while this says so, a commit reports failure
}

func (w *wire[Tx]) Transact(ctx context.Context, fn func(context.Context, Tx) error) error {
	if w.cut.Load() {
		return errCut
	}
	err := w.Driver.Transact(ctx, fn)
	if lost := w.lostAnswers.Load(); err == nil && lost != nil && (*lost)() {
		return errCut
	}
	return err
}

// A call is a handler that is waiting to be told what to return.
type call[Tx any] struct {
	*engine.Run[Tx]
	ctx    context.Context
	at     time.Time
	result chan error
}

func (c *call[Tx]) finish(err error) { c.result <- err }

func newNode[Tx any](ctx context.Context, t *testing.T, h Harness[Tx], config engine.Config) *node[Tx] {
	t.Helper()
	n := &node[Tx]{
		t: t, ctx: ctx, db: &wire[Tx]{Driver: h.Open(t)},
		calls: make(chan *call[Tx]), attempts: make(chan engine.Attempt, 1000),
	}
	if config.Lease == 0 {
		config.Lease = never
	}
	if config.Backoff == nil {
		config.Backoff = func(int) time.Duration { return 0 }
	}
	config.Observers = append(config.Observers, engine.Observer{Attempted: func(_ context.Context, a engine.Attempt) {
		select {
		case n.attempts <- a:
		default: // a case with this many does not read them
		}
	}})
	var err error
	n.Engine, err = engine.New(n.db, config)
	require.NoError(t, err)
	return n
}

// start runs kinds by hand, along with any that the case gave handlers.
func (n *node[Tx]) start(kinds ...engine.Kind) *node[Tx] {
	n.t.Helper()
	for _, k := range kinds {
		n.Handle(k, n.byHand)
	}
	require.NoError(n.t, n.Start(n.ctx))
	n.t.Cleanup(func() {
		n.db.cut.Store(false)
		require.NoError(n.t, n.Stop(context.WithoutCancel(n.ctx)))
	})
	return n
}

// byHand ignores cancellation, as a frozen process would.
func (n *node[Tx]) byHand(ctx context.Context, run *engine.Run[Tx]) error {
	c := &call[Tx]{Run: run, ctx: ctx, at: time.Now(), result: make(chan error, 1)}
	select {
	case n.calls <- c:
	case <-n.ctx.Done():
		return n.ctx.Err()
	}
	select {
	case err := <-c.result:
		return err
	case <-n.ctx.Done():
		return n.ctx.Err()
	}
}

func receive[T any](ctx context.Context, t *testing.T, ch <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-ch:
		return v
	case <-ctx.Done():
		require.FailNow(t, "gave up waiting for "+what)
		panic("unreachable")
	}
}

func (n *node[Tx]) next() *call[Tx] {
	n.t.Helper()
	return receive(n.ctx, n.t, n.calls, "a run")
}

// expect waits for the next run, which must be of this ticket.
func (n *node[Tx]) expect(ticket engine.Ticket) *call[Tx] {
	n.t.Helper()
	c := n.next()
	require.Equal(n.t, ticket, c.Ticket)
	return c
}

// end finishes a run, and waits until its outcome is stored.
func (n *node[Tx]) end(c *call[Tx], err error) engine.Attempt {
	n.t.Helper()
	c.finish(err)
	return n.attemptOf(c.Ticket, c.Attempt)
}

func (n *node[Tx]) attemptOf(ticket engine.Ticket, number int) engine.Attempt {
	n.t.Helper()
	for {
		if a := receive(n.ctx, n.t, n.attempts, "an attempt to be observed"); a.Ticket == ticket && a.Number == number {
			return a
		}
	}
}

func (n *node[Tx]) signal(s engine.Signal) engine.Ticket {
	n.t.Helper()
	return n.signalAll(s)[0]
}

func (n *node[Tx]) signalAll(signals ...engine.Signal) []engine.Ticket {
	n.t.Helper()
	tickets, err := n.Signal(n.ctx, signals...)
	require.NoError(n.t, err)
	return tickets
}

func (n *node[Tx]) wait(tickets ...engine.Ticket) {
	n.t.Helper()
	require.NoError(n.t, n.Wait(n.ctx, tickets...))
}

// status is zero for a key that is not stored.
func (n *node[Tx]) status(id engine.KeyID) engine.Status {
	n.t.Helper()
	status, _, err := n.Get(n.ctx, id)
	require.NoError(n.t, err)
	return status
}

func (n *node[Tx]) list(states ...engine.State) (all []engine.Status) {
	n.t.Helper()
	for status, err := range n.List(n.ctx, "", states...) {
		require.NoError(n.t, err)
		all = append(all, status)
	}
	return all
}

func (n *node[Tx]) river() *river.Client[Tx] {
	n.t.Helper()
	client, err := n.River()
	require.NoError(n.t, err)
	return client
}

func (n *node[Tx]) jobs(states ...rivertype.JobState) []*rivertype.JobRow {
	n.t.Helper()
	found, err := n.river().JobList(n.ctx, river.NewJobListParams().States(states...).First(10_000))
	require.NoError(n.t, err)
	return found.Jobs
}

// until polls for a change that gives no event, such as River's own bookkeeping.
func (n *node[Tx]) until(what string, holds func() bool) {
	n.t.Helper()
	for !holds() {
		receive(n.ctx, n.t, time.After(10*time.Millisecond), what)
	}
}

// write stands for an application's write. It uses one of River's tables, since
// the suite knows no SQL.
func (n *node[Tx]) write(name string) func(context.Context, Tx) error {
	return func(ctx context.Context, tx Tx) error {
		_, err := n.db.River().Driver.UnwrapExecutor(tx).QueueCreateOrSetUpdatedAt(ctx,
			&riverdriver.QueueCreateOrSetUpdatedAtParams{Name: name, Schema: n.db.River().Schema})
		return err
	}
}

func (n *node[Tx]) written(name string) bool {
	n.t.Helper()
	_, err := n.river().QueueGet(n.ctx, name)
	if errors.Is(err, river.ErrNotFound) {
		return false
	}
	require.NoError(n.t, err)
	return true
}

func thing(key string) engine.Signal { return engine.Signal{Kind: kind, Key: key} }

func things(n int) []engine.Signal {
	signals := make([]engine.Signal, n)
	for i := range signals {
		signals[i] = thing(fmt.Sprintf("key %05d", i))
	}
	return signals
}

func keysOf(signals []engine.Signal) []engine.KeyID {
	ids := make([]engine.KeyID, len(signals))
	for i, s := range signals {
		ids[i] = s.ID()
	}
	return ids
}

func serving(queues ...engine.Queue) engine.Config {
	config := engine.Config{Queues: map[engine.Queue]int{}}
	for _, queue := range queues {
		config.Queues[queue] = 1
	}
	return config
}
