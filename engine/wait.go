package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ticketsPerRead bounds what a waiter reads each time that a run ends.
const ticketsPerRead = 200

// ParkedError is Wait's answer for a key whose last attempt failed.
type ParkedError struct{ Status Status }

func (e *ParkedError) Error() string {
	return fmt.Sprintf("%s %q is parked until it is signalled or retried: %s", e.Status.Kind, e.Status.Key, e.Status.Error)
}

// Wait returns once every ticket's generation has completed, in whichever
// process, or with a [*ParkedError] once one of their keys is parked.
func (e *Engine[Tx]) Wait(ctx context.Context, tickets ...Ticket) error {
	open := slices.Clone(tickets)
	return e.poll(ctx, func() (bool, error) {
		// Batches take turns, so that a slow key does not hide a parked one.
		for len(open) > 0 {
			n := min(len(open), ticketsPerRead)
			left, err := e.stillOpen(ctx, open[:n])
			if open = append(open[n:], left...); err != nil || len(left) > 0 {
				return false, err
			}
		}
		return true, nil
	})
}

func (e *Engine[Tx]) stillOpen(ctx context.Context, tickets []Ticket) ([]Ticket, error) {
	ids := make([]KeyID, len(tickets))
	for i, ticket := range tickets {
		ids[i] = ticket.KeyID
	}
	records, err := e.read(ctx, ids)
	if err != nil {
		return nil, err
	}
	floor := sync.OnceValues(func() (Generation, error) { return e.driver.Floor(ctx) })
	open := tickets[:0]
	for _, ticket := range tickets {
		var completed Generation
		switch r := records[ticket.KeyID]; {
		case r == nil || r.unused(): // pruned, or its signal has yet to commit
			if completed, err = floor(); err != nil {
				return nil, err
			}
		case r.state == Parked && r.completed < ticket.Generation && ticket.Generation <= r.generation:
			return nil, &ParkedError{r.status()}
		default:
			completed = r.completed
		}
		if completed < ticket.Generation {
			open = append(open, ticket)
		}
	}
	return open, nil
}

// WaitIdle returns once no key of kind is waiting or running. Delayed and
// retrying keys count, and parked ones do not. It waits out a database that
// is away for less than a lease, as the workers do.
func (e *Engine[Tx]) WaitIdle(ctx context.Context, kind Kind) error {
	heardAt := time.Now()
	return e.poll(ctx, func() (bool, error) {
		busy, err := e.driver.Busy(ctx, kind)
		if err == nil {
			heardAt = time.Now()
		} else if time.Since(heardAt) < e.config.Lease {
			return false, nil
		}
		return !busy, err
	})
}

// poll tests done whenever a run ends in this process, and at growing intervals
// for the sake of the others.
func (e *Engine[Tx]) poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		settled := e.settled.next()
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-settled:
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A broadcast wakes everyone who waits for it. Its zero value is ready.
type broadcast struct {
	mu sync.Mutex
	ch chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ch == nil {
		b.ch = make(chan struct{})
	}
	return b.ch
}

func (b *broadcast) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ch != nil {
		close(b.ch)
		b.ch = nil
	}
}
