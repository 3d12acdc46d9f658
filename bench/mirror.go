package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/github/fakegithub"
)

const (
	listGoal       = 50 * time.Millisecond
	requestsFigure = "requests"
)

// A mirrorBench is a fake GitHub on loopback, whose one repository has many open
// pull requests. Each has its own head commit, with a check.
type mirrorBench struct {
	*workshop
	pulls int
	hub   *fakegithub.Server
}

// mirrorWorkloads have no rival. The yardstick of sync-first is a floor: paging
// through the list, and storing nothing. That of pr-list is its goal.
func (w *workshop) mirrorWorkloads() []workload {
	b := &mirrorBench{workshop: w, pulls: size(w.options, 5000, 12)}
	goal := func(context.Context) (sample, error) { return sample{value: ms(listGoal)}, nil }
	return []workload{
		{name: "sync-first", store: "sqlite", unit: seconds, ours: b.firstSync, yardstick: b.onlyPaging, cleanUp: b.stop},
		{name: "pr-list", store: "sqlite", unit: milliseconds, goal: 1, ours: b.list("\n#"), yardstick: goal, cleanUp: b.stop},
		{name: "pr-list-json", store: "sqlite", unit: milliseconds, goal: 1, ours: b.list(`"head_sha"`, "--json"), yardstick: goal, cleanUp: b.stop},
	}
}

func (b *mirrorBench) start() error {
	if b.hub != nil {
		return nil
	}
	dir, err := os.MkdirTemp(b.scratch, "github-")
	if err != nil {
		return err
	}
	b.hub = fakegithub.Start(dir)
	repo := b.hub.NewRepo("acme/widgets")
	for i := range b.pulls {
		branch := fmt.Sprint("change-", i)
		repo.Pass(repo.Push(branch, fakegithub.Files{"file": branch}), "test")
		repo.Open(fakegithub.Proposal{Head: branch, Title: fmt.Sprint("Handle the empty case in the parser of format ", i)})
	}
	return nil
}

func (b *mirrorBench) stop() {
	if b.hub != nil {
		b.hub.Close()
		b.hub = nil
	}
}

// metered times a job that starts with a full hour's quota.
func (b *mirrorBench) metered(job func() error) (sample, error) {
	b.hub.SetQuota(fakegithub.Quota{Limit: 5000, Remaining: 5000, Reset: time.Now().Add(time.Hour)})
	before, start := len(b.hub.Requests()), time.Now()
	err := job()
	return sample{time.Since(start).Seconds(), map[string]float64{requestsFigure: float64(len(b.hub.Requests()) - before)}}, err
}

// synced returns a checkout of the repository with a new store, and what its first sync took.
func (b *mirrorBench) synced(ctx context.Context) (*clone, sample, error) {
	c, err := b.newClone(ctx, files{"file": "base"}, nil)
	if err == nil {
		_, err = c.git(ctx, "remote", "add", "origin", "https://git.example/acme/widgets.git")
	}
	if err == nil {
		err = b.start()
	}
	if err != nil {
		return nil, sample{}, err
	}
	s, err := b.metered(func() error {
		_, err := output(b.command(ctx, c, "sync"))
		return err
	})
	return c, s, err
}

func (b *mirrorBench) command(ctx context.Context, c *clone, args ...string) *exec.Cmd {
	cmd := c.command(ctx, c.checkout(), c.binary, args...)
	cmd.Env = append(cmd.Env, b.hub.Env()...)
	return cmd
}

func (b *mirrorBench) firstSync(ctx context.Context) (sample, error) {
	c, s, err := b.synced(ctx)
	if err != nil {
		return s, err
	}
	defer c.remove()
	_, err = b.timeList(ctx, c, "\n#")
	return s, err
}

func (b *mirrorBench) onlyPaging(ctx context.Context) (sample, error) {
	if err := b.start(); err != nil {
		return sample{}, err
	}
	client, err := github.Open(ctx, github.Config{URL: b.hub.URL, Token: fakegithub.Token})
	if err != nil {
		return sample{}, err
	}
	return b.metered(func() error {
		listed := 0
		options := &gogithub.PullRequestListOptions{ListOptions: gogithub.ListOptions{PerPage: 100}}
		for _, err := range client.API.PullRequests.ListIter(ctx, "acme", "widgets", options) {
			if listed++; err != nil {
				return err
			}
		}
		return b.requireAll(listed)
	})
}

// list takes the median of several runs of the whole command, whose output holds mark once for each pull request.
func (b *mirrorBench) list(mark string, flags ...string) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		c, _, err := b.synced(ctx)
		if err != nil {
			return sample{}, err
		}
		defer c.remove()
		times := make([]time.Duration, size(b.options, 15, 1))
		for i := range times {
			if times[i], err = b.timeList(ctx, c, mark, flags...); err != nil {
				return sample{}, err
			}
		}
		return sample{value: ms(percentile(times, 50))}, nil
	}
}

// timeList sends the output to a file, so that reading it is not timed.
func (b *mirrorBench) timeList(ctx context.Context, c *clone, mark string, flags ...string) (time.Duration, error) {
	file, err := os.Create(filepath.Join(c.dir, "listed"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	cmd := b.command(ctx, c, append([]string{"pr", "list"}, flags...)...)
	cmd.Stdout, cmd.Stderr = file, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, err
	}
	took := time.Since(start)
	listed, err := os.ReadFile(file.Name())
	if err != nil {
		return 0, err
	}
	return took, b.requireAll(bytes.Count(listed, []byte(mark)))
}

func (b *mirrorBench) requireAll(listed int) error {
	if listed != b.pulls {
		return fmt.Errorf("%d of %d pull requests were listed", listed, b.pulls)
	}
	return nil
}
