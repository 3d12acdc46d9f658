package mirror_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const (
	app  refresh.Repo = "acme/app"
	hung              = 2 * time.Minute
)

// A world is a fake GitHub with one repository, and a mirror of it.
type world struct {
	*testing.T
	*mirror.Mirror
	ctx    context.Context
	store  *store.Store
	hub    *fake.Server
	repo   *fake.Repo
	client *github.Client
	engine *engine.Engine[store.Tx]

	mu       sync.Mutex
	attempts []engine.Attempt
}

type setup struct {
	mirror.Config
	app   github.App
	large bool // too many exchanges to hold each to the OpenAPI description
}

func each(t *testing.T, s setup, test func(*world)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.Store) { test(newWorld(t, db, s)) })
}

func newWorld(t *testing.T, db *store.Store, s setup) *world {
	ctx, cancel := context.WithTimeout(t.Context(), hung)
	t.Cleanup(cancel)
	w := &world{T: t, ctx: ctx, store: db}
	if s.large {
		w.hub = fake.Start(t.TempDir())
		t.Cleanup(w.hub.Close)
	} else {
		w.hub = faketest.New(t)
	}
	w.repo = w.hub.NewRepo("Acme/App")
	w.start(s)
	return w
}

// start is a new process on the same store.
func (w *world) start(s setup) {
	client, err := github.Open(w.ctx, github.Config{URL: w.hub.URL, Token: fake.Token, App: s.app, Store: w.store, Timeout: hung})
	require.NoError(w, err)
	e, err := engine.New(w.store.Driver, engine.Config{
		Lease:   hung,
		Backoff: func(failures int) time.Duration { return time.Duration(max(failures-2, 0)) * time.Hour },
		Observers: []engine.Observer{{Attempted: func(_ context.Context, a engine.Attempt) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.attempts = append(w.attempts, a)
		}}},
	})
	require.NoError(w, err)
	w.client, w.engine, w.Mirror = client, e, mirror.New(w.store, client, e, s.Config)
	require.NoError(w, e.Start(w.ctx))
	w.Cleanup(func() {
		require.NoError(w, e.Stop(context.Background()))
		require.NoError(w, client.Close())
	})
}

func (w *world) sync() {
	w.Helper()
	require.NoError(w, w.Sync(w.ctx, []refresh.Repo{app}, nil))
	w.settle()
}

func (w *world) signal(signals ...engine.Signal) []engine.Ticket {
	w.Helper()
	tickets, err := w.engine.Signal(w.ctx, signals...)
	require.NoError(w, err)
	return tickets
}

// run signals a key, and waits for it and all that follows from it.
func (w *world) run(args refresh.Args) {
	w.Helper()
	require.NoError(w, w.engine.Wait(w.ctx, w.signal(args.Signal())...))
	w.settle()
}

func (w *world) settle() {
	w.Helper()
	w.until(func() bool {
		var busy bool
		for _, err := range w.engine.List(w.ctx, "", engine.Waiting, engine.Running, engine.Waiting, engine.Running) {
			require.NoError(w, err)
			busy = true
		}
		return !busy
	})
}

func (w *world) until(holds func() bool) {
	w.Helper()
	for !holds() {
		require.NoError(w, w.ctx.Err(), "it never came about")
		time.Sleep(10 * time.Millisecond)
	}
}

func (w *world) repository() mirror.Repository {
	w.Helper()
	r, err := w.Repository(w.ctx, app)
	require.NoError(w, err)
	return r
}

func (w *world) pull(number int) mirror.PullRequest {
	w.Helper()
	p, err := w.PullRequest(w.ctx, w.repository().ID, number)
	require.NoError(w, err)
	return p
}

func (w *world) open() []mirror.PullRequest {
	w.Helper()
	pulls, err := w.PullRequests(w.ctx, w.repository().ID, false)
	require.NoError(w, err)
	return pulls
}

func (w *world) propose(n int) (pulls []*fake.Pull) {
	for range n {
		name := fmt.Sprint("topic-", len(w.repo.Pulls())+1)
		pulls = append(pulls, w.repo.Propose(name, fake.Files{name: "x"}))
	}
	return pulls
}

// proposeMany shares one head, which spares the fake a commit for each.
func (w *world) proposeMany(n int) (pulls []*fake.Pull) {
	w.repo.Push("shared", fake.Files{"shared": "x"})
	for range n {
		pulls = append(pulls, w.repo.Open(fake.Proposal{Head: "shared"}))
	}
	return pulls
}

// hold keeps the requests that match from being served, until release.
func (w *world) hold(route fake.Route, match func(*http.Request) bool) (arrived <-chan struct{}, release func()) {
	held, released := make(chan struct{}, 100), make(chan struct{})
	w.hub.Intercept(route, fake.Always, func(out http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if match(r) {
			select {
			case held <- struct{}{}:
			default:
			}
			select {
			case <-released:
			case <-r.Context().Done():
				return
			}
		}
		next(out, r)
	})
	return held, sync.OnceFunc(func() { close(released) })
}

func (w *world) exec(statement string) {
	w.Helper()
	require.NoError(w, w.store.Transact(w.ctx, func(ctx context.Context, tx store.Tx) error {
		_, err := tx.Exec(ctx, statement)
		return err
	}))
}

func (w *world) succeededOn(kind engine.Kind, queue engine.Queue) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.attempts {
		if a.Kind == kind && a.Queue == queue && !a.CommittedAt.IsZero() {
			n++
		}
	}
	return n
}

func pr(p *fake.Pull) refresh.PRArgs { return refresh.PRArgs{Repo: app, Number: p.Number} }
