// Package driver is the contract between the rules (engine, landinglane) and a
// database. A driver stores rows and reports what happened; it decides nothing.
//
// Packages driver/sqlite and driver/postgres implement it. Package testsuite
// proves any other implementation with one call.
package driver

import (
	"context"

	"github.com/riverqueue/river/riverdriver"
)

// Driver is one open database. Tx is its native transaction type, so that
// callers can join their own transactions to ours. It is safe for concurrent
// use, and so are several drivers on one database, in any processes.
type Driver[Tx any] interface {
	Reader

	// Transact runs fn in a write transaction, and commits unless fn fails.
	// The commit is durable when Transact returns. It may run fn again after
	// a deadlock, so fn must have no effect outside the transaction.
	Transact(ctx context.Context, fn func(ctx context.Context, tx Tx) error) error

	// Writer returns the methods that work inside tx. After any of them fails,
	// tx must be rolled back.
	Writer(tx Tx) Writer

	// River returns what a River client needs to share this database.
	River() River[Tx]
}

// Reader reads committed rows, and never waits for a writer.
type Reader interface {
	GenerationReader
	LaneReader
}

// Writer changes rows inside one transaction.
type Writer interface {
	GenerationWriter
	LaneWriter
}

// River is a River driver with the client settings that its database needs.
type River[Tx any] struct {
	Driver    riverdriver.Driver[Tx]
	Schema    string
	PollOnly  bool // notifications do not reach this connection
	NoReindex bool // a reindex would stall every writer
}
