package testsuite

import (
	"context"
	"testing"

	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
)

const (
	branchKind engine.Kind = "branch"
	pageKind   engine.Kind = "page"
)

var push = engine.Signal{Kind: branchKind, Key: "main"}

// fanOut has a branch's run fan out to targets, and commit.
func fanOut[Tx any](branches *node[Tx], targets ...engine.Signal) {
	branches.t.Helper()
	run := branches.expect(branches.signal(push))
	run.FanOut(pageKind, keysOf(targets)...)
	require.NoError(branches.t, branches.end(run, nil).Err)
}

func fansOutIntoPages[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{}).start(branchKind)
	targets := things(2*engine.PageSize + 1)
	fanOut(n, targets...)
	require.Len(t, n.jobs(rivertype.JobStateAvailable), 3, "one job a page, and none for a target")
	require.Len(t, n.list(engine.Waiting), len(targets)+3, "fan-out completes nothing")
	repair, err := n.Repair(ctx, engine.RepairOptions{})
	require.NoError(t, err)
	require.Empty(t, repair.Orphans)

	pages := newNode(ctx, t, h, serving(engine.QueueBulk)).start(pageKind)
	for range 3 {
		page := pages.next()
		require.Equal(t, push.ID(), page.Source.KeyID)
		require.LessOrEqual(t, len(page.Targets), engine.PageSize)
		for _, target := range page.Targets {
			require.EqualValues(t, 1, target.Generation)
			require.NoError(t, target.Commit(ctx, nil))
		}
		pages.end(page, nil)
	}
	require.Len(t, n.list(engine.Idle), len(targets)+3+1)
}

func directRefreshBeatsPage[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	direct := newNode(ctx, t, h, engine.Config{}).start(branchKind, kind)
	pages := newNode(ctx, t, h, engine.Config{}).start(pageKind)
	fanOut(direct, thing("1 done"), thing("2 running"), thing("3 untouched"), thing("4 skipped"))
	page := pages.next() // it has read all four

	direct.end(direct.expect(direct.signal(thing("1 done"))), nil)
	running := direct.expect(direct.signal(thing("2 running")))
	require.ErrorIs(t, page.Targets[0].Commit(ctx, pages.write("stale")), engine.ErrSuperseded)
	require.ErrorIs(t, page.Targets[1].Commit(ctx, pages.write("stale")), engine.ErrSuperseded)
	require.NoError(t, page.Targets[2].Commit(ctx, pages.write("fresh")))
	require.False(t, pages.written("stale"))
	require.True(t, pages.written("fresh"))
	require.NoError(t, running.Commit(ctx, nil))
	running.finish(nil)

	page.finish(nil)
	direct.end(direct.expect(page.Targets[3].Ticket), nil)
	require.NoError(t, direct.WaitIdle(ctx, kind))
}

func runningTargetIsNotPaged[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	direct := newNode(ctx, t, h, engine.Config{}).start(branchKind, kind)
	pages := newNode(ctx, t, h, engine.Config{}).start(pageKind)
	older := direct.expect(direct.signal(thing("running")))
	fanOut(direct, thing("running"), thing("idle"))

	page := pages.next()
	require.Len(t, page.Targets, 1)
	require.Equal(t, "idle", page.Targets[0].Key)
	older.finish(nil)
	direct.expect(engine.Ticket{KeyID: older.KeyID, Generation: older.Generation + 1})
}

func supersededPageFetchesNothing[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	direct := newNode(ctx, t, h, engine.Config{}).start(branchKind, kind)
	fanOut(direct, thing("in both"), thing("in the first"))
	fanOut(direct, thing("in both"))

	pages := newNode(ctx, t, h, serving(engine.QueueBulk)).start(pageKind)
	page := pages.next()
	require.EqualValues(t, 2, page.Source.Generation)
	require.Len(t, page.Targets, 1)
	require.True(t, receive(ctx, t, pages.attempts, "the first page").Superseded)
	require.Equal(t, "in the first", direct.next().Key)
}

func parkedPageStrandsNothing[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	direct := newNode(ctx, t, h, engine.Config{}).start(branchKind, kind)
	pages := newNode(ctx, t, h, engine.Config{MaxAttempts: 2}).start(pageKind)
	fanOut(direct, thing("a"), thing("b"))

	first := pages.next()
	require.NoError(t, first.Targets[0].Commit(ctx, nil))
	first.finish(errHandler)
	retry := pages.next()
	require.Len(t, retry.Targets, 1, "a retry fetches only what is left")
	require.ErrorIs(t, first.Targets[1].Commit(ctx, nil), engine.ErrSuperseded, "the page's own run was replaced")
	retry.finish(errHandler)
	require.Equal(t, "b", direct.next().Key)
}

func backfillResumes[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	page := func(n int) engine.Signal {
		return refresh.BackfillRepoPageArgs{InstallationID: 7, Repo: "o/r", Phase: "pull_requests", Page: n}.Signal()
	}
	first := newNode(ctx, t, h, serving(engine.QueueInteractive))
	first.signalAll(page(1), page(1))
	ticket := first.signal(page(1))
	require.Len(t, first.jobs(rivertype.JobStateAvailable), 1)

	run := first.start(refresh.KindBackfillRepoPage).expect(ticket)
	run.Signal(page(2))
	run.finish(nil)
	require.Equal(t, page(2).ID(), first.next().KeyID)
	first.db.cut.Store(true)
	h.Advance(2 * never)

	heir := newNode(ctx, t, h, engine.Config{}).start(refresh.KindBackfillRepoPage)
	run = heir.next()
	require.Equal(t, page(2).ID(), run.KeyID)
	heir.end(run, nil)
	require.Len(t, heir.list(engine.Idle), 2)
}

func emptyPageIsNoKey[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{}).start(branchKind)
	n.end(n.expect(n.signal(push)), nil)
	h.Advance(48 * never)
	require.NoError(t, n.Stop(ctx))
	_, err := n.Prune(ctx)
	require.NoError(t, err)
	require.Empty(t, n.list())

	n.signal(thing("has a job"))
	fanOut(n.start(), thing("has a job"))
	require.Len(t, n.list(), 2, "only the branch and its target")
}
