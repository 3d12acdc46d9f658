package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// commandWorkloads go through the built binary. Those that need etcd come last.
func commandWorkloads(o options) []workload {
	w := &workshop{options: o}
	green := w.sleepingScenario()
	arrivals := green
	arrivals.window = size(o, time.Second, 100*time.Millisecond)
	build := w.buildingScenario()
	row := func(name string, goal float64, ours, yardstick func(context.Context) (sample, error)) workload {
		return workload{name: name, store: "sqlite", unit: seconds, goal: goal, ours: ours, yardstick: yardstick}
	}
	return append([]workload{
		row("land-green", 12, green.once(allAtOnce()), green.once(underFlock)),
		row("land-one-bad", 2.4, green.meanOfPositions(allAtOnce()), green.bestOfPositions(underFlock)),
		row("land-parallel", 4.5, green.meanOfPositions(allAtOnce("--parallel", "4")), green.bestOfPositions(underFlock)),
		row("land-arrivals", 6, arrivals.once(eachForItself), arrivals.once(underFlock)),
		row("land-build", 0, build.once(allAtOnce()), build.once(underFlock)),
		w.overheadWorkload(),
	}, slices.Concat(w.mirrorWorkloads(), w.laneWorkloads())...)
}

// A scenario is a set of branches that want to land. Each run starts cold, with
// no store and no check worktree.
type scenario struct {
	*workshop
	base   files
	check  string
	count  int
	bad    int           // the position of the branch that fails the check, or noneBad
	window time.Duration // over which the processes arrive, if there are several
}

const noneBad = -1

func (w *workshop) checkTime() time.Duration {
	return size(w.options, 2*time.Second, 20*time.Millisecond)
}

func (w *workshop) sleepingScenario() scenario {
	check := fmt.Sprintf("sleep %g; ! grep -qs broken change*.go", w.checkTime().Seconds())
	return scenario{workshop: w, base: files{}, check: check, count: size(w.options, 16, 3), bad: noneBad}
}

// buildingScenario compiles a large package, to which each branch adds a file.
// The branch in the middle does not compile.
func (w *workshop) buildingScenario() scenario {
	var source strings.Builder
	source.WriteString("package app\n")
	for i := range size(w.options, 2000, 10) {
		fmt.Fprintf(&source, "func Tally%d(words []string) map[string]int { m := map[string]int{}; for i, w := range words { m[w+\"%[1]d\"] += i }; return m }\n", i)
	}
	s := w.sleepingScenario()
	s.base = files{"go.mod": "module app\n\ngo 1.21\n", "app.go": source.String()}
	s.check, s.bad = "go build ./...", s.count/2
	return s
}

// A lander returns the processes that land a clone's branches.
type lander func(context.Context, scenario, *clone) ([]*exec.Cmd, error)

func allAtOnce(flags ...string) lander {
	return func(ctx context.Context, _ scenario, c *clone) ([]*exec.Cmd, error) {
		return []*exec.Cmd{c.command(ctx, c.checkout(), c.binary, slices.Concat([]string{"land"}, flags, c.branches)...)}, nil
	}
}

func eachForItself(ctx context.Context, _ scenario, c *clone) (processes []*exec.Cmd, err error) {
	for _, branch := range c.branches {
		dir, err := c.addWorktree(ctx, branch)
		if err != nil {
			return nil, err
		}
		processes = append(processes, c.command(ctx, dir, c.binary, "land"))
	}
	return processes, nil
}

const checkFailed = 4 // the exit code of wb-local land

// underFlock merges and checks right in the checkout of main, which is the least that one can do.
func underFlock(ctx context.Context, s scenario, c *clone) (processes []*exec.Cmd, err error) {
	script := fmt.Sprintf(`git merge -q --no-ff --no-edit "$1"; sh -c "$2" || { git reset -q --hard HEAD^; exit %d; }`, checkFailed)
	for _, branch := range c.branches {
		processes = append(processes, c.command(ctx, c.checkout(), "flock", filepath.Join(c.dir, "lock"), "sh", "-ec", script, "sh", branch, counted(s.check)))
	}
	return processes, nil
}

const checksFigure = "checks"

// counted makes a check leave a line for each start, so those that are stopped count too.
func counted(check string) string { return `echo >>"$HOME/checks"; ` + check }

func (c *clone) checksStarted() (float64, error) {
	lines, err := os.ReadFile(filepath.Join(c.dir, "checks"))
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	return float64(len(lines)), err
}

func withCheck(base files, check string) files {
	all := files{".wb-local.toml": fmt.Sprintf("check = '%s'\n", counted(check))}
	maps.Copy(all, base)
	return all
}

// once measures from the first process's start to the last one's end.
func (s scenario) once(land lander) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		changes := make([]files, s.count)
		for i := range changes {
			value := "true"
			if i == s.bad {
				value = "broken"
			}
			changes[i] = files{fmt.Sprintf("change%d.go", i): fmt.Sprintf("package app\n\nconst Change%d = %s\n", i, value)}
		}
		c, err := s.newClone(ctx, withCheck(s.base, s.check), changes)
		if err != nil {
			return sample{}, err
		}
		defer c.remove()
		processes, err := land(ctx, s, c)
		if err != nil {
			return sample{}, err
		}

		var running errgroup.Group
		start := time.Now()
		for i, process := range processes {
			running.Go(func() error {
				if err := sleepFor(ctx, s.window*time.Duration(i)/time.Duration(s.count)); err != nil {
					return err
				}
				if _, err := output(process); s.bad == noneBad || process.ProcessState.ExitCode() != checkFailed {
					return err
				}
				return nil
			})
		}
		if err := running.Wait(); err != nil {
			return sample{}, err
		}
		took := time.Since(start)

		good := slices.Clone(c.branches)
		if s.bad != noneBad {
			good = slices.Delete(good, s.bad, s.bad+1)
		}
		checks, err := c.checksStarted()
		if checks == 0 {
			err = errors.Join(err, errors.New("no check ran"))
		}
		return sample{took.Seconds(), map[string]float64{checksFigure: checks}}, errors.Join(err, c.requireLanded(ctx, good))
	}
}

// positions runs the scenario with the bad branch in each position. The runs
// mostly sleep, so several share the time, started apart so that they seldom want
// the processor together. Sharing can only slow a run: we are charged the mean of
// ours, and the yardstick, whose work is the same in every position, only its best.
func (s scenario) positions(ctx context.Context, land lander, atOnce int) ([]sample, error) {
	samples := make([]sample, s.count)
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(atOnce)
	for position := range samples {
		variant := s
		variant.bad = position
		running.Go(func() (err error) {
			samples[position], err = variant.once(land)(ctx)
			return err
		})
		if sleepFor(ctx, s.checkTime()/time.Duration(atOnce)) != nil {
			return nil, cmp.Or(running.Wait(), context.Cause(ctx))
		}
	}
	return samples, running.Wait()
}

func (s scenario) meanOfPositions(land lander) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		samples, err := s.positions(ctx, land, 4)
		var took, checks float64
		for _, one := range samples {
			took, checks = took+one.value, checks+one.beside[checksFigure]
		}
		return sample{took / float64(s.count), map[string]float64{checksFigure: checks / float64(s.count)}}, err
	}
}

func (s scenario) bestOfPositions(land lander) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		samples, err := s.positions(ctx, land, s.count)
		if err != nil {
			return sample{}, err
		}
		return slices.MinFunc(samples, func(a, b sample) int { return cmp.Compare(a.value, b.value) }), nil
	}
}
