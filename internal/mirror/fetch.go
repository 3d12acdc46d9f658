package mirror

import (
	"context"
	"errors"

	gogithub "github.com/google/go-github/v93/github"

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

const perPage = 100

func pageOf(page int) gogithub.ListOptions {
	return gogithub.ListOptions{Page: page, PerPage: perPage}
}

// mayContinue reports whether to ask for the next page. A full last page keeps
// its ETag when another appears after it, so its stored Link header proves nothing.
func mayContinue(items int, response *gogithub.Response) bool {
	return response.NextPage != 0 || items == perPage
}

// everyPage joins the pages of a list.
func everyPage[T any](ctx context.Context, list func(ctx context.Context, page int) (items []T, more bool, err error)) ([]T, error) {
	var all []T
	for page := 1; ; page++ {
		items, more, err := list(ctx, page)
		if all = append(all, items...); err != nil || !more {
			return all, err
		}
	}
}

// allPages is everyPage for a call of go-github's.
func allPages[T any](ctx context.Context, list func(*gogithub.ListOptions) ([]T, *gogithub.Response, error)) ([]T, error) {
	return everyPage(ctx, func(_ context.Context, page int) ([]T, bool, error) {
		options := pageOf(page)
		items, response, err := list(&options)
		return items, err == nil && mayContinue(len(items), response), err
	})
}
