package landing

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/git/gittest"
	"github.com/wb-local/wb-local/internal/github"
	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
	"github.com/wb-local/wb-local/internal/settings"
	"github.com/wb-local/wb-local/internal/store/storetest"
	"github.com/wb-local/wb-local/landinglane"
)

// brief is a time limit that a test means to run into.
const brief = 50 * time.Millisecond

// A hubBench is a repository on a fake GitHub, with one pull request that has no checks yet.
type hubBench struct {
	t      *testing.T
	hub    *fake.Server
	repo   *fake.Repo
	pull   *fake.Pull
	ledger *Ledger
	config Config
	terms  Terms

	queue  *Queue            // of the last submit
	onWait map[string]func() // each runs once, at the first wait whose words contain its key
}

func onHub(t *testing.T, cases map[string]func(*testing.T, *hubBench)) {
	t.Parallel()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := t.TempDir()
			b := &hubBench{t: t, hub: faketest.New(t), onWait: map[string]func(){}}
			b.repo = b.hub.NewRepo("acme/app")
			b.pull = b.repo.Propose("feature", fake.Files{"a": "a"})
			s := storetest.Open(t, filepath.Join(home, "db"))
			client, err := github.Open(t.Context(), github.Config{URL: b.hub.URL, Token: fake.Token, Store: s})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, client.Close()) })
			b.ledger, err = OpenLedger(s, nil)
			require.NoError(t, err)
			require.NoError(t, b.ledger.AtHome(home))
			b.config = Config{Home: home, Poll: 5 * time.Millisecond, Report: b.observe, GitHub: func(context.Context) (*github.Client, error) { return client, nil }}
			test(t, b)
		})
	}
}

func (b *hubBench) observe(event Event) {
	var words string
	switch e := event.(type) {
	case Waiting:
		words = e.For
	case InLine:
		words = "the lane"
	}
	for key, act := range b.onWait {
		if strings.Contains(words, key) {
			delete(b.onWait, key)
			act()
			return
		}
	}
}

// green requires the check ci, which passes on the pull request and on every later commit.
func (b *hubBench) green() {
	b.repo.Protect("main", fake.Require("ci"))
	b.repo.Pass(b.pull.Head(), "ci")
	b.repo.OnPush(func(_, sha string) { b.repo.Pass(sha, "ci") })
}

func (b *hubBench) prepare(pulls ...*fake.Pull) (requests []Request, err error) {
	options := PullOptions{Terms: b.terms}
	options.Repository, err = github.ParseName(b.repo.Name())
	require.NoError(b.t, err)
	for _, p := range pulls {
		options.Numbers = append(options.Numbers, p.Number)
	}
	b.queue, requests, err = b.ledger.PreparePulls(b.t.Context(), options, b.config)
	return requests, err
}

func (b *hubBench) submit(pulls ...*fake.Pull) []EntryID {
	b.t.Helper()
	requests, err := b.prepare(pulls...)
	require.NoError(b.t, err)
	own, err := b.queue.Submit(b.t.Context(), requests)
	require.NoError(b.t, err)
	return own
}

// await returns the last of the entries, once all are in the state and every planned wait has happened.
func (b *hubBench) await(own []EntryID, state State, reason string) Entry {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()
	require.NoError(b.t, b.queue.Await(ctx, own, ""))
	entries, err := b.queue.Entries(ctx, own)
	require.NoError(b.t, err)
	for _, entry := range entries {
		require.Equal(b.t, state, entry.State, entry.Reason)
		require.Contains(b.t, entry.Reason, reason)
	}
	require.Empty(b.t, b.onWait)
	return entries[len(entries)-1]
}

// lands wants the pull request on main, with the tree that was checked.
func (b *hubBench) lands() Entry {
	b.t.Helper()
	entry := b.await(b.submit(b.pull), Landed, "")
	require.Empty(b.t, entry.Reason)
	require.True(b.t, b.pull.State().Merged)
	require.EqualValues(b.t, b.repo.Tip("main"), entry.LandedCommit)
	require.EqualValues(b.t, b.repo.Tree("main"), entry.Receipt.Checks[0].Tree)
	return entry
}

// ends wants the pull request unmerged.
func (b *hubBench) ends(state State, reason string) {
	b.t.Helper()
	b.await(b.submit(b.pull), state, reason)
	require.False(b.t, b.pull.State().Merged)
}

func (b *hubBench) wantCalls(route fake.Route, n int) {
	b.t.Helper()
	require.Len(b.t, b.hub.Requests(route), n)
}

// holdLane takes main's lane under a name, until the bench waits for it.
func (b *hubBench) holdLane(repository string) {
	op, err := b.ledger.lanes.Begin(b.t.Context(), landinglane.AcquireRequest{Repository: repository, Target: "main"})
	require.NoError(b.t, err)
	b.onWait["the lane"] = func() {
		b.wantCalls(fake.Merge, 0)
		require.NoError(b.t, op.End())
	}
}

func TestPullQueue(t *testing.T) {
	onHub(t, map[string]func(*testing.T, *hubBench){
		"a checkout's lane is taken under a former name, in ssh's spelling": func(t *testing.T, b *hubBench) {
			const url = "git@github.com:acme/app.git"
			checkout := gittest.New(t, files{"a": "a"})
			checkout.Git("remote", "add", "origin", url)
			repo, err := git.Open(t.Context(), checkout.Dir)
			require.NoError(t, err)
			b.ledger, err = OpenLedger(b.ledger.store, repo)
			require.NoError(t, err)
			b.green()
			b.repo.Rename("acme/renamed")
			b.holdLane(url)
			b.lands()
		},
		"the lane of a former name is remembered": func(t *testing.T, b *hubBench) {
			b.green()
			first := b.submit(b.pull)
			b.holdLane(b.queue.destination.Repository)
			b.repo.Rename("other/renamed")
			require.Equal(t, first[0], b.lands().ID)
		},
		"a rename in mid-landing": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Configure(func(s *fake.Settings) { s.WritesGet301 = true })
			b.hub.Before(fake.Merge, func() { b.repo.Rename("acme/renamed") })
			b.lands()
		},
		"a stranger that took the name is left alone": func(t *testing.T, b *hubBench) {
			b.green()
			own := b.submit(b.pull)
			b.repo.Rename("acme/renamed")
			b.hub.NewRepo("acme/app").Propose("feature", fake.Files{"a": "a"})
			require.ErrorContains(t, b.queue.Await(t.Context(), own, ""), "is not the repository")
			b.wantCalls(fake.Merge, 0)
		},
		"cancelled in mid-check": func(t *testing.T, b *hubBench) {
			b.repo.Protect("main", fake.Require("ci"))
			own := b.submit(b.pull)
			b.onWait["ci"] = func() { require.NoError(t, b.queue.Cancel(t.Context(), own, "no")) }
			b.await(own, Cancelled, "no")
		},
		"cancelled at the last moment": func(t *testing.T, b *hubBench) {
			b.green()
			own := b.submit(b.pull)
			b.hub.Before(fake.ListCheckRuns, func() { require.NoError(t, b.queue.Cancel(t.Context(), own, "no")) })
			b.await(own, Cancelled, "no")
			b.wantCalls(fake.Merge, 0)
		},
		"too late to cancel": func(t *testing.T, b *hubBench) {
			b.green()
			own := b.submit(b.pull)
			b.hub.Before(fake.Merge, func() { require.NoError(t, b.queue.Cancel(t.Context(), own, "no")) })
			b.await(own, Landed, "")
		},
		"asking again after its own update joins the entry": func(t *testing.T, b *hubBench) {
			b.repo.Protect("main", fake.Require("ci"))
			b.repo.Push("main", fake.Files{"b": "b"})
			own := b.submit(b.pull)
			ctx, stop := context.WithCancel(t.Context())
			b.onWait["ci"] = stop
			require.ErrorIs(t, b.queue.Await(ctx, own, ""), context.Canceled)
			b.repo.Pass(b.pull.Head(), "ci")
			require.Equal(t, own[0], b.lands().ID)
			b.wantCalls(fake.UpdateBranch, 1)
		},
		"several targets": func(t *testing.T, b *hubBench) {
			b.repo.SetBranch("release", "main")
			other := b.repo.Propose("other", fake.Files{"b": "b"})
			other.Retarget("release")
			_, err := b.prepare(b.pull, other)
			require.ErrorIs(t, err, ErrSeveralTargets)
		},
		"the target's settings choose the strategy": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Push("main", fake.Files{settings.FileName: `strategy = "squash"`})
			b.lands()
			require.Contains(t, b.hub.Requests(fake.Merge)[0].Body, `"squash"`)
		},
		"shared refuses a SQLite store": func(t *testing.T, b *hubBench) {
			b.repo.Push("main", fake.Files{settings.FileName: "shared = true"})
			_, err := b.prepare(b.pull)
			require.ErrorContains(t, err, "shared = true")
		},
		"only an allowed strategy is used": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Configure(func(s *fake.Settings) { s.MergeMethods = []string{"rebase"} })
			b.terms.Strategy = settings.Merge
			_, err := b.prepare(b.pull)
			require.ErrorContains(t, err, `it allows ["rebase"]`)
			b.terms.Strategy = ""
			b.lands()
		},
	})
}
