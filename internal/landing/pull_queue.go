package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing/pulls"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// defaultPoll is the time between two looks at a pull request's checks.
const defaultPoll = 5 * time.Second

// A pullLander lands pull requests one at a time. GitHub merges and checks them.
type pullLander struct {
	*Queue
	config Config
}

func (l *Ledger) openPulls(destination Destination, config Config) (*Queue, error) {
	if l.key == nil {
		return nil, errors.New("a ledger outside a clone needs AtHome to queue anything")
	}
	q, err := newQueue(l.key, l.store, destination, config)
	if err == nil {
		q.lander = pullLander{q, config}
	}
	return q, err
}

func (c Config) poll() time.Duration { return cmp.Or(c.Poll, defaultPoll) }

// moment is the pause for what GitHub does by itself, and soon.
func (c Config) moment() time.Duration { return c.poll() / 5 }

func (c Config) openRepo(ctx context.Context, name github.Name, report func(Event)) (*pulls.Repo, error) {
	client, err := c.GitHub(ctx)
	if err != nil {
		return nil, err
	}
	return pulls.Open(ctx, client, name, c.moment(), func(ctx context.Context, d time.Duration, reason string) error {
		if report != nil {
			report(Waiting{For: reason})
		}
		return sleep(ctx, d)
	})
}

// laneNames has each lane once, however it was spelt, and in an order that all processes share.
func (q pullLander) laneNames(ctx context.Context) ([]string, error) {
	names, err := store.Column[string](ctx, q.store, `SELECT repository FROM wb.lane_names WHERE github = $1`, string(q.destination.GitHub))
	names = append(names, q.destination.Repository)
	lane := func(name string) landinglane.ID { return landinglane.LaneID(name, string(q.destination.Target)) }
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(lane(a), lane(b)) })
	return slices.CompactFunc(names, func(a, b string) bool { return lane(a) == lane(b) }), err
}

func (l *Ledger) saveLaneNames(ctx context.Context, id pulls.RepoID, names []string) error {
	return l.store.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
		for _, name := range slices.Sorted(slices.Values(names)) {
			if _, err := tx.Exec(ctx, `INSERT INTO wb.lane_names (github, repository) VALUES ($1, $2) ON CONFLICT DO NOTHING`, string(id), name); err != nil {
				return fmt.Errorf("record the repository's name: %w", err)
			}
		}
		return nil
	})
}

// GitHub keeps the commits and knows the stacks, and there is no worktree to run after_land in.

func (pullLander) keep(context.Context, map[string]git.ObjectID) error         { return nil }
func (pullLander) release(context.Context, []string) error                     { return nil }
func (pullLander) keepsAny(context.Context) (bool, error)                      { return false, nil }
func (pullLander) stacksOn(context.Context, []Entry) (stacks, error)           { return nil, nil }
func (pullLander) stacksOnReplaced(context.Context, []Request) (stacks, error) { return nil, nil }
func (pullLander) pruneWorktrees() error                                       { return nil }
func (pullLander) afterLand(context.Context) error                             { return nil }
