package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/wb-local/wb-local/engine"
)

const (
	wakeGap = 200 * time.Millisecond
	// producerVariable makes this program the other process of wake-across.
	producerVariable = "WB_BENCH_PRODUCER"
)

type wakeShape struct {
	backlog  int    // keys waiting on the bulk queue
	producer string // "STORE SIDE" to signal from another process
}

func wakeSignals(o options) int { return size(o, 20, 1) }

func wake[Tx any](o options, newQueue queueMaker[Tx], shape wakeShape) jobOn[Tx] {
	return func(ctx context.Context, db *database[Tx]) (sample, error) {
		started := make(chan time.Duration, wakeSignals(o))
		w := workers{counts: map[engine.Queue]int{engine.QueueInteractive: 4}, handle: func(on engine.Queue, key string) {
			if on == engine.QueueBulk {
				time.Sleep(50 * time.Millisecond) // so that even the small backlog outlasts the round
				return
			}
			sent, _ := strconv.ParseInt(key, 10, 64)
			started <- time.Since(time.Unix(0, sent))
		}}
		if shape.backlog > 0 {
			w.counts[engine.QueueBulk] = 4
		}
		return using(ctx, db, newQueue, w, func(q queue[Tx]) (s sample, err error) {
			for batch := range slices.Chunk(distinctKeys(shape.backlog), 5000) {
				if err := q.add(ctx, engine.QueueBulk, batch...); err != nil {
					return s, err
				}
			}
			// Both sides first get to compile their statements and open their connections.
			for range size(o, 30, 1) {
				if err := signalNow(ctx, q); err != nil {
					return s, err
				}
				if _, err := await(ctx, started, "a signal"); err != nil {
					return s, err
				}
			}
			if shape.producer == "" {
				err = signalSlowly(ctx, o, q)
			} else {
				err = startProducer(ctx, producerJob{shape.producer, db.name, o.scratch, o.postgres, o.tiny})
			}
			waits := make([]time.Duration, wakeSignals(o))
			for i := 0; i < len(waits) && err == nil; i++ {
				waits[i], err = await(ctx, started, "a signal")
			}
			return sample{value: ms(percentile(waits, 95)), beside: map[string]float64{"p50 ms": ms(percentile(waits, 50))}}, err
		})
	}
}

// signalNow names its key for the time that it was sent.
func signalNow[Tx any](ctx context.Context, q queue[Tx]) error {
	return q.add(ctx, engine.QueueInteractive, fmt.Sprint(time.Now().UnixNano()))
}

func signalSlowly[Tx any](ctx context.Context, o options, q queue[Tx]) error {
	for range wakeSignals(o) {
		// Jitter, or every signal would meet a poll at the same phase.
		time.Sleep(wakeGap*7/8 + rand.N(wakeGap/4))
		if err := signalNow(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

type producerJob struct {
	Role, Database, Scratch, Postgres string
	Tiny                              bool
}

func startProducer(ctx context.Context, job producerJob) error {
	self, err := os.Executable()
	encoded, encodeErr := json.Marshal(job)
	if err = errors.Join(err, encodeErr); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), producerVariable+"="+string(encoded)), os.Stderr
	return cmd.Run()
}

func produce(ctx context.Context, encoded string) error {
	var job producerJob
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return err
	}
	o := options{scratch: job.Scratch, postgres: job.Postgres, tiny: job.Tiny}
	var store, side string
	if _, err := fmt.Sscan(job.Role, &store, &side); err != nil {
		return err
	}
	if store == "sqlite" {
		return produceOn(ctx, o, sqliteBackend(o), job.Database, side)
	}
	return produceOn(ctx, o, postgresBackend(o), job.Database, side)
}

func produceOn[Tx any](ctx context.Context, o options, b backend[Tx], name, side string) error {
	db, err := b.open(ctx, name)
	if err != nil {
		return err
	}
	newQueue := map[string]queueMaker[Tx]{"ours": newEngine[Tx], "river": newPlainRiver[Tx]}[side]
	_, err = using(ctx, db, newQueue, workers{}, func(q queue[Tx]) (sample, error) { return sample{}, signalSlowly(ctx, o, q) })
	return errors.Join(err, db.close())
}
