package engine

import (
	"context"
	"errors"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// ErrRefreshGenerationContention is TryLock's answer when another transaction
// holds one of the keys. Roll the transaction back before trying again.
var ErrRefreshGenerationContention = errors.New("another transaction holds one of the keys; roll back and try again")

// tryPatience only outlasts the database's own brief locks, such as the one for
// growing a table.
const tryPatience = 10 * time.Millisecond

// Lock holds keys until tx ends: until then no other transaction signals,
// claims or completes them. Batches may overlap in any order without deadlock,
// provided that each transaction locks one batch.
func (e *Engine[Tx]) Lock(ctx context.Context, tx Tx, keys ...KeyID) error {
	return e.lock(ctx, tx, keys, driver.NoLimit)
}

// TryLock is Lock without the wait: it gives [ErrRefreshGenerationContention].
func (e *Engine[Tx]) TryLock(ctx context.Context, tx Tx, keys ...KeyID) error {
	err := e.lock(ctx, tx, keys, tryPatience)
	if errors.Is(err, driver.ErrLocked) {
		return ErrRefreshGenerationContention
	}
	return err
}

func (e *Engine[Tx]) lock(ctx context.Context, tx Tx, keys []KeyID, patience time.Duration) error {
	if err := validateBatch(keys, validateID); err != nil || len(keys) == 0 {
		return err
	}
	return e.in(tx).lock(ctx, keys, patience)
}
