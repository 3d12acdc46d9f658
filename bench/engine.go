package main

import (
	"context"
	"errors"
	"fmt"
	"os"
)

func engineWorkloads[Tx any](o options, b backend[Tx]) []workload {
	type job = jobOn[Tx]
	goal := func(onPostgres, onSQLite float64) float64 {
		return map[string]float64{"postgres": onPostgres, "sqlite": onSQLite}[b.name]
	}
	versus := func(name string, u unit, goal float64, ours, yardstick job) workload {
		return workload{name: name, store: b.name, unit: u, goal: goal, ours: b.fresh(ours), yardstick: b.fresh(yardstick)}
	}
	// atScale keeps one large database for all rounds, since it is slow to fill.
	atScale := func(name string, u unit, run job) workload {
		w := versus(name, u, 0.7, run, run)
		var large *database[Tx]
		w.ours = func(ctx context.Context) (s sample, err error) {
			if large == nil {
				if large, err = b.create(ctx); err == nil {
					err = large.storeFinishedKeys(ctx, size(o, 1_000_000, 100))
				}
				if err != nil {
					return s, err
				}
			}
			return run(ctx, large)
		}
		w.cleanUp = func() {
			if large != nil {
				if err := large.drop(); err != nil {
					fmt.Fprintln(os.Stderr, "bench:", err)
				}
			}
		}
		return w
	}
	ours, unique, plain := newEngine[Tx], newUniqueRiver[Tx], newPlainRiver[Tx]
	inTx, floor := stormShape{inTx: true, workers: 16}, stormShape{inTx: true}
	shared := stormShape{workers: 16}
	workloads := []workload{
		versus("storm-tx", signalsPerSecond, goal(2, 3), storm(o, ours, inTx), storm(o, unique, inTx)),
		versus("storm-floor", signalsPerSecond, 0.8, storm(o, ours, floor), storm(o, newBareUpsert[Tx], floor)),
		versus("storm", signalsPerSecond, goal(3, 8), storm(o, ours, shared), storm(o, unique, shared)),
		versus("drain", keysPerSecond, goal(0.6, 0.8), drain(o, ours), drain(o, plain)),
		versus("wake", milliseconds, goal(0.8, 5), wake(o, ours, wakeShape{}), wake(o, plain, wakeShape{})),
		versus("wake-across", milliseconds, 0, wake(o, ours, wakeShape{producer: b.name + " ours"}), wake(o, plain, wakeShape{producer: b.name + " river"})),
		versus("isolation", milliseconds, 0.5, wake(o, ours, wakeShape{backlog: size(o, 100_000, 200)}), wake(o, ours, wakeShape{backlog: size(o, 1000, 100)})),
		atScale("scale", signalsPerSecond, storm(o, ours, shared)),
		atScale("scale-drain", keysPerSecond, drain(o, ours)),
	}
	if b.stock != nil {
		// Above, River has our pool, which makes it faster. Here it has its own.
		for _, w := range []struct {
			name        string
			unit        unit
			ours, river job
		}{
			{"stock-storm-tx", signalsPerSecond, storm(o, ours, inTx), storm(o, unique, inTx)},
			{"stock-storm", signalsPerSecond, storm(o, ours, shared), storm(o, unique, shared)},
			{"stock-drain", keysPerSecond, drain(o, ours), drain(o, plain)},
		} {
			workloads = append(workloads, versus(w.name, w.unit, 0, w.ours, b.stock(w.river)))
		}
	}
	return workloads
}

// using runs job on a started queue, and stops that.
func using[Tx any](ctx context.Context, db *database[Tx], newQueue queueMaker[Tx], w workers, job func(queue[Tx]) (sample, error)) (sample, error) {
	q, err := newQueue(ctx, db, w)
	if err != nil {
		return sample{}, err
	}
	s, err := job(q)
	return s, errors.Join(err, q.stop(ctx))
}
