package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A workshop makes clones, and the binary that lands in them.
type workshop struct {
	options
	build sync.Once
	built error
}

func (w *workshop) binary() string { return filepath.Join(w.scratch, "wb-local") }

// files maps paths to contents.
type files map[string]string

// A clone is a throwaway repository with main checked out, and a store of its own.
type clone struct {
	dir      string // holds the checkout, and all that must stay outside it
	binary   string
	branches []string
}

func (c *clone) checkout() string { return filepath.Join(c.dir, "main") }
func (c *clone) remove()          { _ = os.RemoveAll(c.dir) }

// newClone commits base on main, and each of changes on a branch from there.
func (w *workshop) newClone(ctx context.Context, base files, changes []files) (*clone, error) {
	w.build.Do(func() {
		_, w.built = output(exec.CommandContext(ctx, "go", "build", "-o", w.binary(), "github.com/wb-local/wb-local/cmd/wb-local"))
	})
	if w.built != nil {
		return nil, w.built
	}
	dir, err := os.MkdirTemp(w.scratch, "clone-")
	if err != nil {
		return nil, err
	}
	c := &clone{dir: dir, binary: w.binary()}
	var history strings.Builder
	commit := func(branch, header string, content files) {
		fmt.Fprintf(&history, "commit refs/heads/%s\ncommitter Bench <bench@example.com> now\ndata %d\n%s\n%s", branch, len(branch), branch, header)
		for _, path := range slices.Sorted(maps.Keys(content)) {
			fmt.Fprintf(&history, "M 100644 inline %s\ndata %d\n%s\n", path, len(content[path]), content[path])
		}
	}
	commit("main", "", base)
	for i, change := range changes {
		c.branches = append(c.branches, fmt.Sprintf("change-%02d", i))
		commit(c.branches[i], "from refs/heads/main\n", change)
	}
	create := c.command(ctx, dir, "sh", "-ec", `git init -q -b main main; cd main
		git config user.name Bench; git config user.email bench@example.com
		git fast-import --quiet --date-format=now; git reset -q --hard`)
	create.Stdin = strings.NewReader(history.String())
	_, err = output(create)
	return c, err
}

// addWorktree checks a branch out beside main.
func (c *clone) addWorktree(ctx context.Context, branch string) (dir string, err error) {
	dir = filepath.Join(c.dir, branch)
	_, err = c.git(ctx, "worktree", "add", "-q", dir, branch)
	return dir, err
}

// command leaves out the caller's environment, so that neither their store nor
// their git configuration takes part.
func (c *clone) command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.dir, "WB_LOCAL_HOME=" + filepath.Join(c.dir, "state")}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (c *clone) git(ctx context.Context, args ...string) (string, error) {
	return output(c.command(ctx, c.checkout(), "git", args...))
}

// requireLanded fails unless main has exactly these branches, and its checkout moved with it.
func (c *clone) requireLanded(ctx context.Context, want []string) error {
	merged, err := c.git(ctx, "branch", "--merged", "main", "--format=%(refname:short)", "--list", "change-*")
	if err != nil {
		return err
	}
	if got := strings.Fields(merged); !slices.Equal(got, want) {
		return fmt.Errorf("main has %v, but should have %v", got, want)
	}
	behind, err := c.git(ctx, "status", "--porcelain")
	if behind != "" {
		return fmt.Errorf("the checkout of main differs from it: %s", behind)
	}
	return err
}

// output runs cmd, and puts what it complained of in the error.
func output(cmd *exec.Cmd) (string, error) {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, strings.TrimSpace(complaint.String()))
	}
	return strings.TrimSpace(string(out)), err
}

// timed is how long cmd takes.
func timed(cmd *exec.Cmd) (time.Duration, error) {
	start := time.Now()
	_, err := output(cmd)
	return time.Since(start), err
}

func sleepFor(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
