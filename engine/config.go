package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// Config holds an engine's settings. Its zero value works.
type Config struct {
	// Queues chooses the queues that Start serves, and the number of workers on
	// each. Nil means all seven. Zero workers means the queue's default: 4, 8,
	// 4, 4, 2, 1 and 1, most urgent first. With Workers, other names are allowed.
	Queues map[Queue]int

	// MaxRuns caps the runs of all queues together. Zero means no cap.
	MaxRuns int

	// MaxAttempts is how many attempts in a row may fail before a key is
	// parked. Zero means 10.
	MaxAttempts int

	// Backoff is the wait after a key's nth failure in a row. Nil means one
	// second, doubling up to five minutes, less up to a quarter as jitter.
	Backoff func(failures int) time.Duration

	// Lease is how long a worker may go unheard before its keys are run
	// elsewhere. Zero means 8 seconds.
	Lease time.Duration

	// Heartbeat is how often a worker renews its lease and looks for dead
	// workers. Zero means a fifth of Lease.
	Heartbeat time.Duration

	// Retention is how long finished jobs and idle keys are kept. Zero means a day.
	Retention time.Duration

	// KeptJobs is how many of the engine's finished jobs outlast a Prune, of
	// each outcome, however recent the others are. Zero means 10,000.
	KeptJobs int

	// Observers are told of attempts and missed deadlines, in order.
	Observers []Observer

	// Logger gets failures, missed deadlines and River's warnings. Nil discards.
	Logger *slog.Logger

	// Now gives the times that observers see and that deadlines are held
	// against. Nil means time.Now.
	Now func() time.Time

	// Workers registers the application's own River workers.
	Workers func(*river.Workers)

	// PeriodicJobs are inserted by River's leader. Only engines with
	// PeriodicJobs or Workers stand for leader, so give those the same lists.
	PeriodicJobs []*river.PeriodicJob

	// Plugins are passed to River, and see our jobs like any others.
	Plugins []rivertype.Plugin
}

func (c Config) withDefaults() (Config, error) {
	if c.MaxRuns < 0 || c.MaxAttempts < 0 || c.Lease < 0 || c.Heartbeat < 0 || c.Retention < 0 || c.KeptJobs < 0 {
		return c, errors.New("engine: Config holds a negative number; use zero for the default")
	}
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 10)
	c.Lease = cmp.Or(c.Lease, 8*time.Second)
	c.Heartbeat = cmp.Or(c.Heartbeat, c.Lease/5)
	c.Retention = cmp.Or(c.Retention, 24*time.Hour)
	c.KeptJobs = cmp.Or(c.KeptJobs, 10_000)
	if c.Heartbeat <= 0 || c.Heartbeat > c.Lease/3 {
		return c, fmt.Errorf("engine: a Lease of %s is too short for a Heartbeat of %s; make it at least three times as long", c.Lease, c.Heartbeat)
	}
	if c.Backoff == nil {
		c.Backoff = defaultBackoff
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	var err error
	c.Queues, err = c.workersByQueue()
	return c, err
}

func (c Config) workersByQueue() (map[Queue]int, error) {
	workers := map[Queue]int{}
	for queue, n := range c.Queues {
		if rank := queue.rank(); rank >= 0 {
			n = cmp.Or(n, defaultWorkers[rank])
		} else if c.Workers == nil {
			return nil, unknownQueue(queue)
		}
		if n <= 0 {
			return nil, fmt.Errorf("engine: queue %q needs at least one worker", queue)
		}
		workers[queue] = n
	}
	if c.Queues == nil {
		for rank, queue := range queues {
			workers[queue] = defaultWorkers[rank]
		}
	}
	return workers, nil
}

func defaultBackoff(failures int) time.Duration {
	wait := min(time.Second<<min(failures-1, 9), 5*time.Minute)
	return wait - rand.N(wait/4)
}
