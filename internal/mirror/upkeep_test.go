package mirror_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/mirror"
)

const brief = 200 * time.Millisecond

func TestSweepsAloneConverge(t *testing.T) {
	each(t, setup{Config: mirror.Config{OpenAge: brief, RulesAge: brief, ClosedAge: brief, Batch: 2}}, func(w *world) {
		pulls := w.propose(4)
		w.sync()
		require.NoError(w, w.Keep(w.ctx))
		w.hub.Fail(fake.ListPulls, 2, fake.BadGateway())

		w.repo.Rename("acme/renamed")
		w.repo.Protect("main", fake.Require("test"))
		w.repo.Status(pulls[0].Head(), "test", "error")
		pulls[1].Review("ann", "APPROVED")
		stack := w.repo.Stack(pulls[2], pulls[3])
		unseen := w.propose(1)[0]
		require.NoError(w, unseen.Merge("merge"))

		w.until(func() bool {
			repo := w.repository()
			rules, _ := w.Rules(w.ctx, repo.ID)
			stacked, _ := w.Stack(w.ctx, repo.ID, stack.Number)
			merged, _ := w.PullRequest(w.ctx, repo.ID, unseen.Number)
			return repo.FullName == "acme/renamed" && repo.DefaultHead == w.repo.Tip("main") &&
				slices.Equal(rules.RequiredChecks, []string{"test"}) && slices.Equal(stacked.Members, []int{3, 4}) &&
				merged.State == mirror.Merged && w.pull(4).StackPosition == 2 &&
				w.pull(1).Checks.Outcome == mirror.Failing && w.pull(2).Review == mirror.Approved
		})
		require.Positive(w, w.succeededOn("sweep_repository", engine.QueueReconcile))
	})
}

func TestSweepSignalsOnlyWhatIsAgingWithItsDeadline(t *testing.T) {
	each(t, setup{}, func(w *world) {
		pulls := w.propose(3)
		pulls[2].Close()
		w.run(pr(pulls[2]))
		w.sync()
		w.exec(`UPDATE wb.pull_requests SET details_at = details_at - 60000, changed_at = 1`)
		require.NoError(w, w.Refresh(w.ctx, app))

		// The first is due at once, and the second is spread out.
		var waiting []engine.Status
		w.until(func() bool {
			waiting = nil
			for status, err := range w.engine.List(w.ctx, refresh.KindRefreshPR, engine.Waiting) {
				require.NoError(w, err)
				waiting = append(waiting, status)
			}
			return len(waiting) == 1
		})
		args, err := refresh.Parse(waiting[0].KeyID, 0)
		require.NoError(w, err)
		pull := w.pull(args.(refresh.PRArgs).Number)
		require.Equal(w, []any{mirror.Open, engine.QueueSweep}, []any{pull.State, waiting[0].Queue})
		require.WithinDuration(w, pull.DetailsAt.Add(10*time.Minute), waiting[0].Deadline, 20*time.Second)
	})
}

func TestKeepRetriesARepositoryThatWasOutOfSight(t *testing.T) {
	each(t, setup{Config: mirror.Config{OpenAge: brief}}, func(w *world) {
		w.repo.Configure(func(s *fake.Settings) { s.Hidden = true })
		require.NoError(w, w.Keep(w.ctx, app))
		w.until(func() bool { return w.succeededOn(refresh.KindBackfillRepoPage, engine.QueueInteractive) > 0 })
		w.repo.Configure(func(s *fake.Settings) { s.Hidden = false })
		w.until(func() bool {
			repo, _ := w.Repository(w.ctx, app)
			return !repo.ListedAt.IsZero()
		})
	})
}

func TestDriftIsMendedOrEscalated(t *testing.T) {
	each(t, setup{}, func(w *world) {
		w.propose(2)
		w.sync()
		sample := func(want mirror.Drift) {
			w.Helper()
			w.signal(engine.Signal{Kind: "sample_drift", Key: string(app), Queue: engine.QueueDrift})
			w.settle()
			got, err := w.Drift(w.ctx)
			require.NoError(w, err)
			require.Equal(w, want, got)
		}
		const damage = `UPDATE wb.pull_requests SET title = 'damaged' WHERE number = 2`
		sample(mirror.Drift{})
		w.exec(damage)
		sample(mirror.Drift{Open: 1})
		require.Equal(w, "topic-2", w.pull(2).Title)
		require.Empty(w, w.hub.Requests(fake.GetPull)[len(w.hub.Requests(fake.GetPull))-1].Header.Get("If-None-Match"))
		w.exec(damage)
		sample(mirror.Drift{Open: 1, Escalated: 1})
		sample(mirror.Drift{Resolved: 1})
	})
}

func TestUpkeepPrunesOnlyWhatHasExpired(t *testing.T) {
	each(t, setup{Config: mirror.Config{DriftEvery: brief}}, func(w *world) {
		pulls := w.propose(3)
		w.sync()
		pulls[0].Close()
		pulls[1].Close()
		w.sync()
		w.exec(`UPDATE wb.pull_requests SET changed_at = 1 WHERE number <> 2`)
		w.exec(`UPDATE wb.snapshots SET changed_at = 1`)
		w.hub.Fail(fake.ListPulls, fake.Always, fake.BadGateway()) // or a sweep would list it again
		require.NoError(w, w.Keep(w.ctx))
		w.until(func() bool {
			return w.succeededOn("prune_mirror", engine.QueuePruner) > 0 && w.succeededOn("sample_drift", engine.QueueDrift) > 1
		})
		_, err := w.PullRequest(w.ctx, w.repository().ID, 1)
		require.ErrorIs(w, err, mirror.ErrNotMirrored)
		require.Equal(w, mirror.Closed, w.pull(2).State)
		require.Equal(w, mirror.NoChecks, w.pull(3).Checks.Outcome)
		var checks int
		require.NoError(w, w.store.QueryRow(w.ctx, `SELECT COUNT(*) FROM wb.snapshots WHERE kind = 'checks'`).Scan(&checks))
		require.Equal(w, 2, checks)
	})
}
