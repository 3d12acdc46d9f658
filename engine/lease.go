package engine

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errLeaseLost = errors.New("the worker could not renew its lease")

// A term is an unbroken stretch of a lease. Handlers are cancelled when theirs ends.
type term context.Context

// A lease is a worker's right to run keys.
type lease struct {
	mu      sync.Mutex
	term    term
	endTerm context.CancelCauseFunc
	expiry  *time.Timer
	closed  bool
}

func (l *lease) current() term {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term
}

// extend makes the lease last until a time, and reports whether that began a new term.
func (l *lease) extend(until time.Time, unbroken bool) (began bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	if l.term != nil && (!l.expiry.Stop() || !unbroken) {
		l.endTerm(errLeaseLost)
	}
	if began = l.term == nil || l.term.Err() != nil; began {
		l.term, l.endTerm = context.WithCancelCause(context.Background())
	}
	end := l.endTerm
	l.expiry = time.AfterFunc(time.Until(until), func() { end(errLeaseLost) })
	return began
}

func (l *lease) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.term != nil {
		l.expiry.Stop()
		l.endTerm(errStopped)
	}
}

func (w *worker[Tx]) renew(ctx context.Context) error {
	// Counting from before the write, and ending a heartbeat early, cancels
	// handlers before anyone else may run their keys.
	until := time.Now().Add(w.config.Lease - w.config.Heartbeat)
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	var wasLive bool // false after a laptop's sleep, which Go's timers do not count
	err := w.driver.Transact(ctx, func(ctx context.Context, tx Tx) (err error) {
		wasLive, err = w.driver.Writer(tx).RenewWorker(ctx, w.id, w.config.Lease)
		return err
	})
	if err == nil && w.lease.extend(until, wasLive) {
		for queue := range w.config.Queues {
			w.wake(queue)
		}
	}
	return err
}
