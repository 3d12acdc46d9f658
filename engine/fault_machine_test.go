package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wb-local/wb-local/internal/store"
)

// A machine stands in for River's client and the workers' timers, so that the
// real fetches, commits and recoveries happen one at a time, in a chosen order.
type machine struct {
	ctx            context.Context
	store          *store.Store
	engine         *Engine[store.Tx]
	kind, pageKind Kind // its own, so that histories can share a store
	nodes          []*node
	trials         []*trial // whose handlers have not returned
	started        chan *Run[store.Tx]
	handlers       sync.WaitGroup

	keys   map[KeyID]*modelKey
	ids    []KeyID
	writes int
	counts map[string]int
}

type node struct {
	*worker[store.Tx]
	silent bool // its lease has ended in the store
}

// A trial is a run whose handler waits to be told what to return.
type trial struct {
	*Run[store.Tx]
	node        *node
	verdict     chan error
	returned    chan struct{}
	committed   map[KeyID]bool
	interrupted bool // its worker has noticed the loss of its lease
}

type verdictKey struct{}

// must panics, which rapid reports and shrinks like any failure.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newMachine(t *rapid.T, s *store.Store, counts map[string]int) *machine {
	m := &machine{
		ctx: t.Context(), store: s, started: make(chan *Run[store.Tx], 1), keys: map[KeyID]*modelKey{}, counts: counts,
		kind: Kind(fmt.Sprint("thing", counts["histories"])), pageKind: Kind(fmt.Sprint("page", counts["histories"])),
	}
	t.Cleanup(m.handlers.Wait)
	m.engine = must(New(s.Driver, Config{
		MaxAttempts: modelAttempts, Lease: time.Hour, Retention: time.Microsecond, Backoff: func(int) time.Duration { return 0 },
	}))
	for _, kind := range []Kind{m.kind, m.pageKind} {
		m.engine.Handle(kind, func(ctx context.Context, run *Run[store.Tx]) error {
			m.started <- run
			select {
			case err := <-ctx.Value(verdictKey{}).(chan error):
				return err
			case <-m.ctx.Done():
				return m.ctx.Err()
			}
		})
	}
	m.nodes = []*node{m.newNode(), m.newNode()}
	return m
}

func (m *machine) newNode() *node {
	w := must(newWorker(m.engine))
	w.life, w.pacers, w.outcomes.gather = m.ctx, nil, func(func() int, int) {}
	return must(&node{worker: w}, w.renew(m.ctx))
}

func (m *machine) key(id KeyID) *modelKey {
	if m.keys[id] == nil {
		m.keys[id], m.ids = &modelKey{}, append(m.ids, id)
	}
	return m.keys[id]
}

func (m *machine) write(ctx context.Context, tx store.Tx) error {
	_, err := tx.Exec(ctx, `INSERT INTO wb.writes AS w VALUES ($1, 1) ON CONFLICT (kind) DO UPDATE SET count = w.count + 1`, string(m.kind))
	return err
}

func (m *machine) silence(n *node) {
	n.silent = must(true, m.store.Transact(m.ctx, func(ctx context.Context, tx store.Tx) error {
		_, err := m.store.Writer(tx).RenewWorker(ctx, n.id, -time.Hour)
		return err
	}))
}

// kill replaces a worker, whose runs then never end.
func (m *machine) kill(i int) {
	m.silence(m.nodes[i])
	m.trials = slices.DeleteFunc(m.trials, func(run *trial) bool { return run.node == m.nodes[i] })
	m.nodes[i] = m.newNode()
}

func (m *machine) fetchFrom(t *rapid.T, n *node, queue Queue, most int) {
	fetched := must(n.fetch(m.ctx, riverdriver.JobGetAvailableParams{
		ClientID: string(n.id), Kind: []string{string(m.kind), string(m.pageKind)}, Queue: string(queue), Schema: m.store.River().Schema,
		MaxToLock: most, MaxAttemptedBy: 10, Now: new(time.Now().Add(time.Minute)),
	}))
	var claimed []*trial
	for _, job := range fetched.Jobs {
		run := &trial{Run: n.runs.assignment(job).run, node: n, verdict: make(chan error), returned: make(chan struct{}), committed: map[KeyID]bool{}}
		if run.Run != nil {
			k := m.keys[run.KeyID]
			require.Equal(t, Waiting, k.state(), "%v got a run", run.KeyID)
			require.Equal(t, []any{k.generation, k.next, k.failures + 1}, []any{run.Generation, wish{queue, run.Flags}, run.Attempt})
			k.run, k.next = run, wish{}
			m.counts["runs"]++
		}
		claimed = append(claimed, run)
	}
	for i, run := range claimed {
		m.handlers.Go(func() { m.work(run, fetched.Jobs[i]) })
		select {
		case <-m.started:
			m.trials = append(m.trials, run)
		case <-run.returned:
			n.awaitOutcomes()
			if run.Run != nil {
				require.Equal(t, m.pageKind, run.Kind, "only a page may end without its handler")
				m.keys[run.KeyID].succeed(run.Generation)
			}
		}
	}
}

// work is what River does with a fetched job.
func (m *machine) work(run *trial, row *rivertype.JobRow) {
	defer close(run.returned)
	job := &river.Job[pointer]{JobRow: row}
	must(job, json.Unmarshal(row.EncodedArgs, &job.Args))
	state := rivertype.JobStateCompleted
	if run.node.aroundJob(context.WithValue(m.ctx, verdictKey{}, run.verdict), row, func(ctx context.Context) error {
		return (&jobWorker[store.Tx]{worker: run.node.worker}).Work(ctx, job)
	}) != nil {
		state = rivertype.JobStateDiscarded
	}
	// This fails once the history is over, and a job left running does no harm.
	_, _ = m.store.River().Driver.GetExecutor().JobSetStateIfRunningMany(m.ctx, &riverdriver.JobSetStateIfRunningManyParams{
		Schema: m.store.River().Schema, ID: []int64{row.ID}, State: []rivertype.JobState{state}, FinalizedAt: []*time.Time{new(time.Now())},
		Attempt: []*int{nil}, ErrData: [][]byte{nil}, MetadataDoMerge: []bool{false}, MetadataUpdates: [][]byte{nil}, ScheduledAt: []*time.Time{nil},
	})
}

func (m *machine) endWith(run *trial, verdict error) {
	run.verdict <- verdict
	<-run.returned
	run.node.awaitOutcomes()
	m.trials = slices.DeleteFunc(m.trials, func(other *trial) bool { return other == run })
	switch k := m.keys[run.KeyID]; {
	case k.run != run:
	case verdict == nil:
		k.succeed(run.Generation)
	case errors.Is(verdict, errInjected) && !run.interrupted:
		k.fail()
	default:
		k.putOff()
	}
}

// awaitOutcomes queues behind them a call that is already cancelled, and so
// commits nothing. The second cannot share a group with any of them.
func (n *node) awaitOutcomes() {
	cancelled, cancel := context.WithCancel(n.life)
	cancel()
	for range 2 {
		done := make(chan struct{})
		n.outcomes.add(cancelled, nil, 0, func(error) { close(done) })
		<-done
	}
}
