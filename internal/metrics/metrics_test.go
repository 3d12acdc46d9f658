package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/git/gittest"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
	"github.com/wb-local/wb-local/landinglane"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(pgtest.Main(m))
}

func TestAScrapeShowsWhatHappened(t *testing.T) {
	storetest.EachLocation(t, func(t *testing.T, location string) {
		s, err := store.Open(t.Context(), location)
		require.NoError(t, err)
		m := New()
		e, err := engine.New(s.Driver, engine.Config{Observers: []engine.Observer{m.Engine()}})
		require.NoError(t, err)
		m.Store(s, e, slog.New(slog.DiscardHandler))

		serveThreeLateSignals(t, e)
		elsewhere := storetest.Open(t, location)
		landTwoBranches(t, elsewhere)
		takeOverAndWait(t, elsewhere)
		client := askGitHub(t)
		m.GitHub(client)

		got := scrape(t, m)
		for name, want := range map[string]float64{
			`store_up`: 1,
			`queue_keys{queue="bulk",state="waiting"}`:     1,
			`queue_keys{queue="event",state="waiting"}`:    0,
			`signals_per_run_sum{queue="event"}`:           3,
			`signals_per_run_count{queue="event"}`:         1,
			`event_to_commit_seconds_count{queue="event"}`: 1,
			`missed_deadlines_total{kind="served"}`:        1,
			`lane_waiters`:                                 1,
			`lane_takeovers_last_hour{cause="forced"}`:     1,
			`lane_takeovers_last_hour{cause="abandoned"}`:  0,
			`open_entries`:                 0,
			`landings_last_hour`:           2,
			`checks_per_landing_last_hour`: 0.5,
			`github_rate_limit_left`:       float64(client.Quota().Remaining),
		} {
			require.Contains(t, got, name)
			require.Equal(t, want, got[name], name)
		}
		require.GreaterOrEqual(t, got[`event_to_commit_seconds_sum{queue="event"}`], 60.0)
		require.Positive(t, got[`queue_oldest_due_seconds{queue="bulk"}`])
		require.Positive(t, got[`lane_longest_wait_seconds`])

		require.NoError(t, s.Close())
		got = scrape(t, m)
		require.Contains(t, got, "store_up")
		require.Zero(t, got["store_up"])
		require.NotContains(t, got, "lane_waiters")
	})
}

func scrape(t *testing.T, m *Metrics) map[string]float64 {
	answer := httptest.NewRecorder()
	m.Handler().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	samples := map[string]float64{}
	for line := range strings.Lines(answer.Body.String()) {
		if sample, ours := strings.CutPrefix(strings.TrimSpace(line), "wb_local_"); ours {
			name, text, _ := strings.Cut(sample, " ")
			value, err := strconv.ParseFloat(text, 64)
			require.NoError(t, err)
			samples[name] = value
		}
	}
	return samples
}

// serveThreeLateSignals also leaves a key on bulk that nobody handles.
func serveThreeLateSignals(t *testing.T, e *engine.Engine[store.Tx]) {
	past := time.Now().Add(-time.Minute)
	for range 3 {
		_, err := e.Signal(t.Context(), engine.Signal{Kind: "served", Key: "k", EventAt: past, Deadline: past},
			engine.Signal{Kind: "unserved", Key: "k", Queue: engine.QueueBulk})
		require.NoError(t, err)
	}
	e.Handle("served", func(context.Context, *engine.Run[store.Tx]) error { return nil })
	require.NoError(t, e.Start(t.Context()))
	require.NoError(t, e.WaitIdle(t.Context(), "served"))
	require.NoError(t, e.Stop(t.Context()))
}

func landTwoBranches(t *testing.T, s *store.Store) {
	clone := gittest.New(t, gittest.Files{".wb-local.toml": `check = "true"`})
	branches := []string{"a", "b"}
	for _, name := range branches {
		clone.Branch(name, gittest.Files{name: name})
	}
	repo, err := git.Open(t.Context(), clone.Dir)
	require.NoError(t, err)
	queue, err := landing.Open(repo, s, landing.Destination{Repository: "example.com/repo", Target: git.BranchRef("main")}, landing.Config{Home: t.TempDir()})
	require.NoError(t, err)
	submission, err := landing.Prepare(t.Context(), repo, landing.Options{Branches: branches})
	require.NoError(t, err)
	ids, err := queue.Submit(t.Context(), submission.Requests)
	require.NoError(t, err)
	require.NoError(t, queue.Await(t.Context(), ids, ""))
}

// takeOverAndWait leaves a session in line until t ends.
func takeOverAndWait(t *testing.T, s *store.Store) {
	lanes, err := landinglane.New(s.Driver, landinglane.Config{})
	require.NoError(t, err)
	acquire := func(session landinglane.SessionID, request landinglane.AcquireRequest) error {
		request.Repository, request.Target, request.Self.WBSessionID = "example.com/repo", "main", session
		_, err := lanes.Acquire(t.Context(), request)
		return err
	}
	require.NoError(t, acquire("first", landinglane.AcquireRequest{}))
	require.NoError(t, acquire("second", landinglane.AcquireRequest{TakeOver: true, TakeoverReason: "urgent"}))
	ended := make(chan error)
	go func() { ended <- acquire("third", landinglane.AcquireRequest{Wait: landinglane.Forever}) }()
	t.Cleanup(func() { require.Error(t, <-ended) })
	require.Eventually(t, func() bool {
		lane, err := lanes.Read(t.Context(), "example.com/repo", "main")
		return err == nil && len(lane.Waiters) == 1 && lane.Now.After(lane.Waiters[0].AcquiredAt)
	}, time.Minute, 5*time.Millisecond)
}

func askGitHub(t *testing.T) *github.Client {
	fake := faketest.New(t)
	fake.NewRepo("o/r")
	client, err := github.Open(t.Context(), github.Config{URL: fake.URL, Token: fakegithub.Token})
	require.NoError(t, err)
	_, _, err = client.API.Repositories.Get(t.Context(), "o", "r")
	require.NoError(t, err)
	return client
}
