package landinglane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// An operation looks at its lane every lease/watchShare, renews it every
// lease/renewShare, and gives up with lease/marginShare left, in which to stop.
const (
	watchShare  = 100
	renewShare  = 5
	marginShare = 3
)

// errEnded is the cause of an ended operation's context.
var errEnded = fmt.Errorf("the operation has ended: %w", context.Canceled)

// Operation is a running piece of work that holds a lane. It renews its lease
// until End, which must be called.
type Operation struct {
	record     Record
	request    requestID
	underClaim bool

	ctx     context.Context
	cancel  context.CancelCauseFunc
	renewed atomic.Pointer[time.Time] // by our clock, and no later than the lease began
	lost    atomic.Pointer[error]
	end     func() error
}

// Begin starts an operation on a lane, once no other runs and no other session
// claims it. A lane that stays held gives a [*ConflictError].
//
// When ctx ends, a waiter leaves the line. A running operation has its context
// cancelled, but keeps the lane until End, so that it can stop in order.
func (l *Lanes[Tx]) Begin(ctx context.Context, req AcquireRequest) (*Operation, error) {
	e, err := newEntrant(req, Operating, l.config)
	if err != nil {
		return nil, err
	}
	a, err := l.enter(ctx, e)
	// A long wait for the database has used up the lease, as far as we can tell. Once
	// ctx has ended, asking again would fail and leave the grant with nobody to end it.
	for err == nil && ctx.Err() == nil && elapsed(a.asked) > l.config.Lease/marginShare {
		a, err = l.enter(ctx, e)
	}
	if err != nil {
		return nil, err
	}

	op := &Operation{record: a.record, request: e.id, underClaim: a.lane.Claim != nil}
	op.ctx, op.cancel = context.WithCancelCause(ctx)
	op.renewed.Store(&a.asked)

	holding, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	// The deadline has a goroutine of its own, because a call to the database can hang.
	background.Go(func() { op.repeat(holding, op.checkDeadline) })
	background.Go(func() {
		lane := a.lane
		op.repeat(holding, func() { lane = l.tend(holding, op, lane) })
	})
	op.end = sync.OnceValue(func() error {
		op.checkDeadline()
		stop()
		background.Wait()
		op.cancel(errEnded)
		return l.finish(ctx, op, e)
	})
	return op, nil
}

// tend notices a takeover, and renews the lease when that is due. Other errors are
// left to the next try, and in the end to the deadline.
func (l *Lanes[Tx]) tend(ctx context.Context, op *Operation, last *state) *state {
	ctx, cancel := context.WithTimeout(ctx, l.config.Lease/renewShare) // a silent connection is given up for a new one
	defer cancel()
	var lost error
	lane, err := l.reread(ctx, last)
	if err == nil {
		lost = lane.verify(op.Token())
	}
	if err == nil && lost == nil && max(lane.silence(lane.Operation), elapsed(*op.renewed.Load())) >= l.config.Lease/renewShare {
		asked := time.Now()
		lane, err = l.rewrite(ctx, last.Name, false, func(s *state) { lost = s.renew(op.Token()) })
		if err == nil && lost == nil {
			op.renewed.Store(&asked)
		}
	}
	if _, corrupt := errors.AsType[*CorruptRecordError](err); corrupt {
		lost = fmt.Errorf("%w: %w", ErrLost, err)
	}
	if lost != nil {
		op.lose(lost)
	}
	if err != nil {
		return last
	}
	return lane
}

func (l *Lanes[Tx]) finish(ctx context.Context, op *Operation, e *entrant) error {
	held, err := l.withdraw(ctx, e)
	switch lost := op.lost.Load(); {
	case lost != nil:
		return *lost
	case err != nil:
		return fmt.Errorf("release %s: %w", e.name, err)
	case !held:
		return fmt.Errorf("%w: %s was taken over", ErrLost, e.name)
	}
	return nil
}

// repeat calls step at intervals, until ctx ends or the lane is lost.
func (op *Operation) repeat(ctx context.Context, step func()) {
	ticker := time.NewTicker(op.record.StaleAfter / watchShare)
	defer ticker.Stop()
	for op.lost.Load() == nil {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			step()
		}
	}
}

func (op *Operation) checkDeadline() {
	lease := op.record.StaleAfter
	if silent := elapsed(*op.renewed.Load()); silent >= lease-lease/marginShare {
		op.lose(fmt.Errorf("%w: the lease on %s could not be renewed for %s", ErrLost, op.record.Name, silent.Round(time.Millisecond)))
	}
}

// elapsed asks both clocks: the monotonic one stands still while a laptop sleeps,
// and the wall clock can be set back.
func elapsed(since time.Time) time.Duration {
	return max(time.Since(since), time.Since(since.Round(0)))
}

func (op *Operation) lose(cause error) {
	op.lost.CompareAndSwap(nil, &cause)
	op.cancel(cause)
}

// Context ends when Begin's does, at End, or when the lane is lost. In the last
// case its cause matches [ErrLost]. An operation that cannot renew its lease counts
// the lane as lost while a third of the lease is left.
func (op *Operation) Context() context.Context { return op.ctx }

// Err returns the cause of Context, or nil while it lives. It reads the clock
// first, so it is right even in the instant after this process wakes from a pause.
func (op *Operation) Err() error {
	if op.ctx.Err() == nil {
		op.checkDeadline()
	}
	return context.Cause(op.ctx)
}

// Record returns the grant as it was made.
func (op *Operation) Record() Record { return op.record }

// Token returns the operation's fencing token.
func (op *Operation) Token() Token { return op.record.Token }

// UnderClaim reports whether the operation's session had the claim when it began.
func (op *Operation) UnderClaim() bool { return op.underClaim }

// Marker returns a NAME=VALUE pair for the environment of the commands that the
// operation runs. If one of them asks for the same lane, it is then refused, where
// it would have waited for itself.
func (op *Operation) Marker() string {
	return operationVariable + "=" + strings.TrimSpace(os.Getenv(operationVariable)+" "+string(op.request))
}

// End frees the lane, also after Context has ended, and leaves any claim in place.
// The error matches [ErrLost] if the operation did not hold the lane throughout.
// Further calls return the same result.
func (op *Operation) End() error { return op.end() }
