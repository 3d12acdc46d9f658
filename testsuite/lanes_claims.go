package testsuite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/landinglane"
)

// The first round races for a lane that has no row yet.
func laneRace[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	users := []laneUser[Tx]{laneOpen(t, h), laneOpen(t, h), laneOpen(t, h)}
	for round := range 10 {
		errs := make([]error, 6)
		var racing sync.WaitGroup
		for i := range errs {
			racing.Go(func() { _, errs[i] = users[i%len(users)].Acquire(ctx, laneRequest(laneSession(i))) })
		}
		racing.Wait()

		claim := users[round%len(users)].status(ctx).Claim
		require.NotNil(t, claim)
		require.EqualValues(t, round+1, claim.Token)
		for i, err := range errs {
			if laneSession(i) == claim.Owner.WBSessionID {
				require.NoError(t, err)
			} else {
				require.Equal(t, *claim, laneConflict(t, err).Record)
			}
		}
		users[0].release(ctx, claim.Owner.WBSessionID)
		require.Nil(t, users[1].status(ctx).Claim)
	}
}

func laneSession(n int) landinglane.SessionID {
	return landinglane.SessionID(fmt.Sprint("session-", n))
}

func laneReentry[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	command, exit := context.WithCancel(ctx)
	req := laneRequest("ana")
	req.Self.Model, req.StaleAfter = "large", time.Hour
	first := laneOpen(t, h).claim(command, req)
	exit()
	h.Advance(time.Minute)

	later := laneOpen(t, h)
	later.refused(ctx, laneRequest("bob"))
	req = laneRequest("ana")
	req.Self.ReceiptPath = "receipt.json"
	again := later.claim(ctx, req)
	require.GreaterOrEqual(t, again.Owner.HeartbeatAt.Sub(first.Owner.HeartbeatAt), time.Minute)

	first.Owner.ReceiptPath, first.Owner.HeartbeatAt = "receipt.json", again.Owner.HeartbeatAt
	require.Equal(t, first, again)
}

func laneRefusal[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	req := laneRequest("ana")
	req.Self.Command, req.Self.ReceiptPath = "deploy \x1b[2J https://ana:hunter2@example.com", "receipts/7.json"
	laneOpen(t, h).claim(ctx, req)
	h.Advance(12 * time.Minute)

	conflict := laneOpen(t, h).refused(ctx, laneRequest("bob"))
	message := conflict.Error()
	host, err := os.Hostname()
	require.NoError(t, err)
	for _, fact := range []string{laneRepository, laneTarget, "session ana", host, "deploy", "receipts/7.json", "12m", "wait", "take it over with a reason"} {
		require.Contains(t, message, fact)
	}
	require.NotContains(t, message, "\x1b")
	require.NotContains(t, message, "hunter2")
}

func laneStale[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	ana.claim(ctx, laneRequest("ana"))
	impatient := laneRequest("bob")
	impatient.StaleAfter = time.Minute

	h.Advance(28 * time.Minute)
	held, err := ana.Heartbeat(ctx, laneRepository, laneTarget, "ana")
	require.NoError(t, err)
	require.True(t, held)
	h.Advance(28 * time.Minute)
	bob.refused(ctx, impatient)

	h.Advance(2 * time.Minute)
	require.Nil(t, bob.status(ctx).Claim)
	record := bob.claim(ctx, impatient)
	laneRequireTakeover(t, record, "ana", "stale")

	h.Advance(time.Minute)
	laneRequireTakeover(t, ana.claim(ctx, laneRequest("ana")), "bob", "stale")
}

func laneRequireTakeover(t *testing.T, record landinglane.Record, from landinglane.SessionID, note string) {
	t.Helper()
	require.True(t, record.TakenOver)
	require.Equal(t, from, record.PriorOwner.WBSessionID)
	require.Contains(t, record.TakeoverNote, note)
	require.Empty(t, record.TakeoverReason)
}

func laneDead[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	pid, kill := laneProcess(t)
	req := laneRequest("ana")
	req.Self.PID = pid
	ana.claim(ctx, req)
	ana.begin(ctx, req)
	bob.refused(ctx, laneRequest("bob"))

	kill()
	_, held := bob.status(ctx).Holder()
	require.False(t, held)
	laneRequireTakeover(t, bob.claim(ctx, laneRequest("bob")), "ana", "dead")

	bob.release(ctx, "bob")
	require.Zero(t, bob.claim(ctx, laneRequest("bob")).Takeover, "only the grant that took over says so")
}

func laneReason[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	before := ana.claim(ctx, laneRequest("ana"))
	req := laneForced("bob")
	req.TakeoverReason = " \t"
	_, err := bob.Acquire(ctx, req)
	require.ErrorIs(t, err, landinglane.ErrTakeoverReasonRequired)
	_, err = bob.Begin(ctx, req)
	require.ErrorIs(t, err, landinglane.ErrTakeoverReasonRequired)
	require.Equal(t, &before, ana.status(ctx).Claim)

	want := landinglane.Takeover{PriorOwner: &before.Owner, TakenOver: true, TakeoverReason: "urgent fix"}
	require.Equal(t, want, bob.begin(ctx, laneForced("bob")).Record().Takeover)
	status := ana.status(ctx)
	require.Equal(t, want, status.Operation.Takeover)
	require.Nil(t, status.Claim)
}

func laneCorruption[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	u, id := laneOpen(t, h), landinglane.LaneID(laneRepository, laneTarget)
	last := u.claim(ctx, laneRequest("ana")).Token
	for _, damage := range []string{"", "{", "{}", "null", "\x00\xff", `{"schema_version": 99}`} {
		require.NoError(t, u.driver.Transact(ctx, func(ctx context.Context, tx Tx) error {
			row, err := u.driver.Writer(tx).LockLane(ctx, id)
			if err != nil {
				return err
			}
			return u.driver.Writer(tx).SaveLane(ctx, id, row.Token, []byte(damage))
		}))
		h.Advance(time.Hour)

		_, acquireErr := u.Acquire(ctx, laneRequest("ana"))
		_, beginErr := u.Begin(ctx, laneRequest("bob"))
		_, readErr := u.Read(ctx, laneRepository, laneTarget)
		_, heartbeatErr := u.Heartbeat(ctx, laneRepository, laneTarget, "ana")
		_, releaseErr := u.Release(ctx, laneRepository, laneTarget, "ana")
		for _, err := range []error{acquireErr, beginErr, readErr, heartbeatErr, releaseErr, u.verify(ctx, last)} {
			var corrupt *landinglane.CorruptRecordError
			require.ErrorAs(t, err, &corrupt, "record %q", damage)
			require.Equal(t, id, corrupt.Lane)
		}
		all, err := u.List(ctx)
		require.NoError(t, err)
		require.Len(t, all, 1)
		require.NotEmpty(t, all[0].Corrupt)

		record := u.claim(ctx, laneForced("ana"))
		require.Greater(t, record.Token, last)
		require.Equal(t, "urgent fix", record.TakeoverReason)
		last = record.Token
	}
}

func laneTokens[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	require.ErrorIs(t, ana.verify(ctx, 0), landinglane.ErrLost)
	var last landinglane.Token
	succeeds := func(token landinglane.Token) {
		t.Helper()
		require.Greater(t, token, last)
		require.NoError(t, bob.verify(ctx, token))
		require.ErrorIs(t, ana.verify(ctx, last), landinglane.ErrLost)
		last = token
	}
	succeeds(ana.claim(ctx, laneRequest("ana")).Token)
	ana.release(ctx, "ana")
	require.ErrorIs(t, bob.verify(ctx, last), landinglane.ErrLost)
	succeeds(ana.claim(ctx, laneRequest("ana")).Token)
	succeeds(bob.claim(ctx, laneForced("bob")).Token)
	h.Advance(landinglane.DefaultStaleAfter)
	for range 2 {
		op := ana.begin(ctx, laneRequest("ana"))
		succeeds(op.Token())
		require.NoError(t, op.End())
	}
}

func laneVerifiedTransaction[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	token := ana.claim(ctx, laneRequest("ana")).Token
	takeover := make(chan error, 1)
	require.NoError(t, ana.driver.Transact(ctx, func(txCtx context.Context, tx Tx) error {
		if err := ana.VerifyTx(txCtx, tx, laneRepository, laneTarget, token); err != nil {
			return err
		}
		go func() {
			_, err := bob.Acquire(ctx, laneForced("bob"))
			takeover <- err
		}()
		// That nothing happens can only be watched for a while.
		select {
		case err := <-takeover:
			return errors.Join(errors.New("a takeover ended while a verified transaction was open"), err)
		case <-time.After(300 * time.Millisecond):
		}
		_, err := bob.Read(ctx, laneRepository, laneTarget) // a reader does not wait
		return err
	}))
	require.NoError(t, <-takeover)
	require.ErrorIs(t, ana.verify(ctx, token), landinglane.ErrLost)
}

func laneQuiet[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	u := laneOpen(t, h)
	changesNothing := func() {
		t.Helper()
		before, err := u.driver.Lane(ctx, landinglane.LaneID(laneRepository, laneTarget))
		require.NoError(t, err)
		for _, call := range []func(context.Context, string, string, landinglane.SessionID) (bool, error){u.Heartbeat, u.Release} {
			held, err := call(ctx, laneRepository, laneTarget, "ana")
			require.NoError(t, err)
			require.False(t, held)
		}
		after, err := u.driver.Lane(ctx, before.ID)
		require.NoError(t, err)
		before.Now = after.Now
		require.Equal(t, before, after)
	}
	changesNothing()
	all, err := u.List(ctx)
	require.NoError(t, err)
	require.Empty(t, all)

	u.claim(ctx, laneRequest("ana"))
	laneOpen(t, h).claim(ctx, laneForced("bob"))
	changesNothing()
	u.release(ctx, "bob")
	changesNothing()
}
