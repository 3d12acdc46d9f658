// Package metrics describes a running server to Prometheus. No label holds a key,
// a title or anything else that a user wrote.
package metrics

import (
	"context"
	"math"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/github"
)

// Metrics is one process's registry.
type Metrics struct {
	registry *prometheus.Registry
	promauto.Factory
}

// New returns a registry that holds the Go runtime's metrics.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Metrics{registry, promauto.With(registry)}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Engine returns the observer that counts an engine's work. Call it once.
func (m *Metrics) Engine() engine.Observer {
	attempts := m.NewCounterVec(prometheus.CounterOpts{
		Name: "wb_local_attempts_total", Help: "Runs that ended in this process.",
	}, []string{"kind", "queue", "outcome"})
	latency := m.NewHistogramVec(prometheus.HistogramOpts{
		Name: "wb_local_event_to_commit_seconds", Help: "From an event to the commit of the run that served it.",
		Buckets: prometheus.ExponentialBuckets(0.25, 2, 14),
	}, []string{"queue"})
	signals := m.NewHistogramVec(prometheus.HistogramOpts{
		Name: "wb_local_signals_per_run", Help: "Signals that one successful run served.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 11),
	}, []string{"queue"})
	missed := m.NewCounterVec(prometheus.CounterOpts{
		Name: "wb_local_missed_deadlines_total", Help: "Runs that succeeded after their deadline.",
	}, []string{"kind"})
	return engine.Observer{
		Attempted: func(_ context.Context, a engine.Attempt) {
			outcome := "succeeded"
			switch {
			case a.Superseded:
				outcome = "superseded"
			case a.CommittedAt.IsZero():
				outcome = "failed"
			default:
				signals.WithLabelValues(string(a.Queue)).Observe(float64(a.Signals))
				if !a.EventAt.IsZero() {
					latency.WithLabelValues(string(a.Queue)).Observe(a.CommittedAt.Sub(a.EventAt).Seconds())
				}
			}
			attempts.WithLabelValues(string(a.Kind), string(a.Queue), outcome).Inc()
		},
		MissedDeadline: func(_ context.Context, d engine.MissedDeadline) { missed.WithLabelValues(string(d.Kind)).Inc() },
	}
}

// Webhook returns receiver with its answers timed. Call it once.
func (m *Metrics) Webhook(receiver http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.NewHistogramVec(prometheus.HistogramOpts{
		Name: "wb_local_delivery_seconds", Help: "Webhook deliveries, by the status of their answer.",
		Buckets: prometheus.ExponentialBuckets(0.001, 3, 9),
	}, []string{"code"}), receiver)
}

// GitHub reports a client's rate limit. Call it once.
func (m *Metrics) GitHub(client *github.Client) {
	m.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "wb_local_github_rate_limit_left", Help: "Requests left in GitHub's primary limit; NaN where none is known.",
	}, func() float64 {
		if quota := client.Quota(); quota.Limit > 0 {
			return float64(quota.Remaining)
		}
		return math.NaN()
	})
}
