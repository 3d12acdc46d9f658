package testsuite

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
)

func queuesAreIsolated[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	const backlog = 20
	n := newNode(ctx, t, h, engine.Config{}).start(kind)
	total := 0
	// Each queue starts while all before it are full, with more waiting.
	for i, workers := range []int{4, 8, 4, 4, 2, 1, 1} {
		queue := engine.Queues()[i]
		signals := make([]engine.Signal, backlog)
		for j := range signals {
			signals[j] = thing(fmt.Sprint(queue, j)).On(queue)
		}
		n.signalAll(signals...)
		for range workers {
			require.Equal(t, queue, n.next().Queue)
		}
		total += workers
	}
	require.Len(t, n.list(engine.Running), total)
}

func promotes[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, serving(engine.QueueInteractive)).start(kind)
	for _, step := range [][2]engine.Queue{
		{engine.QueueSweep, engine.QueueSweep},
		{engine.QueueEvent, engine.QueueEvent},
		{engine.QueueBulk, engine.QueueEvent},
	} {
		n.signal(thing("a").On(step[0]))
		jobs := n.jobs(rivertype.JobStateAvailable)
		require.Len(t, jobs, 1)
		require.EqualValues(t, step[1], jobs[0].Queue)
	}
	require.Equal(t, engine.QueueInteractive, n.expect(n.signal(thing("a").On(engine.QueueInteractive))).Queue)
}

func delayed(key string, at time.Time) engine.Signal {
	return engine.Signal{Kind: kind, Key: key, ScheduledAt: at}
}

func runsOnTime[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	producer := newNode(ctx, t, h, engine.Config{})
	worker := newNode(ctx, t, h, serving(engine.QueueEvent)).start(kind)
	// A busy machine makes some starts late, so the case asks for three prompt
	// ones in a row. Without a timer there would be none: polls are seconds apart.
	for prompt := 0; prompt < 3; {
		due := time.Now().Add(150 * time.Millisecond)
		producer.signal(delayed("a", due.Add(never)))
		producer.signal(delayed("a", due))
		producer.signal(delayed("b", due.Add(never)))
		run := worker.next()
		require.Equal(t, "a", run.Key)
		require.False(t, run.at.Before(due), "it ran %s early", due.Sub(run.at))
		if prompt++; run.at.Sub(due) > 100*time.Millisecond {
			prompt = 0
		}
		worker.end(run, nil)
	}
}

func delaysTheNextRun[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{}).start(kind)
	run := n.expect(n.signal(thing("a")))
	due := time.Now().Add(300 * time.Millisecond)
	n.signal(delayed("a", due.Add(never)))
	n.signal(delayed("a", due))
	last := n.signal(delayed("a", due.Add(never)))
	run.finish(nil)
	require.False(t, n.expect(last).at.Before(due))
}

// On a slow machine, a short delay passes even if it was forgotten.
func keepsADistantTime[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{}).start(kind)
	run := n.expect(n.signal(thing("a")))
	due := time.Now().Add(never)
	n.signal(delayed("a", due))
	n.end(run, nil)
	jobs := n.jobs(rivertype.JobStateAvailable)
	require.Len(t, jobs, 1)
	require.WithinDuration(t, due, jobs[0].ScheduledAt, time.Second)
}

func isObserved[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	now := time.Now().Truncate(time.Second).Local()
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	missed := make(chan engine.MissedDeadline, 10)
	n := newNode(ctx, t, h, engine.Config{
		Now:       func() time.Time { return now },
		Observers: []engine.Observer{{MissedDeadline: func(_ context.Context, m engine.MissedDeadline) { missed <- m }}},
	})
	timed := func(eventAt, deadline time.Time) engine.Ticket {
		return n.signal(engine.Signal{Kind: kind, Key: "a", Queue: engine.QueueSweep, EventAt: eventAt, Deadline: deadline})
	}
	timed(ago(8), ago(2))
	timed(ago(9), ago(3))
	ticket := timed(time.Time{}, ago(1))

	want := engine.Attempt{Ticket: ticket, Queue: engine.QueueSweep, Number: 1, Signals: 3, EventAt: ago(9), StartedAt: now, EndedAt: now, Err: errHandler}
	require.Equal(t, want, n.end(n.start(kind).expect(ticket), errHandler))
	require.Empty(t, missed)

	run := n.expect(ticket)
	later := timed(ago(4), ago(-5))
	require.Equal(t, ago(3), n.status(ticket.KeyID).Deadline)
	want.Number, want.CommittedAt, want.Err = 2, now, nil
	require.Equal(t, want, n.end(run, nil))
	require.Equal(t, engine.MissedDeadline{KeyID: ticket.KeyID, Deadline: ago(3), CompletedAt: now}, receive(ctx, t, missed, "the missed deadline"))

	run = n.expect(later)
	require.Equal(t, ago(-5), run.Deadline, "a success clears only what it covered")
	require.Equal(t, ago(4), n.end(run, nil).EventAt)
	require.Empty(t, missed)
	require.Zero(t, n.status(ticket.KeyID).Deadline)
}

func backsOff[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{Backoff: func(failures int) time.Duration { return time.Duration(failures) * never }})
	n.Handle(kind, func(ctx context.Context, run *engine.Run[Tx]) error {
		if run.Attempt == 1 {
			panic("out of range")
		}
		return n.byHand(ctx, run)
	})
	require.ErrorContains(t, n.attemptOf(n.start().signal(thing("a")), 1).Err, "out of range")
	heldFor := func(d time.Duration) {
		t.Helper()
		jobs := n.jobs(rivertype.JobStateAvailable)
		require.Len(t, jobs, 1)
		require.WithinDuration(t, time.Now().Add(d), jobs[0].ScheduledAt, hung)
	}
	n.signal(thing("a"))
	heldFor(never)

	run := n.expect(n.signal(thing("a").On(engine.QueueInteractive)))
	require.Equal(t, 2, run.Attempt)
	n.end(run, errHandler)
	heldFor(2 * never)
}

func runAgainUsesNoAttempt[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{MaxAttempts: 1}).start(kind)
	ticket := n.signal(thing("a"))
	run := n.expect(ticket)
	for range 2 {
		at := time.Now().Add(50 * time.Millisecond)
		run.finish(fmt.Errorf("rate limit: %w", engine.RunAgainAt(at)))
		run = n.expect(ticket)
		require.Equal(t, 1, run.Attempt)
		require.False(t, run.at.Before(at))
	}
}

func parksInTheEnd[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{MaxAttempts: 2}).start(kind)
	exhaust := func(ticket engine.Ticket) {
		t.Helper()
		for attempt := 1; attempt <= 2; attempt++ {
			run := n.expect(ticket)
			require.Equal(t, attempt, run.Attempt)
			n.end(run, errHandler)
		}
		status := n.status(ticket.KeyID)
		require.Equal(t, engine.Parked, status.State)
		require.Equal(t, errHandler.Error(), status.Error)
		require.Zero(t, status.Completed)
	}
	ticket := n.signal(thing("a"))
	exhaust(ticket)

	retried, err := n.Retry(ctx, ticket.KeyID, thing("unknown").ID())
	require.NoError(t, err)
	require.Equal(t, []engine.KeyID{ticket.KeyID}, retried)
	exhaust(ticket)

	ticket = n.signal(thing("a"))
	n.end(n.expect(ticket), errHandler)
	last := n.expect(ticket)
	newer := n.signal(thing("a"))
	n.end(last, errHandler)
	exhaust(newer)
}

// An error may quote anything, such as a command's output.
func anyErrorIsStored[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{MaxAttempts: 1}).start(kind)
	ticket := n.signal(thing("a"))
	n.end(n.expect(ticket), fmt.Errorf("it printed %s", strings.Repeat("\x00\xffé", 100_000)))
	n.until("the job to end", func() bool { return len(n.jobs(rivertype.JobStateDiscarded)) == 1 })
	for _, text := range []string{n.status(ticket.KeyID).Error, n.jobs(rivertype.JobStateDiscarded)[0].Errors[0].Error} {
		require.Less(t, len(text), 4096)
		require.Contains(t, text, "it printed")
	}
}
