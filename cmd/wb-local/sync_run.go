package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/store"
)

// runMirror works the mirror's queues (nil means all) while use runs, for at
// most timeout unless that is zero.
func runMirror(ctx context.Context, s *store.Store, queues map[engine.Queue]int, timeout time.Duration, use func(context.Context, *mirror.Mirror, *github.Client) error) error {
	if timeout < 0 {
		return usagef("--timeout cannot be negative")
	}
	client, err := openGitHub(ctx, s)
	if err != nil {
		return err
	}
	defer client.Close()
	e, err := engine.New(s.Driver, engine.Config{Queues: queues})
	if err != nil {
		return err
	}
	m := mirror.New(s, client, e, mirror.Config{})
	if err := e.Start(ctx); err != nil {
		return err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if err = use(ctx, m, client); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fail(codeTimeout, fmt.Errorf("gave up after %s; what was read is kept, and the same command goes on from there", timeout))
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	return cmp.Or(err, e.Stop(stopping))
}

// diagnosed asks GitHub directly before work, and again if work fails. The mirror
// would retry a wrong token before it said so, and its errors are only text,
// since they may come from another process.
func diagnosed(ctx context.Context, client *github.Client, name github.Name, numbers []int, work func() error) error {
	if err := probe(ctx, client, name, numbers); err != nil {
		return err
	}
	if err := work(); err != nil {
		return cmp.Or(probe(ctx, client, name, numbers), err)
	}
	return nil
}

// probe costs no quota of its own: the mirror makes the same conditional requests.
func probe(ctx context.Context, client *github.Client, name github.Name, numbers []int) error {
	owner, repo, _ := strings.Cut(string(mirror.Repo(name.String())), "/")
	if _, _, err := client.API.Repositories.Get(ctx, owner, repo); err != nil {
		return fmt.Errorf("%s: %w", name, githubFailure(err))
	}
	for _, number := range numbers {
		if _, _, err := client.API.PullRequests.Get(ctx, owner, repo, number); err != nil {
			return fmt.Errorf("%s#%d: %w", name, number, githubFailure(err))
		}
	}
	return nil
}
