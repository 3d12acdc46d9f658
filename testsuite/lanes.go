package testsuite

import (
	"context"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/landinglane"
)

func lanePromises[Tx any]() []promise[Tx] {
	return []promise[Tx]{
		{"OneOwner", []testCase[Tx]{
			{"one of many racing sessions wins", laneRace[Tx]},
		}},
		{"Durable", []testCase[Tx]{
			{"a session re-enters from another process", laneReentry[Tx]},
		}},
		{"NamedRefusal", []testCase[Tx]{
			{"names the owner and the ways out", laneRefusal[Tx]},
		}},
		{"TakesOverAbandoned", []testCase[Tx]{
			{"silent for the owner's own limit", laneStale[Tx]},
			{"dead", laneDead[Tx]},
		}},
		{"ReasonRequired", []testCase[Tx]{
			{"the reason reaches the record", laneReason[Tx]},
		}},
		{"FailsClosed", []testCase[Tx]{
			{"only a forced takeover replaces a damaged record", laneCorruption[Tx]},
		}},
		{"Fenced", []testCase[Tx]{
			{"tokens rise and old ones are refused", laneTokens[Tx]},
			{"a takeover waits for a verified transaction", laneVerifiedTransaction[Tx]},
		}},
		{"QuietAfterLoss", []testCase[Tx]{
			{"a non-owner changes nothing", laneQuiet[Tx]},
		}},
		{"OneOperation", []testCase[Tx]{
			{"operations never overlap", laneExclusion[Tx]},
			{"it heartbeats by itself", laneSelfRenewal[Tx]},
			{"a takeover cancels it", laneCancelledByTakeover[Tx]},
			{"it gives up when it cannot renew", laneCutOff[Tx]},
			{"waiters are served in order", laneOrder[Tx]},
			{"a waiter that gives up leaves the line", laneGivingUp[Tx]},
			{"dead waiters hold nobody up", laneDeadWaiters[Tx]},
			{"a claimant passes the waiters", laneUnderClaim[Tx]},
		}},
		{"HonestLiveness", []testCase[Tx]{
			{"a PID from elsewhere proves nothing", laneForeignPID[Tx]},
			{"an operation elsewhere ends with its lease", laneForeignOperation[Tx]},
			{"IsOwnerLive replaces the test", laneOwnLiveness[Tx]},
		}},
		{"OneName", []testCase[Tx]{
			{"spellings share a lane and names do not", laneNames[Tx]},
		}},
		{"History", []testCase[Tx]{
			{"lists what happened", laneHistory[Tx]},
			{"is bounded for each lane", laneHistoryBound[Tx]},
		}},
	}
}

const (
	laneRepository = "example.com/acme/app"
	laneTarget     = "main"
)

// A laneUser is one process's view of the lane that the cases contend for.
type laneUser[Tx any] struct {
	*landinglane.Lanes[Tx]
	driver driver.Driver[Tx]
	t      *testing.T
}

func laneOpen[Tx any](t *testing.T, h Harness[Tx]) laneUser[Tx] {
	return laneUserOf(t, h.Open(t), landinglane.Config{})
}

func laneUserOf[Tx any](t *testing.T, d driver.Driver[Tx], config landinglane.Config) laneUser[Tx] {
	lanes, err := landinglane.New(d, config)
	require.NoError(t, err)
	return laneUser[Tx]{lanes, d, t}
}

func laneRequest(session landinglane.SessionID) landinglane.AcquireRequest {
	return landinglane.AcquireRequest{Repository: laneRepository, Target: laneTarget, Self: landinglane.Owner{WBSessionID: session}}
}

func laneForced(session landinglane.SessionID) landinglane.AcquireRequest {
	req := laneRequest(session)
	req.TakeOver, req.TakeoverReason = true, "urgent fix"
	return req
}

func (u laneUser[Tx]) claim(ctx context.Context, req landinglane.AcquireRequest) landinglane.Record {
	u.t.Helper()
	record, err := u.Acquire(ctx, req)
	require.NoError(u.t, err)
	return record
}

func (u laneUser[Tx]) begin(ctx context.Context, req landinglane.AcquireRequest) *landinglane.Operation {
	u.t.Helper()
	op, err := u.Begin(ctx, req)
	require.NoError(u.t, err)
	u.t.Cleanup(func() { _ = op.End() })
	return op
}

// refused requires that a session can get neither a claim nor an operation.
func (u laneUser[Tx]) refused(ctx context.Context, req landinglane.AcquireRequest) landinglane.ConflictError {
	u.t.Helper()
	_, err := u.Acquire(ctx, req)
	laneConflict(u.t, err)
	_, err = u.Begin(ctx, req)
	return laneConflict(u.t, err)
}

func laneConflict(t *testing.T, err error) landinglane.ConflictError {
	t.Helper()
	var conflict *landinglane.ConflictError
	require.ErrorAs(t, err, &conflict)
	return *conflict
}

func (u laneUser[Tx]) release(ctx context.Context, session landinglane.SessionID) {
	u.t.Helper()
	held, err := u.Release(ctx, laneRepository, laneTarget, session)
	require.NoError(u.t, err)
	require.True(u.t, held)
}

func (u laneUser[Tx]) status(ctx context.Context) landinglane.Status {
	u.t.Helper()
	status, err := u.Read(ctx, laneRepository, laneTarget)
	require.NoError(u.t, err)
	return status
}

func (u laneUser[Tx]) verify(ctx context.Context, token landinglane.Token) error {
	return u.driver.Transact(ctx, func(ctx context.Context, tx Tx) error {
		return u.VerifyTx(ctx, tx, laneRepository, laneTarget, token)
	})
}

// until polls the lane until it meets a condition.
func (u laneUser[Tx]) until(ctx context.Context, met func(landinglane.Status) bool) {
	u.t.Helper()
	for !met(u.status(ctx)) {
		time.Sleep(5 * time.Millisecond)
	}
}

// A laneTurn is how a wait ended.
type laneTurn struct {
	op  *landinglane.Operation
	err error
}

// queue starts to wait for an operation, and returns once it stands in line.
func (u laneUser[Tx]) queue(ctx context.Context, req landinglane.AcquireRequest) (landinglane.ConflictError, <-chan laneTurn) {
	u.t.Helper()
	ctx, cancel := context.WithCancel(ctx)
	waiting, turn, done := make(chan *landinglane.ConflictError, 1), make(chan laneTurn, 1), make(chan struct{})
	req.Wait = landinglane.Forever
	req.OnWait = func(conflict *landinglane.ConflictError) {
		select {
		case waiting <- conflict:
		default:
		}
	}
	var ended laneTurn
	go func() {
		defer close(done)
		ended.op, ended.err = u.Begin(ctx, req)
		turn <- ended
	}()
	u.t.Cleanup(func() {
		cancel()
		if <-done; ended.op != nil {
			_ = ended.op.End()
		}
	})
	select {
	case conflict := <-waiting:
		return *conflict, turn
	case <-done:
		require.FailNow(u.t, "it did not wait", "error: %v", ended.err)
		return landinglane.ConflictError{}, nil
	}
}

func laneServed(t *testing.T, turn <-chan laneTurn) *landinglane.Operation {
	t.Helper()
	ended := <-turn
	require.NoError(t, ended.err)
	return ended.op
}

// laneProcess starts a real process, and returns its PID and a way to end it.
func laneProcess(t *testing.T) (pid int, kill func()) {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return cmd.Process.Pid, kill
}

// A laneLink is a driver that can lose touch with its database.
type laneLink[Tx any] struct {
	driver.Driver[Tx]
	cut atomic.Bool
}

// Transact hangs, once the link is cut.
func (l *laneLink[Tx]) Transact(ctx context.Context, fn func(context.Context, Tx) error) error {
	for l.cut.Load() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return l.Driver.Transact(ctx, fn)
}
