package landing

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/store"
)

// A branchLander lands a clone's branches: it merges, checks and publishes them itself.
type branchLander struct {
	*Queue
	*workspace
}

// A workspace is a queue's share of a clone.
type workspace struct {
	repo        *git.Repo
	target      target
	pins        git.Pins
	worktreeDir string
}

// Open returns the clone's queue of branches for a destination.
func Open(repo *git.Repo, s *store.Store, destination Destination, config Config) (*Queue, error) {
	clone, err := loadKey(repo.CommonDir)
	if err != nil {
		return nil, fmt.Errorf("read this clone's key: %w", err)
	}
	q, err := newQueue(clone, s, destination, config)
	if err != nil {
		return nil, err
	}
	l := branchLander{q, &workspace{repo: repo, pins: repo.Pins(q.id), worktreeDir: filepath.Join(config.Home, "worktrees", q.clone)}}
	l.target, q.lander = l.newTarget(), l
	return q, nil
}

func (q branchLander) laneNames(context.Context) ([]string, error) {
	return []string{q.destination.Repository}, nil
}

func (w *workspace) keep(ctx context.Context, commits map[string]git.ObjectID) error {
	return w.pins.Set(ctx, commits)
}

func (w *workspace) release(ctx context.Context, names []string) error {
	return w.pins.Remove(ctx, names)
}

func (w *workspace) keepsAny(ctx context.Context) (bool, error) {
	names, err := w.pins.List(ctx)
	return len(names) > 0, err
}
