package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

func (w *workshop) overheadWorkload() workload {
	return workload{
		name: "land-overhead", store: "sqlite", unit: milliseconds,
		ours: w.overhead(1, func(ctx context.Context, c *clone, worktree, _ string) *exec.Cmd {
			return c.command(ctx, worktree, c.binary, "land")
		}),
		yardstick: w.overhead(0, func(ctx context.Context, c *clone, _, branch string) *exec.Cmd {
			return c.command(ctx, c.checkout(), "git", "merge", "--no-ff", "--no-edit", branch)
		}),
	}
}

// overhead lands branches of three changed files one after another, each from a
// worktree that has it checked out, and takes the median. A clone's first landing
// also makes the store and the check worktree, and is reported apart.
func (w *workshop) overhead(checksEach int, land func(ctx context.Context, c *clone, worktree, branch string) *exec.Cmd) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		path := func(n int) string { return fmt.Sprintf("dir%d/file%d.txt", n%100, n) }
		base := files{}
		for n := range size(w.options, 5000, 20) {
			base[path(n)] = fmt.Sprintln("file", n)
		}
		changes := make([]files, size(w.options, 16, 2))
		for i := range changes {
			changes[i] = files{path(3 * i): "edited\n", path(3*i + 1): "edited\n", path(3*i + 2): "edited\n"}
		}
		c, err := w.newClone(ctx, withCheck(base, "true"), changes)
		if err != nil {
			return sample{}, err
		}
		defer c.remove()
		worktree, err := c.addWorktree(ctx, c.branches[0])
		if err != nil {
			return sample{}, err
		}
		var times []time.Duration
		for i, branch := range c.branches {
			if _, err := c.git(ctx, "-C", worktree, "switch", "-q", branch); err != nil {
				return sample{}, err
			}
			took, err := timed(land(ctx, c, worktree, branch))
			if i == 0 && err == nil {
				// Git rereads every file that is no older than its index, to the second.
				err = sleepFor(ctx, size(w.options, time.Second, 0))
			}
			if err != nil {
				return sample{}, err
			}
			times = append(times, took)
		}
		checks, err := c.checksStarted()
		if checks != float64(checksEach*len(times)) {
			err = errors.Join(err, fmt.Errorf("%d landings ran %.0f checks", len(times), checks))
		}
		beside := map[string]float64{checksFigure: checks / float64(len(times)), "first landing ms": ms(times[0])}
		return sample{ms(percentile(times[1:], 50)), beside}, errors.Join(err, c.requireLanded(ctx, c.branches))
	}
}
