package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/riverqueue/river"

	"github.com/wb-local/wb-local/driver"
)

type (
	// Kind names a family of keys that share a handler.
	Kind = driver.Kind
	// KeyID identifies a key: its kind, and its name within that kind.
	KeyID = driver.KeyID
	// Generation counts a key's signals. It never repeats, even after pruning.
	Generation = driver.Generation
)

// Engine signals keys and, once started, runs them. Tx is its driver's
// transaction type. It is safe for concurrent use.
type Engine[Tx any] struct {
	driver  driver.Driver[Tx]
	config  Config
	issuer  *river.Client[Tx] // inserts and deletes our jobs
	client  func() (*river.Client[Tx], error)
	signals *batcher[*signalRequest]
	settled broadcast // for waiters in this process

	mu       sync.Mutex // guards handlers, and orders Start and Stop
	handlers map[Kind]Handler[Tx]
	worker   atomic.Pointer[worker[Tx]]
}

// New returns an engine that can signal at once. To run keys too, call Handle
// for each kind and then Start.
func New[Tx any](d driver.Driver[Tx], config Config) (*Engine[Tx], error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	e := &Engine[Tx]{driver: d, config: config, handlers: map[Kind]Handler[Tx]{}}
	e.signals = newBatcher(e.commitSignals, gatherSignals)
	e.client = sync.OnceValues(func() (*river.Client[Tx], error) { return river.NewClient(d.River().Driver, e.riverConfig()) })
	if e.issuer, err = river.NewClient(silentDriver[Tx]{d.River().Driver}, e.riverConfig()); err != nil {
		return nil, fmt.Errorf("engine: %w", err)
	}
	return e, nil
}

// Handle makes this engine run the keys of kind. It takes effect at the next
// Start. Like http.Handle, it panics on a malformed or repeated kind.
func (e *Engine[Tx]) Handle(kind Kind, handler Handler[Tx]) {
	if err := ValidateKind(kind); err != nil {
		panic(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.handlers[kind] != nil {
		panic(fmt.Sprintf("engine: kind %q already has a handler", kind))
	}
	e.handlers[kind] = handler
}

// Start begins to run keys, until Stop. Handlers see ctx's values, but its end
// does not stop them.
func (e *Engine[Tx]) Start(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.worker.Load() != nil {
		return errors.New("engine: already started")
	}
	if len(e.handlers) == 0 && e.config.Workers == nil {
		return errors.New("engine: nothing to run; call Handle before Start, or only signal and do not start")
	}
	w, err := newWorker(e)
	if err == nil {
		e.worker.Store(w)
		err = w.start(ctx)
	}
	if err != nil {
		e.worker.Store(nil)
		return fmt.Errorf("engine: start: %w", err)
	}
	return nil
}

// Stop cancels the running handlers, and hands the keys that they did not
// finish back at once, at no cost in attempts. It waits for handlers until ctx
// ends, and then prunes for a few seconds at most. Stopping an engine that is
// not started does nothing.
func (e *Engine[Tx]) Stop(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if w := e.worker.Swap(nil); w != nil {
		if err := w.stop(ctx); err != nil {
			return fmt.Errorf("engine: stop: %w", err)
		}
		w.tidyUp(ctx)
	}
	return nil
}

// River returns a River client on the engine's database, for the application's
// own jobs and for River's UI. While the engine is started, it is the client
// that does the work; do not start or stop it yourself.
func (e *Engine[Tx]) River() (*river.Client[Tx], error) {
	if w := e.worker.Load(); w != nil {
		return w.client, nil
	}
	return e.client()
}

func (e *Engine[Tx]) riverConfig() *river.Config {
	return &river.Config{
		Schema:  e.driver.River().Schema,
		Logger:  slog.New(warningsOnly{e.config.Logger.Handler()}),
		Plugins: e.config.Plugins,
		// A longer cooldown caps a queue's throughput, and makes an inserting
		// client drop notifications.
		FetchCooldown: river.FetchCooldownMin,
	}
}

// wake makes this process fetch from queues now.
func (e *Engine[Tx]) wake(queues []Queue) {
	if w := e.worker.Load(); w != nil {
		for _, queue := range queues {
			w.wake(queue)
		}
	}
}

// warningsOnly leaves out River's routine reports, which come every few seconds.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
