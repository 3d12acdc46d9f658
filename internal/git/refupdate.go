package git

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
)

// A refUpdate is an open update-ref transaction. Git aborts it if this process dies.
type refUpdate struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	replies *bufio.Scanner
	stderr  bytes.Buffer
	cancel  context.CancelFunc
}

// prepareUpdate locks the branch at swap.Old. Only this step obeys ctx.
func prepareUpdate(ctx context.Context, git command, swap Swap, reflogMessage string) (*refUpdate, error) {
	// A person's commit holds the lock for a moment; outwait it.
	git.options = slices.Concat(git.options, []string{"-c", "core.filesRefLockTimeout=1000", "-c", "core.fsync=reference"})
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	u := &refUpdate{cancel: cancel, cmd: git.prepare(lifetime, "update-ref", "--create-reflog", "-m", reflogMessage, "--stdin")}
	if err := u.start(); err != nil {
		cancel()
		return nil, err
	}
	err := u.send(fmt.Sprintf("start\nupdate %s %s %s\n", swap.Branch, swap.New, swap.Old), "prepare")
	if ctx.Err() != nil {
		u.close()
		return nil, context.Cause(ctx)
	}
	return u, err
}

func (u *refUpdate) start() (err error) {
	u.cmd.Stderr = &u.stderr
	if u.stdin, err = u.cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := u.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	u.replies = bufio.NewScanner(stdout)
	return u.cmd.Start()
}

func (u *refUpdate) commit() error { return u.send("", "commit") }

// send writes script and then verb, and waits for git to confirm the verb.
func (u *refUpdate) send(script, verb string) error {
	if _, err := io.WriteString(u.stdin, script+verb+"\n"); err == nil {
		for u.replies.Scan() {
			if u.replies.Text() == verb+": ok" {
				return nil
			}
		}
	}
	u.close()
	return &RefusedError{&exitError{subcommand: "update-ref", code: u.cmd.ProcessState.ExitCode(), stderr: u.stderr.String()}}
}

// close aborts the transaction unless it was committed. It can be called twice.
func (u *refUpdate) close() {
	_ = u.stdin.Close()
	_ = u.cmd.Wait()
	u.cancel()
}
