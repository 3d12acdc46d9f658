package main

import (
	"context"
	"log/slog"
	"sync"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/wb-local/wb-local/engine"
)

const kind engine.Kind = "bench"

// A queue is one side of an engine workload, so that each workload is written once.
type queue[Tx any] interface {
	add(ctx context.Context, on engine.Queue, keys ...string) error
	addTx(ctx context.Context, tx Tx, key string) error
	stop(ctx context.Context) error
}

// workers says what a queue runs. With no counts it only produces.
type workers struct {
	counts    map[engine.Queue]int
	handle    func(on engine.Queue, key string)
	completed func() // after each completion is stored; may be nil
}

type queueMaker[Tx any] func(context.Context, *database[Tx], workers) (queue[Tx], error)

type ourQueue[Tx any] struct{ *engine.Engine[Tx] }

func newEngine[Tx any](ctx context.Context, db *database[Tx], w workers) (queue[Tx], error) {
	config := engine.Config{Queues: w.counts}
	if w.completed != nil {
		config.Observers = []engine.Observer{{Attempted: func(_ context.Context, attempt engine.Attempt) {
			if !attempt.CommittedAt.IsZero() {
				w.completed()
			}
		}}}
	}
	e, err := engine.New(db.Driver, config)
	if err != nil || w.counts == nil {
		return ourQueue[Tx]{e}, err
	}
	e.Handle(kind, func(_ context.Context, run *engine.Run[Tx]) error {
		w.handle(run.Queue, run.Key)
		return nil
	})
	return ourQueue[Tx]{e}, e.Start(ctx)
}

func (q ourQueue[Tx]) add(ctx context.Context, on engine.Queue, keys ...string) error {
	signals := make([]engine.Signal, len(keys))
	for i, key := range keys {
		signals[i] = engine.Signal{Kind: kind, Key: key, Queue: on}
	}
	_, err := q.Signal(ctx, signals...)
	return err
}

func (q ourQueue[Tx]) addTx(ctx context.Context, tx Tx, key string) error {
	_, err := q.SignalTx(ctx, tx, engine.Signal{Kind: kind, Key: key})
	return err
}

func (q ourQueue[Tx]) stop(ctx context.Context) error { return q.Stop(ctx) }

type riverArgs struct {
	Key string `json:"key"`
}

func (riverArgs) Kind() string { return string(kind) }

type riverQueue[Tx any] struct {
	client   *river.Client[Tx]
	unique   river.UniqueOpts
	started  bool
	watching sync.WaitGroup
}

// newPlainRiver has no coalescing and no fence.
func newPlainRiver[Tx any](ctx context.Context, db *database[Tx], w workers) (queue[Tx], error) {
	return newRiver(ctx, db, w, river.UniqueOpts{})
}

// newUniqueRiver coalesces, and loses what arrives during a run.
func newUniqueRiver[Tx any](ctx context.Context, db *database[Tx], w workers) (queue[Tx], error) {
	return newRiver(ctx, db, w, river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateRetryable, rivertype.JobStateScheduled,
	}})
}

func newRiver[Tx any](ctx context.Context, db *database[Tx], w workers, unique river.UniqueOpts) (queue[Tx], error) {
	config := &river.Config{
		Schema: db.River().Schema, Logger: slog.New(slog.DiscardHandler), Workers: river.NewWorkers(),
		FetchCooldown: river.FetchCooldownMin, LeaderElectionDisabled: true,
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverArgs]) error {
		w.handle(engine.Queue(job.Queue), job.Args.Key)
		return nil
	}))
	if w.counts != nil {
		config.Queues = map[string]river.QueueConfig{}
	}
	for name, n := range w.counts {
		config.Queues[string(name)] = river.QueueConfig{MaxWorkers: n}
	}
	client, err := river.NewClient(db.River().Driver, config)
	q := &riverQueue[Tx]{client: client, unique: unique, started: w.counts != nil}
	if err != nil || !q.started {
		return q, err
	}
	if w.completed != nil {
		events, _ := client.SubscribeConfig(&river.SubscribeConfig{ChanSize: 1 << 16, Kinds: []river.EventKind{river.EventKindJobCompleted}})
		q.watching.Go(func() {
			for range events { // until the client stops
				w.completed()
			}
		})
	}
	return q, client.Start(ctx)
}

func (q *riverQueue[Tx]) add(ctx context.Context, on engine.Queue, keys ...string) error {
	jobs := make([]river.InsertManyParams, len(keys))
	for i, key := range keys {
		jobs[i] = river.InsertManyParams{Args: riverArgs{key}, InsertOpts: &river.InsertOpts{Queue: string(on), UniqueOpts: q.unique}}
	}
	_, err := q.client.InsertMany(ctx, jobs)
	return err
}

func (q *riverQueue[Tx]) addTx(ctx context.Context, tx Tx, key string) error {
	_, err := q.client.InsertTx(ctx, tx, riverArgs{key}, &river.InsertOpts{Queue: string(engine.QueueEvent), UniqueOpts: q.unique})
	return err
}

func (q *riverQueue[Tx]) stop(ctx context.Context) error {
	if !q.started {
		return nil
	}
	defer q.watching.Wait()
	return q.client.Stop(ctx)
}

// bareUpsert is the physical limit: one statement, and nothing to run.
type bareUpsert[Tx any] struct {
	queue[Tx] // nil: it is only ever given addTx
	db        *database[Tx]
	upsert    string
}

func newBareUpsert[Tx any](ctx context.Context, db *database[Tx], _ workers) (queue[Tx], error) {
	table := db.tablePrefix + "counters"
	err := db.River().Driver.GetExecutor().Exec(ctx, `CREATE TABLE `+table+` (key text PRIMARY KEY, n bigint NOT NULL)`)
	return bareUpsert[Tx]{db: db, upsert: `INSERT INTO ` + table + ` AS c VALUES ($1, 1) ON CONFLICT (key) DO UPDATE SET n = c.n + 1`}, err
}

func (q bareUpsert[Tx]) addTx(ctx context.Context, tx Tx, key string) error {
	return q.db.exec(ctx, tx, q.upsert, key)
}

func (bareUpsert[Tx]) stop(context.Context) error { return nil }
