package engine

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

const modelAttempts = 2

// A modelKey is what the promises say of one key, with no jobs, tokens or rows.
type modelKey struct {
	generation      Generation
	owed            bool // a signal has not been served
	parked, lostJob bool
	next            wish   // of the signals that no run is serving
	run             *trial // the one run that may commit
	failures        int
}

// A wish is a demand's most urgent queue, and all its flags.
type wish struct {
	queue Queue
	flags Flags
}

func (w wish) and(other wish) wish {
	if w.queue == "" || (other.queue != "" && other.queue.rank() < w.queue.rank()) {
		w.queue = other.queue
	}
	return wish{w.queue, w.flags | other.flags}
}

func (k *modelKey) signal(w wish, generation Generation) {
	if k.parked {
		k.retry()
		k.next.queue = ""
	}
	k.generation, k.owed, k.next = generation, true, k.next.and(w)
}

func (k *modelKey) retry() { k.parked, k.failures = false, 0 }

func (k *modelKey) succeed(generation Generation) {
	k.run, k.failures, k.owed = nil, 0, k.generation > generation
	if !k.owed {
		k.next = wish{}
	}
}

func (k *modelKey) putOff() { k.run, k.next = nil, k.next.and(wish{k.run.Queue, k.run.Flags}) }

func (k *modelKey) fail() {
	newerSignal := k.generation > k.run.Generation
	k.putOff()
	if k.failures++; k.failures == modelAttempts {
		if k.parked = !newerSignal; newerSignal {
			k.failures = 0
		}
	}
}

func (k *modelKey) state() State {
	switch {
	case k.run != nil:
		return Running
	case k.parked:
		return Parked
	case k.owed:
		return Waiting
	}
	return Idle
}

func TestFaultEngineFollowsItsModel(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]any{
		"seed": faulttest.Rand(t).Uint64(), "checks": faulttest.Size(25, 2000), "steps": 80, "nofailfile": true,
	} {
		require.NoError(t, flag.Set("rapid."+name, fmt.Sprint(value)))
	}
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		require.NoError(t, s.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `CREATE TABLE wb.writes (kind text PRIMARY KEY, count bigint)`)
			return err
		}))
		counts := map[string]int{}
		rapid.Check(t, func(t *rapid.T) {
			counts["histories"]++
			m := newMachine(t, s, counts)
			t.Repeat(map[string]func(*rapid.T){
				"":       m.check,
				"signal": m.signal, "rollBack": m.rollBack, "retry": m.retry,
				"fetch": m.fetch, "commit": m.commit, "commitTarget": m.commitTarget, "end": m.end,
				"upset": m.upset, "takeOver": m.takeOver, "recover": m.recover, "repair": m.repair, "prune": m.prune,
			})
			m.drain(t)
		})
		t.Log(counts)
	})
}

// check compares every key, and the number of writes, with the model.
func (m *machine) check(t *rapid.T) {
	m.counts["steps"]++
	records := must(m.engine.read(m.ctx, m.ids))
	for _, id := range m.ids {
		k, r := m.keys[id], records[id]
		if r == nil || r.unused() {
			require.False(t, k.owed, "%v is gone with a signal outstanding", id)
			continue
		}
		want, got := k.next, r.status()
		if k.run != nil {
			want = wish{k.run.Queue, k.run.Flags | k.next.flags}
		} else if !k.owed {
			want.queue = got.Queue
		}
		require.Equal(t,
			[]any{k.state(), k.generation, k.owed, k.failures, want},
			[]any{got.State, got.Generation, got.Completed < got.Generation, got.Failures, wish{got.Queue, got.Flags}}, id)
	}
	var writes int
	require.NoError(t, m.store.QueryRow(m.ctx, `SELECT coalesce(max(count), 0) FROM wb.writes WHERE kind = $1`, string(m.kind)).Scan(&writes))
	require.Equal(t, m.writes, writes, "writes that passed the fence")
}

// drain shows that no signal is lost: once the faults end, every key is served.
func (m *machine) drain(t *rapid.T) {
	for i := range m.nodes {
		m.kill(i)
	}
	m.recoverOn(t, m.nodes[0])
	m.retryKeys(t, m.ids...)
	m.repair(t)
	for served := -1; served != m.counts["runs"]; {
		served = m.counts["runs"]
		for _, queue := range modelQueues {
			m.fetchFrom(t, m.nodes[0], queue, 100)
		}
		for len(m.trials) > 0 {
			m.endWith(m.trials[0], nil)
		}
	}
	m.check(t)
	require.False(t, slices.ContainsFunc(m.ids, func(id KeyID) bool { return m.keys[id].owed }), "a signal was lost")
}
