package landinglane

import (
	"errors"
	"fmt"
	"time"

	"github.com/wb-local/wb-local/internal/display"
)

var (
	// ErrTakeoverReasonRequired refuses a forced takeover that gives no reason.
	ErrTakeoverReasonRequired = errors.New("taking over a lane requires a reason")

	// ErrLost is matched by the error for a token that no longer holds its lane.
	ErrLost = errors.New("the lane was lost")

	// ErrInvalid is matched by the error for a name, request or Config that cannot be used.
	ErrInvalid = errors.New("invalid lane request")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// ConflictError means that someone else has the lane, or is due to get it.
type ConflictError struct {
	// Record is the grant in the way. For a moment between two owners, it
	// describes the waiter whose turn it is, and its Token is 0.
	Record Record
	Now    time.Time // the database's clock
	Place  int       // in line, where 1 is next; 0 for a caller that did not wait
	Nested bool      // the operation in the way is the one that started this process
}

// Summary says who has the lane, and since when. It is safe to print.
func (e *ConflictError) Summary() string {
	verb := "is held by"
	switch {
	case e.Record.Token == 0:
		verb = "goes next to"
	case e.Record.Kind == Claimed:
		verb = "is held by a claim of"
	}
	owner := e.Record.Owner
	return fmt.Sprintf("%s %s %s, for %s so far", e.Record.Name, verb, owner, age(e.Now, owner.AcquiredAt))
}

func (e *ConflictError) Error() string {
	if e.Nested {
		return e.Summary() + ", and this command runs inside that operation, so it would wait for itself; run it after the operation has ended"
	}
	return e.Summary() + "; wait, or take it over with a reason"
}

func age(now, then time.Time) time.Duration { return max(0, now.Sub(then)).Round(time.Second) }

// CorruptRecordError means that a lane's record cannot be read. The lane may be
// held, so only a forced takeover replaces the record.
type CorruptRecordError struct {
	Lane ID
	Err  error
}

func (e *CorruptRecordError) Error() string {
	return display.Line(fmt.Sprintf("the record of lane %s is unreadable (%v); if nobody is using the lane, take it over with a reason", e.Lane, e.Err))
}

func (e *CorruptRecordError) Unwrap() error { return e.Err }
