package testsuite

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/landinglane"
)

// laneOwnerOf returns an owner with the full identity of a running process.
func laneOwnerOf[Tx any](ctx context.Context, u laneUser[Tx], pid int) landinglane.Owner {
	req := laneRequest("ana")
	req.Target, req.Self.PID = "scratch", pid
	return u.claim(ctx, req).Owner
}

func laneForeignPID[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	u := laneOpen(t, h)
	pid, kill := laneProcess(t)
	owner := laneOwnerOf(ctx, u, pid)
	heldAfter := func(change func(*landinglane.Owner)) bool {
		req := laneRequest("ana")
		req.Self = owner
		change(&req.Self)
		u.claim(ctx, req)
		defer u.release(ctx, "ana")
		return u.status(ctx).Claim != nil
	}
	require.True(t, heldAfter(func(*landinglane.Owner) {}))
	require.False(t, heldAfter(func(o *landinglane.Owner) { o.ProcessStart-- }), "its PID has been reused")

	kill()
	require.False(t, heldAfter(func(*landinglane.Owner) {}))
	require.True(t, heldAfter(func(o *landinglane.Owner) { o.Host = "elsewhere" }))
	require.True(t, heldAfter(func(o *landinglane.Owner) { o.Boot = "another" }))
	require.True(t, heldAfter(func(o *landinglane.Owner) { o.PIDNamespace = "another" }))
	require.True(t, heldAfter(func(o *landinglane.Owner) { o.ProcessStart = 0 }))
	require.True(t, heldAfter(func(o *landinglane.Owner) { o.PID = 0 }))
}

func laneForeignOperation[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	link, bob := &laneLink[Tx]{Driver: h.Open(t)}, laneOpen(t, h)
	req := laneRequest("ana")
	req.Self.Host = "elsewhere"
	op := laneUserOf(t, link, landinglane.Config{}).begin(ctx, req)
	link.cut.Store(true)
	defer link.cut.Store(false)

	h.Advance(10 * time.Second)
	bob.refused(ctx, laneRequest("bob"))
	h.Advance(20 * time.Second)
	require.ErrorIs(t, bob.verify(ctx, op.Token()), landinglane.ErrLost)
	laneRequireTakeover(t, bob.begin(ctx, laneRequest("bob")).Record(), "ana", "stale")
}

func laneOwnLiveness[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	var retired atomic.Bool
	u := laneUserOf(t, h.Open(t), landinglane.Config{IsOwnerLive: func(o landinglane.Owner) bool {
		return o.WBSessionID != "ana" || !retired.Load()
	}})
	pid, kill := laneProcess(t)
	req := laneRequest("ana")
	req.Self.PID = pid
	u.claim(ctx, req)
	kill()
	u.refused(ctx, laneRequest("bob"))
	retired.Store(true)
	laneRequireTakeover(t, u.claim(ctx, laneRequest("bob")), "ana", "dead")
}

func laneNames[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	u := laneOpen(t, h)
	named := func(session landinglane.SessionID, repository, target string) landinglane.AcquireRequest {
		req := laneRequest(session)
		req.Repository, req.Target = repository, target
		return req
	}
	record := u.claim(ctx, named("ana", "https://ana:hunter2@example.com/acme/app.git", "refs/heads/main"))
	require.Equal(t, landinglane.Name{Lane: landinglane.LaneID(laneRepository, laneTarget), Repository: laneRepository, Target: laneTarget}, record.Name)
	for _, spelling := range []string{"git@example.com:acme/app.git", "ssh://git@Example.com:2222/acme/app/", laneRepository} {
		u.refused(ctx, named("bob", spelling, "main"))
	}
	row, err := u.driver.Lane(ctx, record.Lane)
	require.NoError(t, err)
	require.NotContains(t, string(row.Record), "hunter2")

	others := [][2]string{{laneRepository, "Main"}, {"example.com/acme", "app/main"}, {"example.com/acme-app", "main"}, {laneRepository, "主"}}
	for i, other := range others {
		require.EqualValues(t, 1, u.claim(ctx, named(laneSession(i), other[0], other[1])).Token)
	}
	all, err := u.List(ctx)
	require.NoError(t, err)
	var ids []string
	for _, status := range all {
		require.Equal(t, landinglane.LaneID(status.Repository, status.Target), status.Claim.Lane)
		ids = append(ids, string(status.Lane))
	}
	require.Len(t, ids, len(others)+1)
	require.IsIncreasing(t, ids)
}

func (u laneUser[Tx]) history(ctx context.Context, target string, limit int) (lines []string) {
	u.t.Helper()
	events, err := u.History(ctx, laneRepository, target, limit)
	require.NoError(u.t, err)
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%d %s %s %s [%s]", e.Token, e.Owner.WBSessionID, e.Action, e.Kind, e.TakeoverReason))
	}
	return lines
}

func laneHistory[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	u := laneOpen(t, h)
	u.claim(ctx, laneRequest("ana"))
	u.claim(ctx, laneRequest("ana"))
	u.refused(ctx, laneRequest("bob"))
	u.claim(ctx, laneForced("bob"))
	h.Advance(landinglane.DefaultStaleAfter)
	require.NoError(t, u.begin(ctx, laneRequest("cy")).End())

	want := []string{
		"1 ana acquired claim []",
		"1 ana deposed claim [urgent fix]",
		"2 bob took_over claim [urgent fix]",
		"2 bob abandoned claim []",
		"3 cy took_over operation []",
		"3 cy released operation []",
	}
	later := laneOpen(t, h)
	require.Equal(t, want, later.history(ctx, laneTarget, 0))
	require.Equal(t, want[4:], later.history(ctx, laneTarget, 2))
}

func laneHistoryBound[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	u := laneUserOf(t, h.Open(t), landinglane.Config{KeepHistory: 3})
	quiet := laneRequest("bob")
	quiet.Target = "quiet"
	u.claim(ctx, quiet)
	for range 5 {
		u.claim(ctx, laneRequest("ana"))
		u.release(ctx, "ana")
	}
	require.Equal(t, []string{"4 ana released claim []", "5 ana acquired claim []", "5 ana released claim []"}, u.history(ctx, laneTarget, 100))
	require.Len(t, u.history(ctx, "quiet", 0), 1)
}
