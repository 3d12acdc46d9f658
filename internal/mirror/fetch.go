package mirror

import (
	"context"
	"errors"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/github"
)

// The flags of a pull request's key, and of its checks'.
const (
	askedAgain engine.Flags = 1 << 8 // the last read found no mergeability; this one will not ask a third time
	uncached   engine.Flags = 1 << 9 // a sample found drift, so the ETag is in doubt
)

// metered gives a handler its queue's share of the quota, and turns a rate limit
// into a wait that uses no attempt.
func metered[A any](handle func(context.Context, *run, A) error) func(context.Context, *run, A) error {
	return func(ctx context.Context, r *run, args A) error {
		switch r.Queue {
		case engine.QueueInteractive:
		case engine.QueueEvent:
			ctx = github.WithPriority(ctx, github.Event)
		default:
			ctx = github.WithPriority(ctx, github.Background)
		}
		if r.Flags&uncached != 0 {
			ctx = github.WithoutCache(ctx)
		}
		err := handle(ctx, r, args)
		if until, limited := github.LimitedUntil(err); limited {
			return engine.RunAgainAt(until)
		}
		if errors.Is(err, errNoRepository) {
			return nil
		}
		return github.Explain(err)
	}
}
