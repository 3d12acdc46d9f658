package landing

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/settings"
)

func TestPullApproach(t *testing.T) {
	onHub(t, map[string]func(*testing.T, *hubBench){
		"a slow update and a slow mergeable": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Configure(func(s *fake.Settings) { s.MergeableLag, s.UpdateLag = 3, 3 })
			tip := b.repo.Push("main", fake.Files{"b": "b"})
			receipt := b.lands().Receipt
			require.EqualValues(t, tip, receipt.Onto)
			require.EqualValues(t, b.pull.Head(), receipt.Checks[0].Commit)
			b.wantCalls(fake.UpdateBranch, 1)
		},
		"an update that never comes": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Configure(func(s *fake.Settings) { s.UpdateLag = 1 << 30 })
			b.repo.Push("main", fake.Files{"b": "b"})
			b.terms.CheckTimeout = brief
			b.ends(Blocked, "waited 50ms for GitHub to merge main into #1")
		},
		"the target moves in mid-check": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.After(fake.ListCheckRuns, func() { b.repo.Push("main", fake.Files{"b": "b"}) })
			b.lands()
			b.wantCalls(fake.Merge, 1)
		},
		"a target that never rests": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Intercept(fake.Compare, fake.Always, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				b.repo.Push("main", fake.Files{"b": b.repo.Tip("main")})
				next(w, r)
			})
			b.ends(Blocked, "moved 20 times")
		},
		"a conflict": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Before(fake.UpdateBranch, func() { b.repo.Push("main", fake.Files{"a": "theirs"}) })
			b.repo.Push("main", fake.Files{"b": "b"})
			b.ends(Conflict, "conflicts with main")
			b.ends(Conflict, "conflicts with main")
			b.wantCalls(fake.UpdateBranch, 1)
		},
		"a push just before the update": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Push("main", fake.Files{"b": "b"})
			b.hub.Before(fake.UpdateBranch, func() { b.pull.Push(fake.Files{"late": "x"}) })
			b.ends(Blocked, "its head has moved")
		},
		"a draft, then closed": func(t *testing.T, b *hubBench) {
			b.green()
			b.pull.SetDraft(true)
			b.ends(Blocked, "draft")
			b.pull.Close()
			b.ends(Blocked, "closed")
		},
		"retargeted in mid-check": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.SetBranch("release", "main")
			b.hub.After(fake.ListCheckRuns, func() { b.pull.Retarget("release") })
			b.ends(Blocked, "from main to release")
		},
		"already merged": func(t *testing.T, b *hubBench) {
			require.NoError(t, b.pull.Merge("squash"))
			require.EqualValues(t, b.repo.Tip("main"), b.await(b.submit(b.pull), Landed, "already merged").LandedCommit)
		},
		"its changes are there already": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Push("main", fake.Files{"a": "a"})
			b.ends(Landed, "already has its changes")
		},
		"two forks' mains": func(t *testing.T, b *hubBench) {
			b.green()
			var pulls []*fake.Pull
			for _, owner := range []string{"ada", "bob"} {
				fork := b.repo.Fork(owner + "/app")
				fork.OnPush(func(_, sha string) { b.repo.Pass(sha, "ci") })
				fork.Push("main", fake.Files{owner: "x"})
				pulls = append(pulls, b.repo.Open(fake.Proposal{Head: "main", Fork: fork}))
			}
			require.Equal(t, "bob:main", b.await(b.submit(pulls...), Landed, "").Branch)
			require.Equal(t, "xx", b.repo.File("main", "ada")+b.repo.File("main", "bob"))
		},
		"a fork that is gone": func(t *testing.T, b *hubBench) {
			b.green()
			fork := b.repo.Fork("ada/app")
			fork.Push("main", fake.Files{"a": "a"})
			b.pull = b.repo.Open(fake.Proposal{Head: "main", Fork: fork})
			fork.Configure(func(s *fake.Settings) { s.Hidden = true })
			b.repo.Push("main", fake.Files{"b": "b"})
			b.ends(Blocked, "its fork is gone")
		},
		"GitHub's own merge queue": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.AddRuleset("main", fake.Rules{MergeQueue: true})
			b.ends(Blocked, "merge queue is in charge")
		},
	})
}

func TestPullMerge(t *testing.T) {
	lostAnswer := func(strategy settings.Strategy, fault fake.Fault, lag int) func(*testing.T, *hubBench) {
		return func(t *testing.T, b *hubBench) {
			b.green()
			b.terms.Strategy = strategy
			b.repo.Configure(func(s *fake.Settings) { s.MergedLag = lag })
			b.hub.LoseAnswer(fake.Merge, fault)
			b.lands()
			b.wantCalls(fake.Merge, 1)
		}
	}
	onHub(t, map[string]func(*testing.T, *hubBench){
		"a 502 after the merge":             lostAnswer(settings.Merge, fake.BadGateway(), 0),
		"no answer after the merge":         lostAnswer(settings.Merge, fake.Fault{}, 0),
		"a merge that only the base shows":  lostAnswer(settings.Merge, fake.BadGateway(), 99),
		"a squash that only the base shows": lostAnswer(settings.Squash, fake.BadGateway(), 99),
		"a rebase that only the base shows": lostAnswer(settings.Rebase, fake.BadGateway(), 99),
		"a 502 in place of the merge": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Fail(fake.Merge, 2, fake.BadGateway())
			b.lands()
		},
		"an unknown outcome stays publishing": func(t *testing.T, b *hubBench) {
			b.green()
			var mend func()
			b.hub.Before(fake.Merge, func() { mend = b.hub.Fail(fake.GetPull, fake.Always, fake.BadGateway()) })
			b.hub.LoseAnswer(fake.Merge, fake.BadGateway())
			own := b.submit(b.pull)
			require.ErrorAs(t, b.queue.Await(t.Context(), own, ""), new(*DoubtError))
			require.NoError(t, b.queue.Cancel(t.Context(), own, "no"))
			mend()
			require.Equal(t, own[0], b.lands().ID)
			b.wantCalls(fake.Merge, 1)
		},
		"an outsider gets in between": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Before(fake.Merge, func() { b.repo.Push("main", fake.Files{"b": "b"}) })
			require.EqualValues(t, b.await(b.submit(b.pull), Landed, "was not checked").Receipt.UncheckedTree, b.repo.Tree("main"))
		},
		"retargeted at the last moment": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.SetBranch("release", "main")
			b.hub.Before(fake.Merge, func() { b.pull.Retarget("release") })
			b.await(b.submit(b.pull), Blocked, "merged it into release, not main")
		},
		"the head is pinned": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Before(fake.Merge, func() { b.pull.Push(fake.Files{"late": "x"}) })
			b.ends(Blocked, "its head has moved")
		},
		"base modified, though it was not": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Fail(fake.Merge, maxMergeCalls+1, fake.BaseModified())
			b.ends(Blocked, "Base branch was modified")
			b.lands()
			b.wantCalls(fake.UpdateBranch, 0)
		},
		"a strict rule refuses a stale head": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.AddRuleset("main", fake.Rules{Strict: true})
			b.hub.Before(fake.Merge, func() { b.repo.Push("main", fake.Files{"b": "b"}) })
			b.lands()
			b.wantCalls(fake.UpdateBranch, 1)
		},
		"a lasting refusal is quoted": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.AddRuleset("main", fake.Rules{Approvals: 1})
			b.ends(Blocked, "approving review")
			b.wantCalls(fake.Merge, 1)
		},
	})
}

func TestPullStacks(t *testing.T) {
	stacked := func(lag int, test func(t *testing.T, b *hubBench, top *fake.Pull)) func(*testing.T, *hubBench) {
		return func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Configure(func(s *fake.Settings) { s.AsyncLag = lag })
			b.repo.SetBranch("top", "feature")
			top := b.repo.Propose("top", fake.Files{"b": "b"})
			b.repo.Stack(b.pull, top)
			test(t, b, top)
		}
	}
	onHub(t, map[string]func(*testing.T, *hubBench){
		"only from the bottom": stacked(2, func(t *testing.T, b *hubBench, top *fake.Pull) {
			b.await(b.submit(top), Blocked, "stacked on #1")
			b.wantCalls(fake.MergeAsync, 0)
			require.EqualValues(t, b.await(b.submit(b.pull, top), Landed, "").Receipt.Checks[0].Tree, b.repo.Tree("main"))
			require.True(t, top.State().Merged)
		}),
		"a pending request is joined": stacked(2, func(t *testing.T, b *hubBench, _ *fake.Pull) {
			b.hub.LoseAnswer(fake.MergeAsync, fake.BadGateway())
			b.lands()
			require.Equal(t, http.StatusConflict, b.hub.Requests(fake.MergeAsync)[1].Status)
		}),
		"rules apply after the 202": stacked(1, func(t *testing.T, b *hubBench, _ *fake.Pull) {
			b.repo.AddRuleset("main", fake.Rules{Approvals: 1})
			b.ends(Blocked, "approving review")
		}),
		"enqueued is not merged": stacked(1, func(t *testing.T, b *hubBench, _ *fake.Pull) {
			b.hub.After(fake.MergeAsync, func() { b.repo.AddRuleset("main", fake.Rules{MergeQueue: true}) })
			b.ends(Blocked, "merge queue")
		}),
		"pending has a limit": stacked(1<<30, func(t *testing.T, b *hubBench, _ *fake.Pull) {
			b.terms.CheckTimeout = brief
			own := b.submit(b.pull)
			require.ErrorContains(t, b.queue.Await(t.Context(), own, ""), "has not finished the merge after 50ms")
		}),
	})
}
