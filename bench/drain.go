package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wb-local/wb-local/engine"
)

// distinctKeys are spread over the key space, as real ones would be.
func distinctKeys(n int) []string {
	keys, round := make([]string, n), rand.Uint32()
	for i := range keys {
		keys[i] = fmt.Sprint("key ", rand.N(1_000_000), " new ", round, " ", i)
	}
	return keys
}

func drain[Tx any](o options, newQueue queueMaker[Tx]) jobOn[Tx] {
	return func(ctx context.Context, db *database[Tx]) (sample, error) {
		keys := distinctKeys(size(o, 10_000, 200))
		runs := make(map[string]*atomic.Int32, len(keys))
		for _, key := range keys {
			runs[key] = new(atomic.Int32)
		}
		var completed atomic.Int64
		done := make(chan time.Time, 1)
		return using(ctx, db, newQueue, workers{
			counts: map[engine.Queue]int{engine.QueueEvent: 64},
			handle: func(_ engine.Queue, key string) { runs[key].Add(1) },
			completed: func() {
				if int(completed.Add(1)) == len(keys) {
					done <- time.Now()
				}
			},
		}, func(q queue[Tx]) (sample, error) {
			start := time.Now()
			for batch := range slices.Chunk(keys, 100) {
				if err := q.add(ctx, engine.QueueEvent, batch...); err != nil {
					return sample{}, err
				}
			}
			end, err := await(ctx, done, "the last key")
			for key, n := range runs {
				if err == nil && n.Load() != 1 {
					err = fmt.Errorf("%q ran %d times", key, n.Load())
				}
			}
			return sample{value: float64(len(keys)) / end.Sub(start).Seconds()}, err
		})
	}
}

// lost is how long a workload waits for what should take moments.
const lost = 2 * time.Minute

func await[T any](ctx context.Context, ch <-chan T, what string) (v T, err error) {
	select {
	case v = <-ch:
		return v, nil
	case <-time.After(lost):
		return v, fmt.Errorf("%s was lost", what)
	case <-ctx.Done():
		return v, ctx.Err()
	}
}
