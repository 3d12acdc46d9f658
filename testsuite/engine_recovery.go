package testsuite

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/landinglane"
)

func recoversKilledWorker[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	var ticket engine.Ticket
	for attempt := 1; attempt <= 2; attempt++ {
		n := newNode(ctx, t, h, engine.Config{MaxAttempts: 2}).start(kind)
		if attempt == 1 {
			ticket = n.signal(thing("poison"))
		}
		require.Equal(t, attempt, n.expect(ticket).Attempt)
		n.db.cut.Store(true)
		h.Advance(2 * never)
	}
	last := newNode(ctx, t, h, engine.Config{MaxAttempts: 2}).start(kind)
	var parked *engine.ParkedError
	require.ErrorAs(t, last.Wait(ctx, ticket), &parked)
	require.Contains(t, parked.Status.Error, "died")
	last.until("the dead workers' jobs to be finished", func() bool {
		return len(last.jobs(rivertype.JobStateRunning, rivertype.JobStateAvailable)) == 0
	})
}

func slowHandlerIsLeftAlone[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	config := engine.Config{Heartbeat: 20 * time.Millisecond, Queues: map[engine.Queue]int{engine.QueueEvent: 1}}
	slow := newNode(ctx, t, h, config).start(kind)
	run := slow.expect(slow.signal(thing("a")))
	newNode(ctx, t, h, config).start(kind)

	var commits atomic.Int64
	count := func() bool { return commits.Add(1) < 0 }
	slow.db.lostAnswers.Store(&count)
	for range 5 {
		h.Advance(never / 3)
		commits.Store(0)
		slow.until("renewals", func() bool { return commits.Load() >= 5 }) // a poll or two may be among them
	}
	require.NoError(t, run.ctx.Err())
	require.NoError(t, run.Commit(ctx, nil))
}

func cleanStopHandsBack[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	leaving := newNode(ctx, t, h, engine.Config{}).start(kind)
	tickets := leaving.signalAll(thing("obeys"), thing("ignores"))
	obedient, _ := leaving.next(), leaving.next()
	heir := newNode(ctx, t, h, engine.Config{}).start(kind)

	patience, giveUp := context.WithCancel(ctx)
	defer giveUp()
	stopped := make(chan error, 1)
	go func() { stopped <- leaving.Stop(patience) }()
	receive(ctx, t, obedient.ctx.Done(), "the handler to be cancelled")
	obedient.finish(obedient.ctx.Err())
	for range tickets {
		run := heir.next()
		require.Equal(t, 1, run.Attempt)
		run.finish(nil)
		giveUp()
	}
	require.ErrorIs(t, receive(ctx, t, stopped, "Stop"), context.Canceled)
	heir.wait(tickets...)
}

// A connection can break between a claim's commit and its answer.
func recoversUnansweredClaim[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{Heartbeat: 50 * time.Millisecond, Queues: map[engine.Queue]int{engine.QueueEvent: 1}})
	ticket := n.signal(thing("a"))
	var claimed, mended atomic.Bool
	whileClaimed := func() bool {
		status, _, _ := n.Get(ctx, ticket.KeyID)
		lose := status.State == engine.Running && !mended.Load()
		claimed.CompareAndSwap(false, lose)
		return lose
	}
	n.db.lostAnswers.Store(&whileClaimed)
	n.start(kind)
	receive(ctx, t, n.attempts, "the claim to be given up")
	mended.Store(true)
	require.True(t, claimed.Load())
	require.Equal(t, 1, n.expect(ticket).Attempt)
}

func repairsOrphans[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{MaxAttempts: 1}).start("broken")
	parked := n.signal(engine.Signal{Kind: "broken", Key: "a"})
	n.end(n.expect(parked), errHandler)
	require.NoError(t, n.Stop(ctx))

	var want []engine.Orphan
	for _, state := range []rivertype.JobState{rivertype.JobStateCancelled, rivertype.JobStateDiscarded, engine.JobDeleted} {
		want = append(want, engine.Orphan{Ticket: n.signal(thing(string(state))), TerminalState: state})
		n.endJob(n.jobs(rivertype.JobStateAvailable)[0], state)
	}
	n.signal(delayed("merely late", time.Now().Add(never)))

	result, err := n.Repair(ctx, engine.RepairOptions{UnchangedFor: never})
	require.NoError(t, err)
	require.Zero(t, result.Scanned)
	h.Advance(2 * never)
	result, err = n.Repair(ctx, engine.RepairOptions{UnchangedFor: never, Queue: engine.QueueSweep})
	require.NoError(t, err)
	require.ElementsMatch(t, want, result.Orphans)
	require.Equal(t, [2]int{4, 1}, [2]int{result.Scanned, result.Delayed})
	require.Len(t, n.list(engine.Waiting), 4, "repair completes nothing")
	require.Equal(t, engine.Parked, n.status(parked.KeyID).State)

	worker := newNode(ctx, t, h, serving(engine.QueueSweep)).start(kind)
	for range want {
		worker.next().finish(nil)
	}
	worker.wait(want[0].Ticket, want[1].Ticket, want[2].Ticket)
}

// orphans signals n keys and deletes their jobs.
func (n *node[Tx]) orphans(count int) {
	n.signalAll(things(count)...)
	_, err := n.river().JobDeleteMany(n.ctx, river.NewJobDeleteManyParams().Kinds(string(kind)))
	require.NoError(n.t, err)
}

func repairResumes[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	newNode(ctx, t, h, engine.Config{}).orphans(5)
	for _, want := range [][2]int{{2, 2}, {2, 2}, {1, 1}, {2, 0}} {
		result, err := newNode(ctx, t, h, engine.Config{}).Repair(ctx, engine.RepairOptions{Limit: 2})
		require.NoError(t, err)
		require.Equal(t, want, [2]int{result.Scanned, len(result.Orphans)})
	}
}

func repairsConcurrently[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	const orphans = 50
	n := newNode(ctx, t, h, engine.Config{})
	n.orphans(orphans)
	var passes sync.WaitGroup
	var repaired atomic.Int64
	for _, other := range []*node[Tx]{n, newNode(ctx, t, h, engine.Config{}), newNode(ctx, t, h, engine.Config{})} {
		passes.Go(func() {
			result, err := other.Repair(ctx, engine.RepairOptions{})
			assert.NoError(t, err)
			repaired.Add(int64(len(result.Orphans)))
		})
	}
	passes.Wait()
	require.EqualValues(t, orphans, repaired.Load())
	require.Len(t, n.jobs(rivertype.JobStateAvailable), orphans)
}

func prunes[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{MaxAttempts: 1})
	n.signal(thing("old"))
	old := n.signal(thing("old"))
	n.end(n.start(kind).expect(old), nil)
	n.end(n.expect(n.signal(thing("parked"))), errHandler)
	n.signal(delayed("waiting", time.Now().Add(never)))
	require.NoError(t, n.Stop(ctx))
	laneToken := nextLaneToken(ctx, t, n.db)

	result, err := n.Prune(ctx)
	require.NoError(t, err)
	require.Zero(t, result, "nothing is old yet")

	const twoDays = 48 * time.Hour
	h.Advance(twoDays)
	later := newNode(ctx, t, h, engine.Config{Now: func() time.Time { return time.Now().Add(twoDays) }})
	result, err = later.Prune(ctx)
	require.NoError(t, err)
	require.Equal(t, engine.PruneResult{Keys: 1, Jobs: 2}, result)
	require.Len(t, later.list(), 2)
	require.Len(t, later.jobs(rivertype.JobStateAvailable), 1)
	require.Greater(t, nextLaneToken(ctx, t, n.db), laneToken)

	floor, err := later.db.Floor(ctx)
	require.NoError(t, err)
	require.GreaterOrEqual(t, floor, old.Generation, "whoever waits for a pruned key would hang")
	later.wait(old)
	require.Greater(t, later.signal(thing("old")).Generation, old.Generation)
	later.wait(old)
}

// nextLaneToken claims a lane and releases it.
func nextLaneToken[Tx any](ctx context.Context, t *testing.T, d driver.Driver[Tx]) landinglane.Token {
	lanes, err := landinglane.New(d, landinglane.Config{})
	require.NoError(t, err)
	record, err := lanes.Acquire(ctx, landinglane.AcquireRequest{Repository: "r", Target: "main", Self: landinglane.Owner{WBSessionID: "s"}})
	require.NoError(t, err)
	_, err = lanes.Release(ctx, "r", "main", "s")
	require.NoError(t, err)
	return record.Token
}
