package driver

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Kind names a family of keys that share a handler.
type Kind string

// Generation counts the signals of one key. It only rises.
type Generation int64

// WorkerID names one started engine.
type WorkerID string

// KeyID identifies a key.
type KeyID struct {
	Kind Kind   `json:"kind"`
	Key  string `json:"key"`
}

// Compare orders keys by their bytes. It is the order of locks and of scans.
func (k KeyID) Compare(other KeyID) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Key, other.Key))
}

// State is where a key stands.
type State string

// The states of a key. A new row is Idle.
const (
	Idle    State = "idle"
	Waiting State = "waiting"
	Running State = "running"
	Parked  State = "parked"
)

// KeyRow is what is stored for a key.
type KeyRow struct {
	KeyID
	Generation Generation
	Completed  Generation
	State      State
	Detail     []byte // the engine's own JSON, stored as it is; empty in a new row
}

// KeyScan selects rows in KeyID order.
type KeyScan struct {
	State      State
	UnsavedFor time.Duration // only rows last saved at least this long ago
	After      KeyID         // only rows past this one
	Limit      int
}

// ErrLocked means that another transaction held a key for longer than the
// caller's patience.
var ErrLocked = errors.New("a key is locked by another transaction")

// NoLimit is the patience that waits for a lock however long it takes.
const NoLimit time.Duration = 0

// GenerationReader reads keys and workers.
type GenerationReader interface {
	// Keys returns the rows that exist among keys, in any order.
	Keys(ctx context.Context, keys []KeyID) ([]KeyRow, error)

	// ScanKeys returns one page of rows. Only a scan for Idle rows may cost
	// more as idle rows pile up.
	ScanKeys(ctx context.Context, scan KeyScan) ([]KeyRow, error)

	// Busy reports whether any key of kind is Waiting or Running, at one instant.
	Busy(ctx context.Context, kind Kind) (bool, error)

	// Floor returns the highest floor that DeleteKeys was ever given, or 0.
	Floor(ctx context.Context) (Generation, error)

	// LiveWorkers lists the workers whose lease has not run out.
	LiveWorkers(ctx context.Context) ([]WorkerID, error)

	// NextJobDue says how long it is, by the database's clock, until River may
	// fetch the first available job of one of kinds from queue.
	NextJobDue(ctx context.Context, queue string, kinds []string) (wait time.Duration, found bool, err error)
}

// GenerationWriter changes keys and workers. Batches arrive sorted by
// KeyID.Compare and free of duplicates, and must be locked in that order. Rows
// may come back in any order.
type GenerationWriter interface {
	// LockKeys locks rows until the transaction ends, creating missing ones at
	// generation 0. It then adds step to each generation, and returns the rows.
	// It fails with ErrLocked when one lock takes longer than patience.
	LockKeys(ctx context.Context, keys []KeyID, step Generation, patience time.Duration) ([]KeyRow, error)

	// LockFreeKeys locks and returns the rows that exist and that no other
	// transaction holds. It never waits.
	LockFreeKeys(ctx context.Context, keys []KeyID) ([]KeyRow, error)

	// SaveKeys overwrites locked rows, and notes the time.
	SaveKeys(ctx context.Context, rows []KeyRow) error

	// DeleteKeys removes locked rows, and raises the floor to at least floor.
	DeleteKeys(ctx context.Context, keys []KeyID, floor Generation) error

	// Floor is the reader's Floor. It covers every deletion that a lock of this
	// transaction waited for.
	Floor(ctx context.Context) (Generation, error)

	// RenewWorker makes a worker's lease end lease from now, and reports
	// whether it was still running. It also forgets workers whose lease ran out.
	RenewWorker(ctx context.Context, id WorkerID, lease time.Duration) (wasLive bool, err error)
}
