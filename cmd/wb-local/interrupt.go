package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// signalError is the cause of a context that a signal cancelled.
type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string {
	if e.signal == syscall.SIGINT {
		return "interrupted"
	}
	return "stopped by a signal (" + e.signal.String() + ")"
}

func (e signalError) code() code { return code{"interrupted", 128 + int(e.signal)} }

// interrupted reports whether Ctrl-C ended ctx, rather than SIGTERM, SIGHUP or
// anything else.
func interrupted(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), signalError{syscall.SIGINT})
}

// cancelOnSignal returns a context that the first signal cancels. A later
// signal ends the program at once.
func cancelOnSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		select {
		case received := <-signals:
			cancel(signalError{received.(syscall.Signal)})
			// Wrappers such as timeout(1) deliver one signal twice.
			time.AfterFunc(time.Second, func() { signal.Stop(signals) })
		case <-ctx.Done():
			signal.Stop(signals)
		}
	}()
	return ctx, func() { cancel(nil) }
}
