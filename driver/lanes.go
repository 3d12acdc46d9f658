package driver

import (
	"context"
	"time"
)

// LaneID names a lane.
type LaneID string

// Token counts the grants of one lane. It only rises.
type Token int64

// LaneVersion says when a lane was read.
type LaneVersion struct {
	Revision int64     // how often the lane has been saved
	Now      time.Time // the database's clock
}

// LaneRow is what is stored for a lane. One that was never saved has only its ID and Now.
type LaneRow struct {
	ID     LaneID
	Token  Token  // apart from Record, so that it survives damage to that
	Record []byte // any bytes, stored as they are
	LaneVersion
}

// LaneReader reads lanes.
type LaneReader interface {
	// Lane returns one lane, whether or not it was ever saved.
	Lane(ctx context.Context, id LaneID) (LaneRow, error)

	// LaneVersion is Lane without the contents. Waiters poll it, so it must be cheap.
	LaneVersion(ctx context.Context, id LaneID) (LaneVersion, error)

	// Lanes returns every lane that was ever saved, in the byte order of their IDs.
	Lanes(ctx context.Context) ([]LaneRow, error)

	// LaneEvents returns a lane's newest events, at most limit, newest first.
	LaneEvents(ctx context.Context, id LaneID, limit int) ([][]byte, error)
}

// LaneWriter changes lanes. No lane is ever deleted.
type LaneWriter interface {
	// LockLane locks a lane until the transaction ends, whether or not it was ever
	// saved, and returns it. Now is read after the lock is won.
	LockLane(ctx context.Context, id LaneID) (LaneRow, error)

	// SaveLane overwrites a locked lane's token and record, and adds one to its revision.
	SaveLane(ctx context.Context, id LaneID, token Token, record []byte) error

	// AppendLaneEvent adds an event to a locked lane, and forgets all but the newest keep.
	AppendLaneEvent(ctx context.Context, id LaneID, event []byte, keep int) error
}
