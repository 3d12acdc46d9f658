package mirror

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/wb-local/wb-local/engine"
)

// anyGeneration makes a ticket that is outstanding while its key has work.
const anyGeneration engine.Generation = math.MaxInt64

// await signals on the interactive queue and waits. Unlike the engine's Wait, it
// gives up on a key that keeps failing, and tells limited when one is put off.
func (m *Mirror) await(ctx context.Context, limited func(until time.Time) error, signals ...engine.Signal) error {
	keys := make([]engine.KeyID, len(signals))
	for i := range signals {
		signals[i].Queue, keys[i] = engine.QueueInteractive, signals[i].ID()
	}
	if _, err := m.engine.Retry(ctx, keys...); err != nil {
		return err
	}
	tickets, err := m.engine.Signal(ctx, signals...)
	if err != nil {
		return err
	}
	for {
		soon, cancel := context.WithTimeout(ctx, pollEvery)
		err := m.engine.Wait(soon, tickets...)
		cancel()
		if err == nil {
			return nil
		}
		pending, err := m.outstanding(ctx, tickets)
		if err != nil || len(pending) == 0 {
			return err
		}
		until, err := holdUp(pending)
		if err == nil {
			err = limited(until)
		}
		if err != nil {
			return err
		}
	}
}

// outstanding describes the keys of the tickets that have not completed.
func (m *Mirror) outstanding(ctx context.Context, tickets []engine.Ticket) ([]engine.Status, error) {
	var pending []engine.Status
	for _, ticket := range tickets {
		status, found, err := m.engine.Get(ctx, ticket.KeyID)
		if err != nil {
			return nil, err
		}
		if found && status.State != engine.Idle && status.Completed < ticket.Generation {
			pending = append(pending, status)
		}
	}
	return pending, nil
}

// holdUp gives the error of a key that keeps failing, or the end of a rate limit.
func holdUp(pending []engine.Status) (limitedUntil time.Time, err error) {
	for _, status := range pending {
		putOff := status.State == engine.Waiting && status.ScheduledAt.After(time.Now())
		// A key with so few failures is not backing off for long.
		limited := putOff && (status.Failures == 0 || time.Until(status.ScheduledAt) > 5*time.Second)
		switch {
		case status.State == engine.Parked, putOff && status.Failures >= patience:
			return time.Time{}, errors.New(status.Error)
		case limited && status.ScheduledAt.After(limitedUntil):
			limitedUntil = status.ScheduledAt
		}
	}
	return limitedUntil, nil
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollEvery):
		return nil
	}
}
