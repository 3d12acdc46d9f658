package metrics

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

const (
	// window is how far back the last_hour metrics look. They are gauges because
	// the store prunes its past, so no count of its rows only rises.
	window = time.Hour
	// readLimit is half of Prometheus's default scrape_timeout.
	readLimit = 5 * time.Second
)

// Store reports what every process has done in s, by reading it at each scrape. Call it once.
func (m *Metrics) Store(s *store.Store, e *engine.Engine[store.Tx], logger *slog.Logger) {
	m.registry.MustRegister(storeCollector{s, e, logger})
}

type storeCollector struct {
	store  *store.Store
	engine *engine.Engine[store.Tx]
	logger *slog.Logger
}

// Describe says nothing, since the usual way would read the store at start-up.
func (storeCollector) Describe(chan<- *prometheus.Desc) {}

// Collect leaves out what it cannot read, so that a failure never looks like zero.
func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readLimit)
	defer cancel()
	up := 1.0
	if err := errors.Join(c.queues(ctx, out), c.lanes(ctx, out), c.landings(ctx, out)); err != nil {
		c.logger.ErrorContext(ctx, "cannot read metrics from the store", "error", err)
		up = 0
	}
	out <- gauge("store_up", "Whether this scrape read all that it needs from the store.", up, nil)
}

func gauge[N int | float64](name, help string, value N, labels prometheus.Labels) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc("wb_local_"+name, help, nil, labels), prometheus.GaugeValue, float64(value))
}

func (c storeCollector) queues(ctx context.Context, out chan<- prometheus.Metric) error {
	stats, err := c.engine.Stats(ctx)
	if err != nil {
		return err
	}
	for _, q := range stats {
		for state, keys := range map[engine.State]int{engine.Waiting: q.Waiting, engine.Running: q.Running, engine.Parked: q.Parked} {
			out <- gauge("queue_keys", "Outstanding keys.", keys, prometheus.Labels{"queue": string(q.Queue), "state": string(state)})
		}
		out <- gauge("queue_oldest_due_seconds", "How long the oldest due job has waited for a worker.",
			q.OldestDue.Seconds(), prometheus.Labels{"queue": string(q.Queue)})
	}
	return nil
}

func (c storeCollector) lanes(ctx context.Context, out chan<- prometheus.Metric) error {
	lanes, err := landinglane.New(c.store.Driver, landinglane.Config{})
	if err != nil {
		return err
	}
	all, err := lanes.List(ctx)
	if err != nil {
		return err
	}
	var waiters, corrupt int
	var longest time.Duration
	takeovers := map[string]int{"forced": 0, "abandoned": 0}
	for _, lane := range all {
		if lane.Corrupt != "" {
			corrupt++
			continue
		}
		waiters += len(lane.Waiters)
		for _, waiter := range lane.Waiters {
			longest = max(longest, lane.Now.Sub(waiter.AcquiredAt))
		}
		history, err := lanes.History(ctx, lane.Repository, lane.Target, 0)
		if err != nil {
			return err
		}
		for _, event := range history {
			switch {
			case event.Action != landinglane.TookOver || lane.Now.Sub(event.At) > window:
			case event.TakeoverReason != "":
				takeovers["forced"]++
			default:
				takeovers["abandoned"]++
			}
		}
	}
	out <- gauge("lane_waiters", "Commands in line for a lane.", waiters, nil)
	out <- gauge("lane_longest_wait_seconds", "The longest wait so far among those in line.", longest.Seconds(), nil)
	out <- gauge("corrupt_lanes", "Lanes whose record cannot be read.", corrupt, nil)
	for cause, n := range takeovers {
		out <- gauge("lane_takeovers_last_hour", "Lanes taken over in the last hour.", n, prometheus.Labels{"cause": cause})
	}
	return nil
}

func (c storeCollector) landings(ctx context.Context, out chan<- prometheus.Metric) error {
	var open, landed, checks int
	err := c.store.QueryRow(ctx, `SELECT
		(SELECT count(*) FROM wb.entries WHERE ended_at IS NULL),
		(SELECT count(*) FROM wb.entries WHERE ended_at > (SELECT {{now}} - $1) AND state = $2),
		(SELECT count(*) FROM wb.checks WHERE ended_at > (SELECT {{now}} - $1))`,
		window.Milliseconds(), string(landing.Landed)).Scan(&open, &landed, &checks)
	if err != nil {
		return err
	}
	out <- gauge("open_entries", "Entries that are queued, being checked or being published.", open, nil)
	out <- gauge("landings_last_hour", "Entries that landed in the last hour.", landed, nil)
	out <- gauge("checks_last_hour", "Checks that ended in the last hour, whatever their outcome.", checks, nil)
	if landed > 0 {
		out <- gauge("checks_per_landing_last_hour", "Checks divided by landings, in the last hour.", float64(checks)/float64(landed), nil)
	}
	return nil
}
