package landing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing/pulls"
	"github.com/wb-local/wb-local/internal/settings"
)

// maxRounds bounds how often one pull request starts over because its head or its target moved.
const maxRounds = 20

// A pullTurn lands the queue's pull requests, in order.
type pullTurn struct {
	*turn
	repo         *pulls.Repo
	poll, moment time.Duration
}

// An endingError is a verdict, reached before any merge was asked for.
type endingError struct {
	state  State
	reason string
}

func (e *endingError) Error() string { return e.reason }

func endf(state State, format string, args ...any) error {
	return &endingError{state, fmt.Sprintf(format, args...)}
}

// errStartOver means that what was read no longer holds.
var errStartOver = errors.New("the pull request or its target has moved")

func (q pullLander) drive(ctx context.Context, base *turn) error {
	remote, _ := github.ParseRemote(q.destination.Repository)
	repo, err := q.config.openRepo(ctx, remote.Name, q.report)
	if err != nil {
		return err
	}
	// The queue's id vouches for the repository's, but not for its name.
	if repo.ID != q.destination.GitHub {
		return fmt.Errorf("%s is not the repository that these were queued for, %s; cancel them, or set WB_LOCAL_GITHUB_API as it was", repo.Address, q.destination.GitHub)
	}
	t := &pullTurn{turn: base, repo: repo, poll: q.config.poll(), moment: q.config.moment()}
	defer t.handOver(ctx)
	if err := t.inherit(ctx); err != nil {
		return err
	}
	for {
		waiting, err := t.waiting(ctx)
		if len(waiting) == 0 {
			return err
		}
		if err := t.land(ctx, waiting[0]); err != nil {
			return err
		}
	}
}

// handOver shows an unfinished entry as queued again. The next turn does not depend on it.
func (t *pullTurn) handOver(ctx context.Context) {
	ctx, cancel := lastWords(ctx)
	defer cancel()
	_ = t.markOnly(ctx, nil)
}

// land returns once the entry has ended, or no longer matters to this turn.
func (t *pullTurn) land(ctx context.Context, entry Entry) error {
	if err := t.markOnly(ctx, []EntryID{entry.ID}); err != nil {
		return err
	}
	watched, w := t.watchOvertaking(ctx, []EntryID{entry.ID})
	defer w.close()
	a := &approach{pullTurn: t, entry: entry}
	err := errStartOver
	for round := 0; errors.Is(err, errStartOver) && round < maxRounds; round++ {
		var merge pulls.Merge
		if merge, err = a.ready(watched); err == nil {
			if err = t.publish(ctx, a.entry, merge); is[*DoubtError](err) {
				return err
			}
		}
	}

	ending, ended := errors.AsType[*endingError](err)
	switch {
	case err == nil, ctx.Err() == nil && (errors.Is(err, errOvertaken) || watched.Err() != nil):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case ended:
	case errors.Is(err, errStartOver):
		ending = &endingError{Blocked, fmt.Sprintf("it or %s moved %d times before it could land", t.destination.Target.Short(), maxRounds)}
	case pulls.Unavailable(err), is[*settings.Error](err):
		ending = &endingError{Blocked, err.Error()}
	default:
		return err
	}
	return t.decide(ctx, ending.state, ending.reason, a.entry.Receipt, a.entry)
}
