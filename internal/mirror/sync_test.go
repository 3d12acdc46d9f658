package mirror_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestSyncReadsDetailsOfABatchAndASecondIsFree(t *testing.T) {
	each(t, setup{large: true, Config: mirror.Config{Batch: 3}}, func(w *world) {
		w.proposeMany(197)
		recent := w.propose(3)
		w.sync()
		require.Len(w, w.open(), 200)
		require.Equal(w, 3, w.hub.Spent(fake.GetPull))
		require.Equal(w, mirror.NoChecks, w.pull(200).Checks.Outcome)
		unread := w.pull(1)
		require.Equal(w, []any{time.Time{}, mirror.Checks{}}, []any{unread.DetailsAt, unread.Checks})

		spent := w.hub.Spent()
		w.sync()
		require.Equal(w, spent, w.hub.Spent())
		require.True(w, w.pull(1).ReadAt.After(unread.ReadAt), "a 304 renews the age")

		recent[0].Review("ann", "APPROVED")
		recent[0].Retitle("changed")
		w.repo.Pass(recent[1].Head(), "test")
		w.sync()
		require.Len(w, w.hub.Requests(fake.GetPull), 4)
		require.Equal(w, mirror.Approved, w.pull(198).Review)
		require.Equal(w, mirror.Passing, w.pull(199).Checks.Outcome)
	})
}

func TestInterruptedSyncResumesAtItsPage(t *testing.T) {
	s := setup{large: true, Config: mirror.Config{Batch: 1}}
	each(t, s, func(w *world) {
		w.proposeMany(250)
		arrived, release := w.hold(fake.ListPulls, func(r *http.Request) bool { return r.FormValue("page") == "3" })
		ctx, interrupt := context.WithCancel(w.ctx)
		go func() { <-arrived; interrupt() }()
		require.ErrorIs(w, w.Sync(ctx, []refresh.Repo{app}, nil), context.Canceled)
		require.NoError(w, w.engine.Stop(w.ctx))
		require.Len(w, w.open(), 200)
		require.Zero(w, w.repository().ListedAt)

		release()
		before := len(w.hub.Requests(fake.ListPulls))
		w.start(s)
		var last mirror.Progress
		require.NoError(w, w.Sync(w.ctx, []refresh.Repo{app}, func(p mirror.Progress) { last = p }))
		require.Contains(w, w.hub.Requests(fake.ListPulls)[before].URL, "page=3")
		require.Len(w, w.open(), 250)
		require.Equal(w, mirror.Progress{Repo: app, Phase: mirror.PhaseDone, Listed: 250}, last)
	})
}

func TestSyncFindsWhatShiftingPagesHide(t *testing.T) {
	each(t, setup{large: true, Config: mirror.Config{Batch: 1}}, func(w *world) {
		pulls := w.proposeMany(150)
		w.hub.After(fake.ListPulls, pulls[0].Close)
		w.sync()
		require.Len(w, w.open(), 149)
		require.Equal(w, mirror.Open, w.pull(101).State)
		require.Equal(w, mirror.Closed, w.pull(1).State)
	})
}

func TestFailingSyncEndsWithTheCauseAndTheNextRecovers(t *testing.T) {
	each(t, setup{}, func(w *world) {
		w.repo.Configure(func(s *fake.Settings) { s.NoStacks = true })
		w.propose(1)
		for _, route := range []fake.Route{fake.GetRepo, fake.ListPulls, fake.ListCheckRuns} {
			mend := w.hub.Fail(route, fake.Always, fake.BadGateway())
			require.ErrorContains(w, w.Sync(w.ctx, []refresh.Repo{app}, nil), "502", route)
			mend()
			w.sync()
		}
		err := w.Sync(w.ctx, []refresh.Repo{"acme/typo", app}, nil)
		require.EqualError(w, err, "acme/typo: not found, or no access")
		require.EqualError(w, w.Refresh(w.ctx, app, 99), "acme/app#99: not found, or no access")
	})
}

func TestSyncReportsARateLimitAndWaitsItOut(t *testing.T) {
	each(t, setup{}, func(w *world) {
		w.propose(1)
		w.hub.Fail(fake.ListPulls, 1, fake.SecondaryLimit(http.StatusTooManyRequests, time.Hour))
		ctx, stop := context.WithCancel(w.ctx)
		require.ErrorIs(w, w.Sync(ctx, []refresh.Repo{app}, func(p mirror.Progress) {
			if time.Until(p.LimitedUntil) > 50*time.Minute {
				stop()
			}
		}), context.Canceled)
	})
}

func TestAnAppBackfillsItsInstallation(t *testing.T) {
	key := filepath.Join(t.TempDir(), "app.pem")
	require.NoError(t, os.WriteFile(key, fake.AppKey(), 0o600))
	each(t, setup{app: github.App{ID: fake.AppID, InstallationID: fake.InstallationID, KeyFile: key}}, func(w *world) {
		w.hub.NewRepo("acme/other").Propose("a", fake.Files{"a": "a"})
		w.run(refresh.BackfillInstallationPageArgs{InstallationID: fake.InstallationID, Phase: mirror.FirstInstallationPhase, Page: 1})
		for _, name := range []refresh.Repo{app, "acme/other"} {
			repo, err := w.Repository(w.ctx, name)
			require.NoError(w, err)
			require.NotZero(w, repo.ListedAt)
		}
	})
}

func BenchmarkListFiveThousand(b *testing.B) {
	storetest.Bench(b, func(b *testing.B, s *store.Store) {
		require.NoError(b, s.Transact(b.Context(), func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `
				WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
				INSERT INTO wb.pull_requests SELECT 1, i, 'A title of the usual length, or nearly so', 'octocat', 'open', FALSE,
					'topic', '`+strings.Repeat("a", 36)+`' || i, '', 'main', 0, 0, 0, {{now}}, FALSE, {{now}}, 1, 1, 'clean', '', {{now}}, 0 FROM n`)
			if err == nil {
				_, err = tx.Exec(ctx, `INSERT INTO wb.snapshots SELECT 1, 'checks', head_sha, 'passing', '[]', FALSE, 1, 1, 1 FROM wb.pull_requests`)
			}
			return err
		}))
		m := mirror.New(s, nil, nil, mirror.Config{})
		for b.Loop() {
			pulls, err := m.PullRequests(b.Context(), 1, false)
			require.NoError(b, err)
			require.Len(b, pulls, 5000)
		}
	})
}
