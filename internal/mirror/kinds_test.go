package mirror_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/mirror"
)

func TestPullRequestIsStoredWithItsReviewAndChecks(t *testing.T) {
	each(t, setup{}, func(w *world) {
		p := w.propose(1)[0]
		p.Review("ann", "CHANGES_REQUESTED")
		p.Review("ann", "COMMENTED")
		p.Review("bob", "APPROVED")
		w.repo.Pass(p.Head(), "test")
		w.repo.Status(p.Head(), "deploy", "pending")
		w.run(pr(p)) // of a repository that the mirror has never heard of

		got := w.pull(1)
		require.Equal(w, "Acme/App", w.repository().FullName)
		require.Equal(w, mirror.Listing{
			Number: 1, Title: "topic-1", Author: "octocat", State: mirror.Open,
			HeadRef: "topic-1", HeadSHA: p.Head(), BaseRef: "main", UpdatedAt: got.UpdatedAt,
		}, got.Listing)
		require.Equal(w, mirror.MergesCleanly, got.Mergeable)
		require.Equal(w, mirror.ChangesRequested, got.Review)
		require.Equal(w, mirror.Pending, got.Checks.Outcome)
		require.Len(w, got.Checks.All, 2)

		p.Review("ann", "APPROVED")
		w.repo.Check(p.Push(fake.Files{"b": "b"}), fake.Check{Name: "test", Conclusion: "timed_out"})
		require.NoError(w, p.Merge("squash"))
		w.run(pr(p))
		got = w.pull(1)
		require.Equal(w, []any{mirror.Merged, mirror.Approved, mirror.Failing}, []any{got.State, got.Review, got.Checks.Outcome})
		require.Empty(w, w.open())
	})
}

func TestUnknownMergeabilityIsAskedOnceMore(t *testing.T) {
	each(t, setup{}, func(w *world) {
		w.repo.Configure(func(s *fake.Settings) { s.MergeableLag = 100 })
		w.run(pr(w.propose(1)[0]))
		require.Len(w, w.hub.Requests(fake.GetPull), 2)
		require.Empty(w, w.pull(1).Mergeable)
	})
}

func TestRerunSupersedesOnlyItsOwnWorkflow(t *testing.T) {
	each(t, setup{}, func(w *world) {
		p := w.propose(1)[0]
		w.repo.Check(p.Head(), fake.Check{Name: "test", Conclusion: "failure"})
		w.repo.Check(p.Head(), fake.Check{Name: "test", Conclusion: "skipped", NewSuite: true})
		w.run(pr(p))
		require.Equal(w, mirror.Passing, w.pull(1).Checks.Outcome)

		w.repo.Check(p.Head(), fake.Check{Name: "test", Conclusion: "failure", Workflow: "nightly"})
		w.repo.Check(p.Head(), fake.Check{Name: "test", Conclusion: "success", NewSuite: true})
		w.run(refresh.ChecksArgs{Repo: app, SHA: p.Head()})
		require.Equal(w, mirror.Failing, w.pull(1).Checks.Outcome)
		require.Len(w, w.pull(1).Checks.All, 2)
	})
}

func TestAnUnchangedFirstPageSaysNothingOfTheNext(t *testing.T) {
	each(t, setup{large: true}, func(w *world) {
		p := w.proposeMany(100)[0]
		for i := range 101 {
			w.repo.Check(p.Head(), fake.Check{Name: fmt.Sprint("job-", i)})
		}
		w.sync()
		w.proposeMany(1)
		for i := range 101 {
			w.repo.Pass(p.Head(), fmt.Sprint("job-", i))
		}
		w.sync()
		require.Len(w, w.open(), 101)
		require.Equal(w, mirror.Passing, w.pull(1).Checks.Outcome)
		require.Len(w, w.pull(1).Checks.All, 101)
	})
}

func TestRulesJoinRulesetsAndClassicProtection(t *testing.T) {
	each(t, setup{}, func(w *world) {
		w.repo.SetBranch("release/1", "main")
		w.repo.Configure(func(s *fake.Settings) { s.DefaultBranch = "release/1" })
		w.repo.AddRuleset("release/1", fake.Rules{Checks: []fake.Required{{Name: "lint"}}, MergeQueue: true})
		w.repo.Protect("release/1", fake.Require("test"))
		rules := func() mirror.Rules {
			rules, err := w.Rules(w.ctx, w.repository().ID)
			require.NoError(w, err)
			return rules
		}
		w.run(refresh.RepoRulesArgs{Repo: app})
		require.Equal(w, []string{"lint", "test"}, rules().RequiredChecks)
		require.True(w, rules().MergeQueue)

		w.repo.Configure(func(s *fake.Settings) { s.FreePlan = true })
		w.run(refresh.RepoRulesArgs{Repo: app})
		require.Equal(w, []string{"test"}, rules().RequiredChecks)

		w.hub.Fail(fake.ListBranchRules, fake.Always, fake.Forbidden("metadata=read"))
		require.Error(w, w.Sync(w.ctx, []refresh.Repo{app}, nil), "any other refusal leaves the rules unknown")
	})
}

func TestDefaultHeadIsReadOnlyWithTheFlag(t *testing.T) {
	each(t, setup{}, func(w *world) {
		w.sync()
		before, after := w.repo.Tip("main"), w.repo.Push("main", fake.Files{"a": "a"})
		w.run(refresh.RepositoryArgs{Repo: app})
		require.Equal(w, before, w.repository().DefaultHead)
		w.run(refresh.RepositoryArgs{Repo: app, ObserveDefaultBranchHead: true})
		require.Equal(w, after, w.repository().DefaultHead)
	})
}

func TestStacksAndTheirMembersSignalEachOther(t *testing.T) {
	each(t, setup{}, func(w *world) {
		pulls := w.propose(4)
		first := w.repo.Stack(pulls[0], pulls[1], pulls[2])
		w.sync()
		members := func(s *fake.Stack) []int {
			stack, err := w.Stack(w.ctx, w.repository().ID, s.Number)
			require.NoError(w, err)
			return stack.Members
		}
		require.Equal(w, []int{1, 2, 3}, members(first))

		second := w.repo.Stack(pulls[3], pulls[2])
		w.run(refresh.StackArgs{Repo: app, Number: second.Number})
		require.Equal(w, []int{1, 2}, members(first))
		require.Equal(w, []int{4, 3}, members(second))
		changed, err := mirror.StackChanged(w.ctx, w.store, app, 3, second.Number, 2, 2)
		require.NoError(w, err)
		require.False(w, changed)

		pulls[1].Unstack()
		w.run(refresh.StackMembershipArgs(pr(pulls[1])))
		require.Equal(w, []int{1}, members(first))
		changed, err = mirror.StackChanged(w.ctx, w.store, app, 1, first.Number, 1, 2)
		require.NoError(w, err)
		require.True(w, changed)
	})
}

func TestPushReachesItsPullRequestsButNotAForksNamesake(t *testing.T) {
	each(t, setup{}, func(w *world) {
		own := w.propose(1)[0]
		fork := w.repo.Fork("eve/app")
		fork.Push("topic-1", fake.Files{"topic-1": "fork"})
		w.repo.Open(fake.Proposal{Head: "topic-1", Fork: fork})
		w.sync()
		require.Equal(w, "eve/app", w.pull(2).Fork)

		fetches := len(w.hub.Requests(fake.GetPull))
		own.Push(fake.Files{"more": "x"})
		w.run(refresh.BranchArgs{Repo: app, Branch: "topic-1"})
		require.Equal(w, own.Head(), w.pull(1).HeadSHA)
		require.Len(w, w.hub.Requests(fake.GetPull), fetches+1)

		w.repo.Push("main", fake.Files{"topic-1": "clash"})
		fork.Configure(func(s *fake.Settings) { s.Hidden = true })
		w.run(refresh.BranchArgs{Repo: app, Branch: "main"})
		require.Equal(w, mirror.Conflicts, w.pull(1).Mergeable)
		require.Equal(w, mirror.DeletedFork, w.pull(2).Fork)
		require.Equal(w, 1, w.succeededOn(refresh.KindReconcileBranchPage, engine.QueueBulk))
	})
}

func TestPushToABusyBranchDelaysNoInteractiveRefresh(t *testing.T) {
	each(t, setup{large: true, Config: mirror.Config{Batch: 1}}, func(w *world) {
		wanted := w.proposeMany(2000)[0]
		w.sync()
		var stalled atomic.Bool
		arrived, _ := w.hold(fake.GetPull, func(r *http.Request) bool { return !stalled.Load() || r.PathValue("pull_number") != "1" })
		w.signal(refresh.BranchArgs{Repo: app, Branch: "main"}.Signal())
		for range 4 { // every worker of the bulk queue
			<-arrived
		}
		stalled.Store(true)
		wanted.Retitle("wanted")
		require.NoError(w, w.Refresh(w.ctx, app, wanted.Number))
		require.Equal(w, "wanted", w.pull(1).Title)
		require.Zero(w, w.succeededOn(refresh.KindRefreshPR, engine.QueueBulk))
	})
}

func TestRenameKeepsRowsAndANameCanBeTakenAgain(t *testing.T) {
	each(t, setup{}, func(w *world) {
		p := w.propose(1)[0]
		w.sync()
		w.repo.Rename("acme/renamed")
		p.Retitle("after")
		w.run(pr(p))
		renamed, err := w.Repository(w.ctx, "acme/renamed")
		require.NoError(w, err)
		require.Equal(w, renamed, w.repository())
		require.Equal(w, "after", w.pull(1).Title)

		w.hub.NewRepo("acme/app").Propose("newcomer", fake.Files{"a": "a"})
		w.run(pr(p))
		require.Equal(w, "newcomer", w.pull(1).Title)
		kept, err := w.PullRequest(w.ctx, renamed.ID, 1)
		require.NoError(w, err)
		require.Equal(w, "after", kept.Title)
	})
}

func TestAReplacedRepositoryLendsNoRowsToTheOld(t *testing.T) {
	each(t, setup{}, func(w *world) {
		p := w.propose(1)[0]
		w.sync()
		old := w.repository().ID
		w.repo.Rename("acme/renamed")
		w.hub.NewRepo("acme/app").Propose("newcomer", fake.Files{"a": "a"})
		w.run(pr(p))
		require.Equal(w, "newcomer", w.pull(1).Title)
		kept, err := w.PullRequest(w.ctx, old, 1)
		require.NoError(w, err)
		require.Equal(w, "topic-1", kept.Title)
	})
}

func TestNotFoundErasesNothing(t *testing.T) {
	each(t, setup{}, func(w *world) {
		p := w.propose(1)[0]
		w.sync()
		w.repo.Configure(func(s *fake.Settings) { s.Hidden = true })
		w.run(pr(p))
		require.True(w, w.repository().Gone)
		require.Len(w, w.open(), 1)
		require.ErrorContains(w, w.Sync(w.ctx, []refresh.Repo{app}, nil), "acme/app: not found, or no access")

		w.repo.Configure(func(s *fake.Settings) { s.Hidden = false })
		w.hub.Fail(fake.GetPull, 1, fake.Fault{Status: http.StatusNotFound, Message: "Not Found"})
		w.run(pr(p))
		require.False(w, w.repository().Gone)
		require.Equal(w, []any{true, "topic-1"}, []any{w.pull(1).Gone, w.pull(1).Title})
		w.sync()
		require.False(w, w.pull(1).Gone)
	})
}

func TestAnOlderReadNeverStaysOnTop(t *testing.T) {
	// A list is answered, and reaches the mirror after a later, direct read.
	t.Run("answered first", func(t *testing.T) {
		each(t, setup{}, func(w *world) {
			p := w.propose(1)[0]
			w.sync()
			answered, release := make(chan struct{}), make(chan struct{})
			w.hub.After(fake.ListPulls, func() { close(answered); <-release })
			listed := make(chan error)
			go func() { listed <- w.Refresh(w.ctx, app) }()
			<-answered
			p.Retitle("newer")
			require.NoError(w, w.Refresh(w.ctx, app, 1))
			w.hold(fake.GetPull, func(*http.Request) bool { return true }) // so that nothing mends it
			close(release)
			require.NoError(w, <-listed)
			require.Equal(w, "newer", w.pull(1).Title)
		})
	})
	// The read that began first is answered last, so it is the newer one.
	t.Run("answered last", func(t *testing.T) {
		each(t, setup{}, func(w *world) {
			p := w.propose(1)[0]
			w.sync()
			arrived, release := make(chan struct{}), make(chan struct{})
			w.hub.Before(fake.GetPull, func() { close(arrived); <-release })
			w.signal(refresh.StackMembershipArgs(pr(p)).Signal())
			<-arrived
			require.NoError(w, w.Refresh(w.ctx, app, 1))
			p.Retitle("newer")
			close(release)
			w.settle()
			require.Equal(w, "newer", w.pull(1).Title)
		})
	})
	t.Run("clock set back", func(t *testing.T) {
		each(t, setup{}, func(w *world) {
			p := w.propose(1)[0]
			w.sync()
			w.exec(`UPDATE wb.pull_requests SET read_at = read_at + 3600000, stored_at = stored_at + 3600000`)
			p.Retitle("newer")
			w.run(pr(p))
			require.Equal(w, "newer", w.pull(1).Title)
		})
	})
}

func TestRateLimitUsesNoAttemptAndSparesQuotaForPeople(t *testing.T) {
	each(t, setup{}, func(w *world) {
		pulls := w.propose(2)
		reset := time.Now().Add(time.Hour).Truncate(time.Second)
		w.hub.SetQuota(fake.Quota{Limit: 1000, Remaining: 150, Reset: reset})
		require.NoError(w, w.Refresh(w.ctx, app, 1))

		background := pr(pulls[1]).Signal().On(engine.QueueSweep)
		w.signal(background)
		var status engine.Status
		w.until(func() bool {
			status, _, _ = w.engine.Get(w.ctx, background.ID())
			return !status.ScheduledAt.Before(reset)
		})
		require.Zero(w, status.Failures)
		require.NoError(w, w.Refresh(w.ctx, app, 2))

		w.hub.SetQuota(fake.Quota{Limit: 1000, Remaining: 0, Reset: reset})
		pulls[0].Retitle("unaffordable")
		require.ErrorContains(w, w.Refresh(w.ctx, app, 1), "rate limit lasts until")
	})
}
