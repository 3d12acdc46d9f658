package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wb-local/wb-local/internal/store"
)

// The steps of the state machine. Each acts on the engine and on the model.

var (
	modelQueues = []Queue{QueueInteractive, QueueBulk, QueueSweep}
	errInjected = errors.New("injected")
)

func pick[T any](t *rapid.T, label string, from []T) T {
	if len(from) == 0 {
		t.Skip("no ", label)
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

func (m *machine) drawSignals(t *rapid.T, least, most int) []Signal {
	signals := make([]Signal, rapid.IntRange(least, most).Draw(t, "signals"))
	for i := range signals {
		signals[i] = Signal{
			Kind: m.kind, Key: pick(t, "key", []string{"a", "b", "c", "d"}),
			Queue: pick(t, "queue", modelQueues), Flags: pick(t, "flags", []Flags{0, 1, 2}),
		}
	}
	return signals
}

// signalled tells the model of one commit's signals, each of which must have a new generation.
func (m *machine) signalled(t *rapid.T, signals []Signal) {
	records := must(m.engine.read(m.ctx, idsOf(signals)))
	for _, s := range signals {
		require.Greater(t, records[s.ID()].generation, m.key(s.ID()).generation, "a generation of %v repeats", s.ID())
	}
	for _, s := range signals {
		m.key(s.ID()).signal(wish{s.Queue, s.Flags}, records[s.ID()].generation)
	}
}

func (m *machine) signal(t *rapid.T) {
	signals := m.drawSignals(t, 1, 3)
	tickets := must(m.engine.Signal(m.ctx, signals...))
	m.signalled(t, signals)
	for _, ticket := range tickets {
		require.Equal(t, m.keys[ticket.KeyID].generation, ticket.Generation)
	}
}

func (m *machine) rollBack(t *rapid.T) {
	signals := m.drawSignals(t, 1, 3)
	require.ErrorIs(t, m.store.Transact(m.ctx, func(ctx context.Context, tx store.Tx) error {
		must(m.engine.SignalTx(ctx, tx, signals...))
		return errInjected
	}), errInjected)
	for _, s := range signals {
		m.key(s.ID())
	}
}

func (m *machine) retry(t *rapid.T) { m.retryKeys(t, pick(t, "key", m.ids)) }

func (m *machine) retryKeys(t *rapid.T, ids ...KeyID) {
	retried := must(m.engine.Retry(m.ctx, ids...))
	for _, id := range ids {
		require.Equal(t, m.keys[id].parked, slices.Contains(retried, id))
		if m.keys[id].parked {
			m.counts["parked keys retried"]++
			m.keys[id].retry()
		}
	}
}

func (m *machine) fetch(t *rapid.T) {
	n, most := pick(t, "worker", m.nodes), rapid.IntRange(1, 3).Draw(t, "jobs")
	for _, queue := range modelQueues {
		m.fetchFrom(t, n, queue, most)
	}
}

func (m *machine) commit(t *rapid.T) {
	run := pick(t, "run", slices.DeleteFunc(slices.Clone(m.trials), func(run *trial) bool { return run.committed[run.KeyID] }))
	followUps := m.drawSignals(t, 0, 1)
	// Only a target without a job is paged, so some are keys that get no direct signal.
	var targets []KeyID
	for _, key := range pick(t, "targets", [][]string{{"d", "e", "f"}, nil, {"a", "b", "e"}, {"c", "d"}}) {
		targets = append(targets, KeyID{Kind: m.kind, Key: key})
	}
	err := run.Commit(m.ctx, func(ctx context.Context, tx store.Tx) error {
		run.Signal(followUps...)
		run.FanOut(m.pageKind, targets...)
		return m.write(ctx, tx)
	})
	if !m.fenced(t, "commits", m.keys[run.KeyID].run == run, err) {
		return
	}
	run.committed[run.KeyID] = true
	m.keys[run.KeyID].succeed(run.Generation)
	var fannedOut []Signal
	for _, target := range targets {
		fannedOut = append(fannedOut, Signal{Kind: m.kind, Key: target.Key, Queue: QueueBulk})
	}
	for page, err := range m.engine.List(m.ctx, m.pageKind, Waiting) {
		require.NoError(t, err)
		if m.keys[page.KeyID] == nil {
			fannedOut = append(fannedOut, Signal{Kind: m.pageKind, Key: page.Key, Queue: QueueBulk})
		}
	}
	m.signalled(t, append(fannedOut, followUps...))
}

func (m *machine) commitTarget(t *rapid.T) {
	open := func(page *trial) []*Run[store.Tx] {
		return slices.DeleteFunc(slices.Clone(page.Targets), func(target *Run[store.Tx]) bool { return page.committed[target.KeyID] })
	}
	page := pick(t, "page", slices.DeleteFunc(slices.Clone(m.trials), func(run *trial) bool { return len(open(run)) == 0 }))
	target := pick(t, "target", open(page))
	k := m.keys[target.KeyID]
	current := m.keys[page.KeyID].run == page && k.state() == Waiting && k.generation == target.Generation
	if m.fenced(t, "target commits", current, target.Commit(m.ctx, m.write)) {
		page.committed[target.KeyID] = true
		k.succeed(target.Generation)
	}
}

// fenced requires that a commit passed if, and only if, its run is current.
func (m *machine) fenced(t *rapid.T, what string, current bool, err error) (passed bool) {
	if !current {
		m.counts["stale "+what]++
		require.ErrorIs(t, err, ErrSuperseded, "a stale write passed")
		return false
	}
	require.NoError(t, err)
	m.counts[what]++
	m.writes++
	return true
}

func (m *machine) end(t *rapid.T) {
	m.endWith(pick(t, "run", m.trials), pick(t, "verdict", []error{errInjected, nil, RunAgainAt(time.Unix(1, 0))}))
}

// upset does to a worker or a job what the engine does not control.
func (m *machine) upset(t *rapid.T) {
	i := rapid.IntRange(0, len(m.nodes)-1).Draw(t, "worker")
	fault := rapid.SampledFrom([]string{"silences", "kills", "wakes", "deleted jobs", "cancelled jobs"}).Draw(t, "fault")
	switch n := m.nodes[i]; fault {
	case "silences":
		m.silence(n)
	case "kills":
		m.kill(i)
	case "wakes":
		require.NoError(t, n.renew(m.ctx))
		for _, run := range m.trials {
			run.interrupted = run.interrupted || (run.node == n && n.silent)
		}
		n.silent = false
	default:
		id := pick(t, "key", m.ids)
		r := must(m.engine.read(m.ctx, []KeyID{id}))[id]
		if r == nil || r.Job == 0 || m.keys[id].lostJob {
			return
		}
		lose := (*river.Client[store.Tx]).JobDelete
		if fault == "cancelled jobs" {
			lose = (*river.Client[store.Tx]).JobCancel
		}
		must(lose(must(m.engine.River()), m.ctx, int64(r.Job)))
		m.keys[id].lostJob = true
	}
	m.counts[fault]++
}

// takeOver leaves an old run beside its successor, which single steps seldom do.
func (m *machine) takeOver(t *rapid.T) {
	old := pick(t, "run", m.trials)
	successor := m.nodes[1-slices.Index(m.nodes, old.node)]
	m.silence(old.node)
	m.recoverOn(t, successor)
	m.fetchFrom(t, successor, old.Queue, 3)
}

func (m *machine) recover(t *rapid.T) { m.recoverOn(t, pick(t, "worker", m.nodes)) }

func (m *machine) recoverOn(t *rapid.T, n *node) {
	require.NoError(t, n.recoverDead(m.ctx))
	n.awaitOutcomes()
	for _, k := range m.keys {
		if k.run != nil && k.run.node != n && k.run.node.silent {
			m.counts["recoveries"]++
			k.fail()
		}
	}
}

// repair must not hide a job that the engine itself mislaid.
func (m *machine) repair(t *rapid.T) {
	for _, orphan := range must(m.engine.Repair(m.ctx, RepairOptions{})).Orphans {
		if k := m.keys[orphan.KeyID]; k != nil {
			require.True(t, k.lostJob, "%v had no job", orphan.KeyID)
			m.counts["repairs"]++
		}
	}
	for _, k := range m.keys {
		k.lostJob = false
	}
}

func (m *machine) prune(*rapid.T) { m.counts["pruned keys"] += must(m.engine.Prune(m.ctx)).Keys }
