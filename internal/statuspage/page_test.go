package statuspage

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/git/gittest"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
	"github.com/wb-local/wb-local/landinglane"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(pgtest.Main(m))
}

const markup = "<img src=x onerror=alert(1)>"

// A scene is a store and its page. A branch's file named output is what its check
// prints; one named broken fails the check, and one named hang holds it up.
type scene struct {
	t      *testing.T
	store  *store.Store
	home   string
	engine *engine.Engine[store.Tx]
	page   http.Handler
	main   gittest.Checkout
}

func newScene(t *testing.T, s *store.Store) *scene {
	e, err := engine.New(s.Driver, engine.Config{MaxAttempts: 1})
	require.NoError(t, err)
	home := t.TempDir()
	page, err := New(s, e, home, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	return &scene{t, s, home, e, page, gittest.New(t, gittest.Files{
		".wb-local.toml": `check = "sh test.sh"`,
		"test.sh":        "test ! -e output || cat output; test ! -e hang || sleep 600; test ! -e broken",
	})}
}

func (s *scene) html() string {
	response := httptest.NewRecorder()
	s.page.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(s.t, http.StatusOK, response.Code)
	require.Contains(s.t, response.Header().Get("Content-Security-Policy"), "default-src 'none'")
	return response.Body.String()
}

// submit queues new branches, each with a file of its name and any that extra gives it.
func (s *scene) submit(session landinglane.SessionID, extra map[string]gittest.Files, branches ...string) (await func(context.Context) error) {
	for _, name := range branches {
		if files := extra[name]; files != nil {
			s.main.Branch(name, files)
		} else {
			s.main.Branch(name, gittest.Files{name: name})
		}
	}
	repo, err := git.Open(s.t.Context(), s.main.Dir)
	require.NoError(s.t, err)
	queue, err := landing.Open(repo, s.store, landing.Destination{Repository: "example.com/acme/shop", Target: git.BranchRef("main")},
		landing.Config{Home: s.home, Session: session, Command: "wb-local land"})
	require.NoError(s.t, err)
	submission, err := landing.Prepare(s.t.Context(), repo, landing.Options{Branches: branches})
	require.NoError(s.t, err)
	ids, err := queue.Submit(s.t.Context(), submission.Requests)
	require.NoError(s.t, err)
	return func(ctx context.Context) error { return queue.Await(ctx, ids, "") }
}

// meanwhile runs a wait that lasts until the test ends.
func (s *scene) meanwhile(await func(context.Context) error) {
	ended := make(chan error)
	go func() { ended <- await(s.t.Context()) }()
	s.t.Cleanup(func() { require.ErrorIs(s.t, <-ended, context.Canceled) })
}

// work mirrors pull requests with these titles, and parks a key with this error.
func (s *scene) work(problem string, titles map[string]string) {
	ctx, fake := s.t.Context(), faketest.New(s.t)
	repo := fake.NewRepo("acme/shop")
	for branch, title := range titles {
		pull := repo.Propose(branch, fakegithub.Files{branch: branch})
		pull.Retitle(title)
		repo.Pass(pull.Head(), "test")
	}
	client, err := github.Open(ctx, github.Config{URL: fake.URL, Token: fakegithub.Token})
	require.NoError(s.t, err)
	defer client.Close()
	m := mirror.New(s.store, client, s.engine, mirror.Config{})
	s.engine.Handle("reindex", func(context.Context, *engine.Run[store.Tx]) error { return errors.New(problem) })
	_, err = s.engine.Signal(ctx, engine.Signal{Kind: "reindex", Key: "catalog/42"})
	require.NoError(s.t, err)
	require.NoError(s.t, s.engine.Start(ctx))
	require.NoError(s.t, m.Sync(ctx, []refresh.Repo{"acme/shop"}, nil))
	require.NoError(s.t, s.engine.WaitIdle(ctx, "reindex"))
	require.NoError(s.t, s.engine.Stop(ctx))
}

func TestAnEmptyPageSaysWhatToType(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		html := newScene(t, s).html()
		for _, command := range []string{"land", "init", "lane run", "signal", "sync"} {
			require.Contains(t, html, "<code>wb-local "+command)
		}
	})
}

func TestWhatOthersWroteIsText(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.Store) {
		s := newScene(t, db)
		files := gittest.Files{"broken": "x", "output": "log" + markup + " https://ann:hunter2@example.com"}
		require.NoError(t, s.submit("session"+markup, map[string]gittest.Files{"<img>": files}, "<img>")(t.Context()))
		s.work("error"+markup, map[string]string{"feature": "title" + markup})

		html := s.html()
		for _, source := range []string{"log", "session", "error", "title"} {
			require.Contains(t, html, source+"&lt;img src=x")
		}
		require.NotRegexp(t, "<img>|<img src=x|hunter2", html)
	})
}

func TestATimelineOutlastsItsEntries(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.Store) {
		s := newScene(t, db)
		require.NoError(t, s.submit("ann", nil, "first", "second")(t.Context()))
		require.NoError(t, db.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `DELETE FROM wb.entries WHERE position = (SELECT min(position) FROM wb.entries)`)
			return err
		}))
		html := s.html()
		require.Contains(t, html, ">second</th>")
		require.NotContains(t, html, ">first</th>")
	})
}
