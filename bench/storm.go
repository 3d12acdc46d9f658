package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/engine"
)

const (
	stormProducers = 8
	p99ToStart     = "p99 ms to start"

	stormKeys    = 64
	stormHandler = 20 * time.Millisecond
)

type stormShape struct {
	inTx    bool // each signal has a transaction of its own
	workers int
}

type hotKey struct {
	unserved atomic.Pointer[time.Time] // its oldest signal since its last run began
	running  atomic.Bool
}

func storm[Tx any](o options, newQueue queueMaker[Tx], shape stormShape) jobOn[Tx] {
	return func(ctx context.Context, db *database[Tx]) (sample, error) {
		names, keys := make([]string, stormKeys), map[string]*hotKey{}
		for i := range names {
			names[i] = fmt.Sprint("key ", rand.N(1_000_000), " hot ", i)
			keys[names[i]] = &hotKey{}
		}
		var (
			mu            sync.Mutex
			waits         []time.Duration
			runs, signals atomic.Int64
			doubled       atomic.Bool
			w             workers
		)
		if shape.workers > 0 {
			w.counts = map[engine.Queue]int{engine.QueueEvent: shape.workers}
		}
		w.handle = func(_ engine.Queue, name string) {
			key := keys[name]
			if key.running.Swap(true) {
				doubled.Store(true)
			}
			defer key.running.Store(false)
			runs.Add(1)
			if since := key.unserved.Swap(nil); since != nil {
				mu.Lock()
				waits = append(waits, time.Since(*since))
				mu.Unlock()
			}
			time.Sleep(stormHandler)
		}
		return using(ctx, db, newQueue, w, func(q queue[Tx]) (sample, error) {
			start := time.Now()
			var producers errgroup.Group
			for range stormProducers {
				producers.Go(func() (err error) {
					for now := start; err == nil && now.Sub(start) < size(o, 2*time.Second, 100*time.Millisecond); now = time.Now() {
						name := names[rand.N(stormKeys)]
						keys[name].unserved.CompareAndSwap(nil, new(now))
						if shape.inTx {
							err = db.Transact(ctx, func(ctx context.Context, tx Tx) error { return q.addTx(ctx, tx, name) })
						} else {
							err = q.add(ctx, engine.QueueEvent, name)
						}
						signals.Add(1)
					}
					return err
				})
			}
			err := producers.Wait()
			took := time.Since(start).Seconds()
			s := sample{value: float64(signals.Load()) / took}
			if err != nil || shape.workers == 0 {
				return s, errors.Join(err, requireGenerations(ctx, q, signals.Load()))
			}
			s.beside = map[string]float64{"runs/s": float64(runs.Load()) / took}
			err = requireServed(ctx, q, keys)
			if doubled.Load() {
				err = errors.New("a key ran twice at once")
			}
			mu.Lock()
			defer mu.Unlock()
			s.beside[p99ToStart] = ms(percentile(waits, 99))
			return s, err
		})
	}
}

// requireServed holds the engine to its promise. River's unique insert makes none.
func requireServed[Tx any](ctx context.Context, q queue[Tx], keys map[string]*hotKey) error {
	e, ours := q.(ourQueue[Tx])
	if !ours {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lost)
	defer cancel()
	if err := e.WaitIdle(ctx, kind); err != nil {
		return err
	}
	for name, key := range keys {
		if key.unserved.Load() != nil {
			return fmt.Errorf("the last signal of %q was lost", name)
		}
	}
	return nil
}

// requireGenerations checks that each transaction raised its key by one.
func requireGenerations[Tx any](ctx context.Context, q queue[Tx], signals int64) error {
	e, ours := q.(ourQueue[Tx])
	if !ours {
		return nil
	}
	for status, err := range e.List(ctx, kind, engine.Waiting) {
		if signals -= int64(status.Generation); err != nil {
			return err
		}
	}
	if signals != 0 {
		return fmt.Errorf("%d signals were lost", signals)
	}
	return nil
}
