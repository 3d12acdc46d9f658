// Package server is what `wb-local serve` runs: the engine's workers with the
// mirror on them, and HTTP.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/metrics"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/statuspage"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/webhook"
)

const (
	// GitHub gives up on a delivery after ten seconds, and Enterprise Server after thirty.
	requestLimit = 30 * time.Second
	stopLimit    = 10 * time.Second
)

// Config says what a server does.
type Config struct {
	Store         *store.Store
	GitHub        *github.Client // nil keeps no mirror
	Repositories  []refresh.Repo // to mirror, besides those that the store has
	WebhookSecret string         // empty means no /webhook
	Home          string         // the state directory, whose logs the status page shows
	Hosts         []string       // names that the page and /metrics answer to, besides the server's own
	Token         string         // what the page and /metrics ask for; empty closes them off loopback
	Mirror        mirror.Config
	Logger        *slog.Logger
}

// Serve runs until ctx ends. It then answers the requests that it has begun, and
// hands its keys back.
func Serve(ctx context.Context, listener net.Listener, config Config) (err error) {
	defer listener.Close()
	m := metrics.New()
	e, err := engine.New(config.Store.Driver, engine.Config{Logger: config.Logger, Observers: []engine.Observer{m.Engine()}})
	if err != nil {
		return err
	}
	page, err := statuspage.New(config.Store, e, config.Home, config.Logger)
	if err != nil {
		return err
	}
	guard := newGuard(listener.Addr(), config)
	if guard.closed() {
		config.Logger.WarnContext(ctx, closedAdvice)
	}
	m.Store(config.Store, e, config.Logger)
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", guard.protect(page))
	routes.Handle("GET /assets/", guard.protect(page))
	routes.Handle("GET /healthz", health(config))
	routes.Handle("GET /metrics", guard.protect(m.Handler()))
	if config.GitHub != nil {
		if err := startMirror(ctx, e, m, routes, config); err != nil {
			return err
		}
	}

	server := &http.Server{
		Handler: routes, ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: requestLimit / 3, ReadTimeout: requestLimit, WriteTimeout: requestLimit, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	config.Logger.InfoContext(ctx, "serving", "address", "http://"+listener.Addr().String(),
		"mirror", config.GitHub != nil, "webhook", config.GitHub != nil && config.WebhookSecret != "")
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// Workers first, so that a slow client cannot keep their keys from other servers.
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	err = errors.Join(err, e.Stop(stopping))
	if server.Shutdown(stopping) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}

func startMirror(ctx context.Context, e *engine.Engine[store.Tx], m *metrics.Metrics, routes *http.ServeMux, config Config) error {
	m.GitHub(config.GitHub)
	config.Mirror.Logger = config.Logger
	if err := mirror.New(config.Store, config.GitHub, e, config.Mirror).Keep(ctx, config.Repositories...); err != nil {
		return fmt.Errorf("start the mirror: %w", err)
	}
	if config.WebhookSecret != "" {
		receiver, err := webhook.NewReceiver(config.Store, e, config.WebhookSecret, config.Logger)
		if err == nil {
			err = receiver.Keep(ctx, config.GitHub)
		}
		if err != nil {
			return fmt.Errorf("start the webhook: %w", err)
		}
		routes.Handle("POST /webhook", m.Webhook(receiver))
	}
	return e.Start(ctx)
}

// health says whether the store answers, and leaves the reason to the log.
func health(config Config) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		if _, err := config.Store.Floor(ctx); err != nil {
			config.Logger.ErrorContext(ctx, "the store does not answer", "error", err)
			http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
