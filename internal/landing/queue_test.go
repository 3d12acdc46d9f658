package landing

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/git/gittest"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
	"github.com/wb-local/wb-local/landinglane"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(pgtest.Main(m))
}

type files = gittest.Files

// A bench is a clone whose check fails on a file named broken, and hangs on one named hang.
type bench struct {
	branchLander
	t    *testing.T
	main gittest.Checkout

	checks  int
	onCheck func() // runs once, as the next check starts
}

func onEachStore(t *testing.T, test func(t *testing.T, b *bench)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		b := &bench{t: t, main: gittest.New(t, files{".wb-local.toml": `check = "test ! -e hang || sleep 600; test ! -e broken"`})}
		repo, err := git.Open(t.Context(), b.main.Dir)
		require.NoError(t, err)
		queue, err := Open(repo, s, Destination{Repository: "example.com/repo", Target: git.BranchRef("main")}, Config{Home: t.TempDir(), Report: b.observe})
		require.NoError(t, err)
		b.branchLander = queue.lander.(branchLander)
		test(t, b)
	})
}

func (b *bench) observe(event Event) {
	if _, started := event.(CheckStarted); started {
		b.checks++
		if run := b.onCheck; run != nil {
			b.onCheck = nil
			run()
		}
	}
}

func (b *bench) submit(branches ...string) []EntryID {
	submission, err := Prepare(b.t.Context(), b.repo, Options{Branches: branches})
	require.NoError(b.t, err)
	own, err := b.Submit(b.t.Context(), submission.Requests)
	require.NoError(b.t, err)
	return own
}

// add queues new branches that each add a file of their name.
func (b *bench) add(names ...string) []EntryID {
	for _, name := range names {
		b.main.Branch(name, files{name: name})
	}
	return b.submit(names...)
}

func (b *bench) want(ids []EntryID, want ...State) []Entry {
	b.t.Helper()
	entries, err := b.Entries(b.t.Context(), ids)
	require.NoError(b.t, err)
	require.Len(b.t, entries, len(want))
	for i, entry := range entries {
		require.Equal(b.t, want[i], entry.State, "%s: %s", entry.Branch, entry.Reason)
	}
	return entries
}

func (b *bench) await(ids []EntryID, want ...State) []Entry {
	b.t.Helper()
	require.NoError(b.t, b.Await(b.t.Context(), ids, ""))
	return b.want(ids, want...)
}

func (b *bench) laneRequest(session landinglane.SessionID) landinglane.AcquireRequest {
	return landinglane.AcquireRequest{Repository: b.destination.Repository, Target: "main", Self: landinglane.Owner{WBSessionID: session}}
}

func TestASearchContinuesAcrossDrivers(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		var names []string
		for i := range 15 {
			names = append(names, fmt.Sprint("good", i))
		}
		own := b.add(append(names, "broken")...)
		for i := range names {
			b.await(own[i:i+1], Landed) // each hands over as soon as its entry has ended
		}
		failed := b.await(own[15:], Failed)[0]
		require.LessOrEqual(t, b.checks, 5)
		require.True(t, failed.Receipt.Checks[0].Passed())
		require.False(t, failed.Receipt.Checks[1].Passed())
	})
}

func TestWhatIsStackedEndsWithItsBase(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.main.Branch("bad", files{"broken": ""}).Branch("on-bad", files{"a": ""})
		b.main.Branch("dropped", files{"b": ""}).Branch("on-dropped", files{"c": ""})
		b.main.Branch("apart", files{"d": ""})
		own := b.submit("bad", "on-bad", "dropped", "on-dropped", "apart")
		require.NoError(t, b.Cancel(t.Context(), own[2:3], "not wanted"))
		entries := b.await(own, Failed, Blocked, Cancelled, Blocked, Landed)
		require.Contains(t, entries[1].Reason, "stacked on bad")
	})
}

func TestQueueingAgainReplacesTheWaitingEntry(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		feature := b.main.Branch("feature", files{"a": "first"})
		first := b.submit("feature")
		require.Equal(t, first, b.submit("feature", "feature"))
		feature.Commit(files{"a": "second"})
		second := b.submit("feature")
		feature.Commit(files{"a": "never queued"})

		b.await(second, Landed)
		require.Equal(t, second[0], b.want(first, Cancelled)[0].Receipt.Successor)
		require.Equal(t, "second", b.main.Read("a"))
	})
}

func TestAMovedTargetIsCheckedAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.onCheck = func() { b.main.Commit(files{"direct": ""}) }
		entry := b.await(b.add("feature"), Landed)[0]
		require.Equal(t, 2, b.checks)
		require.EqualValues(t, b.main.Git("rev-parse", "main^{tree}"), entry.Receipt.Checks[0].Tree)
	})
}

func TestCancellingStopsTheCheckAndSparesTheRest(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		own := b.add("hang", "feature")
		b.onCheck = func() { require.NoError(t, b.Cancel(t.Context(), own[:1], "not wanted")) }
		b.await(own, Cancelled, Landed)
	})
}

func TestInvalidSettingsFailUnlessMended(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.main.Branch("typo", files{".wb-local.toml": `chekc = "true"`})
		require.Contains(t, b.await(b.submit("typo"), Failed)[0].Reason, "line 1")

		waiting := b.add("feature")
		b.main.Git("merge", "typo")
		b.main.Branch("mend", files{".wb-local.toml": `check = "true"`})
		b.await(append(waiting, b.submit("mend")...), Landed, Landed)
	})
}

func TestAClaimantLandsOnlyItsOwnEntries(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		others := b.add("other")
		b.session = "claimant"
		_, err := b.lanes.Acquire(t.Context(), b.laneRequest(b.session))
		require.NoError(t, err)
		b.await(b.add("mine"), Landed)
		b.want(others, Queued)
	})
}

func TestADeposedDriverPublishesNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		own, before := b.add("feature"), b.main.Git("rev-parse", "main")
		b.onCheck = func() {
			request := b.laneRequest("usurper")
			request.TakeOver, request.TakeoverReason = true, "hotfix"
			_, err := b.lanes.Acquire(t.Context(), request)
			require.NoError(t, err)
		}
		require.ErrorIs(t, b.awaitTurn(t.Context(), own, ""), landinglane.ErrLost)
		require.Equal(t, before, b.main.Git("rev-parse", "main"))

		require.NoError(t, b.Await(t.Context(), own, "my turn"))
		require.Equal(t, "my turn", b.want(own, Landed)[0].Receipt.Takeover.TakeoverReason)
	})
}

func TestAnEditedRowRunsNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		own := b.add("feature")
		require.NoError(t, b.change(t.Context(), nil, func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `UPDATE wb.entries SET request = replace(request, '"terms":{}', '"terms":{"checks":["true"]}')`)
			return err
		}))
		require.Contains(t, b.await(own, Blocked)[0].Reason, "not written by this clone")
		require.Zero(t, b.checks)
	})
}

func TestWithdrawingSparesAnEntryThatWasOnlyJoined(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.add("theirs")
		b.created = nil // as in another process
		own := append(b.submit("theirs"), b.add("mine")...)
		require.NoError(t, b.Withdraw(t.Context(), "Ctrl-C"))
		b.want(own, Queued, Cancelled)
	})
}
