package engine

import (
	"context"
	"time"
)

// Observer hears of the engine's work. Either field may be nil. Both are called
// after the commit, possibly at once from several goroutines, and must be quick.
type Observer struct {
	Attempted      func(context.Context, Attempt)
	MissedDeadline func(context.Context, MissedDeadline)
}

// Attempt is one run of a key that has ended.
type Attempt struct {
	Ticket
	Queue       Queue
	Number      int       // 1 for the first since a success
	Signals     int       // that it covers; those for one key in one call count once
	EventAt     time.Time // the earliest of its signals, if any gave one
	StartedAt   time.Time // zero where its worker died
	CommittedAt time.Time // zero unless it succeeded
	EndedAt     time.Time
	Superseded  bool // newer work took its place, and it wrote nothing
	Err         error
}

// MissedDeadline is a success that came after its key's deadline.
type MissedDeadline struct {
	KeyID
	Deadline    time.Time
	CompletedAt time.Time
}

func (e *Engine[Tx]) observe(ctx context.Context, attempt Attempt, deadline time.Time) {
	missed := !deadline.IsZero() && attempt.CommittedAt.After(deadline)
	if missed {
		e.config.Logger.WarnContext(ctx, "missed a deadline", "kind", attempt.Kind, "key", attempt.Key, "late", attempt.CommittedAt.Sub(deadline))
	}
	for _, observer := range e.config.Observers {
		if observer.Attempted != nil {
			observer.Attempted(ctx, attempt)
		}
		if missed && observer.MissedDeadline != nil {
			observer.MissedDeadline(ctx, MissedDeadline{attempt.KeyID, deadline, attempt.CommittedAt})
		}
	}
}
