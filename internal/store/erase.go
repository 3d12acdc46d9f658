package store

import (
	"context"

	"github.com/riverqueue/river/riverdriver"

	"github.com/wb-local/wb-local/driver"
)

// A conversion turns a driver's native transaction into a Tx and back.
type conversion[Native any] struct {
	wrap   func(Native) Tx
	unwrap func(Tx) Native
}

// erasedDriver is a native driver whose transactions are Tx.
type erasedDriver[Native any] struct {
	driver.Driver[Native]
	conversion[Native]
}

func (d erasedDriver[Native]) Transact(ctx context.Context, fn func(context.Context, Tx) error) error {
	return d.Driver.Transact(ctx, func(ctx context.Context, tx Native) error { return fn(ctx, d.wrap(tx)) })
}

func (d erasedDriver[Native]) Writer(tx Tx) driver.Writer { return d.Driver.Writer(d.unwrap(tx)) }

func (d erasedDriver[Native]) River() driver.River[Tx] {
	native := d.Driver.River()
	return driver.River[Tx]{
		Driver:    erasedRiver[Native]{native.Driver, d.conversion},
		Schema:    native.Schema,
		PollOnly:  native.PollOnly,
		NoReindex: native.NoReindex,
	}
}

type erasedRiver[Native any] struct {
	riverdriver.Driver[Native]
	conversion[Native]
}

func (r erasedRiver[Native]) UnwrapExecutor(tx Tx) riverdriver.ExecutorTx {
	return r.Driver.UnwrapExecutor(r.unwrap(tx))
}

func (r erasedRiver[Native]) UnwrapTx(executor riverdriver.ExecutorTx) Tx {
	return r.wrap(r.Driver.UnwrapTx(executor))
}
