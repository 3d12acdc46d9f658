package testsuite

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
)

type mailArgs struct{ To string }

func (mailArgs) Kind() string { return "mail" }

func hostsRiverFeatures[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	var inserted, worked atomic.Int64
	mailed := make(chan string, 2)
	n := newNode(ctx, t, h, engine.Config{
		Queues: map[engine.Queue]int{engine.QueueSweep: 0, "outbox": 1},
		Workers: func(workers *river.Workers) {
			river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[mailArgs]) error {
				mailed <- job.Args.To
				return nil
			}))
		},
		PeriodicJobs: []*river.PeriodicJob{
			river.NewPeriodicJob(river.PeriodicInterval(never), thing("periodic").On(engine.QueueSweep).Job, &river.PeriodicJobOpts{RunOnStart: true}),
		},
		Plugins: []rivertype.Plugin{
			river.HookInsertBeginFunc(func(_ context.Context, job *rivertype.JobInsertParams) error {
				if job.Kind == string(kind) {
					inserted.Add(1)
				}
				return nil
			}),
			river.HookWorkBeginFunc(func(context.Context, *rivertype.JobRow) error {
				worked.Add(1)
				return nil
			}),
		},
	}).start(kind)
	unserved := newNode(ctx, t, h, engine.Config{}).signal(thing("on another queue"))

	require.Equal(t, "periodic", n.next().Key)
	require.Equal(t, [2]int64{2, 2}, [2]int64{inserted.Load(), worked.Load()}, "plugins see the periodic job, then its key's")
	for _, queue := range []string{"outbox", string(engine.QueueSweep)} {
		_, err := n.river().Insert(ctx, mailArgs{To: queue}, &river.InsertOpts{Queue: queue})
		require.NoError(t, err)
		require.Equal(t, queue, receive(ctx, t, mailed, "the application's job"))
	}
	require.Equal(t, engine.Waiting, n.status(unserved.KeyID).State)
}

func pointerJobIsASignal[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{}).start(kind)
	plain, err := river.NewClient(h.Open(t).River().Driver, &river.Config{Schema: n.db.River().Schema})
	require.NoError(t, err)
	insert := func(s engine.Signal) {
		args, opts := s.Job()
		_, err := plain.Insert(ctx, args, opts)
		require.NoError(t, err)
	}
	insert(thing("a"))
	run := n.next()

	due := time.Now().Add(200 * time.Millisecond)
	insert(engine.Signal{Kind: kind, Key: "a", Queue: engine.QueueInteractive, Flags: 4, ScheduledAt: due})
	n.until("the job to become a signal", func() bool { return n.status(run.KeyID).Generation > run.Generation })
	run.finish(nil)
	run = n.next()
	require.Equal(t, engine.QueueInteractive, run.Queue)
	require.EqualValues(t, 4, run.Flags)
	require.False(t, run.at.Before(due))
}

func pluginFailureIsAnAttempt[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	var calls atomic.Int64
	n := newNode(ctx, t, h, engine.Config{Plugins: []rivertype.Plugin{
		river.HookWorkBeginFunc(func(context.Context, *rivertype.JobRow) error {
			if calls.Add(1) == 1 {
				return errHandler
			}
			return nil
		}),
	}}).start(kind)
	require.Equal(t, 2, n.expect(n.signal(thing("a"))).Attempt)
}

// endJob does to a job what River's UI or its rescuer might.
func (n *node[Tx]) endJob(job *rivertype.JobRow, state rivertype.JobState) {
	var err error
	if state == engine.JobDeleted {
		_, err = n.river().JobDelete(n.ctx, job.ID)
	} else {
		_, err = n.db.River().Driver.GetExecutor().JobUpdateFull(n.ctx, &riverdriver.JobUpdateFullParams{
			ID: job.ID, Schema: n.db.River().Schema,
			StateDoUpdate: true, State: state, FinalizedAtDoUpdate: true, FinalizedAt: new(time.Now()),
		})
	}
	require.NoError(n.t, err)
}
