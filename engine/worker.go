package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/wb-local/wb-local/driver"
)

const (
	retryPause      = 250 * time.Millisecond
	pollPause       = 2 * time.Second // only a net under the notifications
	pollOnlyPause   = 50 * time.Millisecond
	handBackTimeout = 5 * time.Second
)

var errStopped = errors.New("the engine is stopping")

// A worker is an engine between Start and Stop.
type worker[Tx any] struct {
	*Engine[Tx]
	id       driver.WorkerID // also its River client's
	handlers map[Kind]Handler[Tx]
	client   *river.Client[Tx]
	outcomes *batcher[*outcome[Tx]]
	wakes    chan Queue
	alarms   map[Queue]chan struct{}
	pacers   map[Queue]*pacer
	lease    lease
	slots    slots
	runs     *runSet[Tx]

	doubtfulPasses atomic.Int32
	pruned         atomic.Bool  // the last Prune ran to its end
	untrimmed      atomic.Int64 // jobs fetched since the last trim

	life  context.Context
	end   context.CancelFunc
	loops sync.WaitGroup
}

func newWorker[Tx any](e *Engine[Tx]) (*worker[Tx], error) {
	host, _ := os.Hostname() // only to help a person reading River's tables
	w := &worker[Tx]{
		Engine: e, id: driver.WorkerID(host[:min(len(host), 60)] + "_" + rand.Text()),
		handlers: maps.Clone(e.handlers), runs: newRunSet[Tx](),
		wakes: make(chan Queue, 256), alarms: map[Queue]chan struct{}{}, pacers: map[Queue]*pacer{},
	}
	w.outcomes = newBatcher(w.commitOutcomes, w.gatherOutcomes)
	w.slots = slots{limit: e.config.MaxRuns, wake: w.wake}

	database := e.driver.River()
	config := e.riverConfig()
	config.ID, config.FetchOnlyKnownKinds = string(w.id), true
	config.PeriodicJobs = e.config.PeriodicJobs
	config.Plugins = append([]rivertype.Plugin{river.WorkerMiddlewareFunc(w.aroundJob)}, config.Plugins...)
	// Our own jobs need no leader, and a leader without the application's
	// periodic jobs and workers would starve the one and discard the other.
	config.LeaderElectionDisabled = len(e.config.PeriodicJobs) == 0 && e.config.Workers == nil
	config.CompletedJobRetentionPeriod = e.config.Retention
	config.CancelledJobRetentionPeriod = e.config.Retention
	config.DiscardedJobRetentionPeriod = e.config.Retention
	if config.FetchPollInterval = pollPause; database.PollOnly {
		config.PollOnly, config.FetchPollInterval = true, pollOnlyPause
	}
	if database.NoReindex {
		config.ReindexerSchedule = river.NeverSchedule()
	}
	config.Queues = map[string]river.QueueConfig{}
	for queue, n := range e.config.Queues {
		config.Queues[string(queue)] = river.QueueConfig{MaxWorkers: n}
		w.pacers[queue] = &pacer{workers: n}
		w.alarms[queue] = make(chan struct{}, 1)
	}
	config.Workers = river.NewWorkers()
	if e.config.Workers != nil {
		e.config.Workers(config.Workers)
	}
	for kind := range w.handlers {
		river.AddWorkerArgs(config.Workers, pointer{kind: kind}, &jobWorker[Tx]{worker: w})
	}
	var err error
	w.client, err = river.NewClient(workerDriver[Tx]{database.Driver, w}, config)
	return w, err
}

func (w *worker[Tx]) start(ctx context.Context) error {
	w.life, w.end = context.WithCancel(context.WithoutCancel(ctx))
	err := w.renew(ctx)
	if err == nil {
		err = w.client.Start(w.life)
	}
	if err != nil {
		w.lease.close()
		w.end()
		return err
	}
	w.every(w.config.Heartbeat, w.config.Heartbeat, "renew the lease", w.renew)
	w.every(0, w.config.Heartbeat, "recover from dead workers", w.recoverDead)
	w.every(0, repairInterval, "repair orphans", func(ctx context.Context) error {
		_, err := w.Repair(ctx, RepairOptions{})
		return err
	})
	w.every(0, pruneInterval, "prune", w.prune)
	w.every(trimInterval, trimInterval, "prune", w.trim)
	for queue, alarm := range w.alarms {
		w.loops.Go(func() { w.watchDelayed(queue, alarm) })
	}
	return nil
}

func (w *worker[Tx]) every(first, period time.Duration, what string, task func(context.Context) error) {
	w.loops.Go(func() {
		for pause := first; w.sleep(pause); pause = period {
			if err := task(w.life); err != nil && w.life.Err() == nil {
				w.config.Logger.WarnContext(w.life, "cannot "+what, "error", err)
			}
		}
	})
}

// sleep reports whether the worker is still alive.
func (w *worker[Tx]) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-w.life.Done():
		return false
	}
}

func (w *worker[Tx]) stop(ctx context.Context) error {
	w.lease.close()
	err := w.client.Stop(ctx)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handBackTimeout)
	defer cancel()
	for _, run := range w.runs.abandon() {
		w.settle(&outcome[Tx]{run: run, err: errStopped, handBack: true, endedAt: w.config.Now()})
	}
	err = errors.Join(err, w.runs.waitUntilEmpty(ctx))
	w.end()
	w.loops.Wait()
	// With the lease ended, others need not wait to recover whatever is left.
	return errors.Join(err, w.driver.Transact(ctx, func(ctx context.Context, tx Tx) error {
		_, err := w.driver.Writer(tx).RenewWorker(ctx, w.id, 0)
		return err
	}))
}

func (w *worker[Tx]) wake(queue Queue) {
	select {
	case w.wakes <- queue:
	default: // River polls too
	}
}
