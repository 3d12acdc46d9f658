// Package git runs the git operations that landing needs, so that neither a
// person's configuration nor an odd name changes their meaning.
//
// Names are resolved once and object ids are passed from then on. Nothing here
// stashes, resets or prunes in a person's worktree, and the only branch that
// moves is the one given to [Publisher.Swap].
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wb-local/wb-local/internal/display"
)

// A command describes how git is started. Its methods return changed copies.
type command struct {
	dir     string
	options []string // before the subcommand
	env     []string
	limit   int // if not zero, git is stopped once it has printed this much
	stdin   string
	hooks   bool     // off for bookkeeping, which a hook could veto
	lock    *os.File // inherited, so it stays held if git outlives this process
}

func (c command) withEnv(env ...string) command {
	c.env = slices.Concat(c.env, env)
	return c
}

func (c command) withStdin(text string) command {
	c.stdin = text
	return c
}

func (c command) prepare(ctx context.Context, args ...string) *exec.Cmd {
	options := []string{"--no-replace-objects", "-c", "core.fsmonitor=false"}
	if !c.hooks {
		options = append(options, "-c", "core.hooksPath="+os.DevNull)
	}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(options, c.options, args)...)
	cmd.Dir = c.dir
	cmd.Env = slices.Concat(c.env, []string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS="})
	if c.lock != nil {
		cmd.ExtraFiles = []*os.File{c.lock}
	}
	// In its own session git cannot prompt, and Ctrl-C cannot stop it halfway through a checkout.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// Git removes its lock files on SIGTERM, and leaves them on SIGKILL.
	// The whole group, or ssh, a hook or a signer would run on.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// run returns git's standard output, also when git fails.
func (c command) run(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := c.prepare(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	if c.limit > 0 {
		cmd.Stdout = limited{&stdout, c.limit}
	}
	err := cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil, c.limit > 0 && stdout.Len() >= c.limit:
		err = nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.As(err, &exit):
		err = &exitError{subcommand: args[0], code: exit.ExitCode(), stderr: stderr.String()}
	default:
		err = fmt.Errorf("run git %s: %w", args[0], err)
	}
	return stdout.String(), err
}

// limited refuses writes once its buffer is full, which closes git's pipe.
type limited struct {
	buffer *bytes.Buffer
	limit  int
}

func (l limited) Write(p []byte) (int, error) {
	if l.buffer.Len() >= l.limit {
		return 0, io.ErrShortWrite
	}
	return l.buffer.Write(p)
}

// line runs a command that prints one line.
func (c command) line(ctx context.Context, args ...string) (string, error) {
	out, err := c.run(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// list runs a command that ends each item with a NUL.
func (c command) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := c.run(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

type exitError struct {
	subcommand string
	code       int
	stderr     string
}

func (e *exitError) Error() string {
	if message := oneLine(display.Redact(e.stderr)); message != "" {
		return fmt.Sprintf("git %s: %s", e.subcommand, message)
	}
	return fmt.Sprintf("git %s exited with code %d", e.subcommand, e.code)
}

func exitedWith(err error, code int) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.code == code
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
