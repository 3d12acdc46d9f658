package proc

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"
)

// DefaultGrace is how long a command has between SIGTERM and SIGKILL.
const DefaultGrace = 5 * time.Second

// outputDelay is how long a child that escaped us can keep a command's output open.
const outputDelay = 2 * time.Second

// Options adjust Run.
type Options struct {
	Grace    time.Duration // zero means DefaultGrace
	Terminal bool          // let the command use our terminal, if we have one
}

// Run runs cmd, made with exec.Command, and returns once it and all its children
// are gone. They get SIGTERM, and SIGKILL after the grace, when ctx ends or the
// command itself exits. They get SIGKILL at once if this process dies.
//
// If ctx ended first, the error is its cause; otherwise it is that of cmd.Run.
//
// A child is known by its process group or, if it leaves that, by the variable
// WB_LOCAL_SUPERVISED in its environment. One that drops both is out of reach.
func Run(ctx context.Context, cmd *exec.Cmd, opts Options) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var tty *terminal
	if opts.Terminal {
		tty = openTerminal()
	}
	f, err := startFamily(tty)
	if err != nil {
		tty.close()
		return err
	}
	defer f.close()

	cmd.Env = append(cmd.Environ(), f.variable())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: f.group()}
	cmd.WaitDelay = cmp.Or(cmd.WaitDelay, outputDelay)
	tty.lend(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	f.command = cmd.Process.Pid

	// cmd.Wait would also wait for the output, which a straggler may hold open.
	exited := make(chan struct{})
	go func() {
		native.awaitExit(cmd.Process.Pid)
		close(exited)
	}()
	var interrupted error
	select {
	case <-exited:
	case <-ctx.Done():
		interrupted = context.Cause(ctx)
	}
	f.stop(cmp.Or(opts.Grace, DefaultGrace))
	<-exited
	if err = cmd.Wait(); errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return cmp.Or(interrupted, err)
}

// ExitCode gives the status of a command that ran as a shell would: 128 plus the
// signal's number if one killed it.
func ExitCode(err *exec.ExitError) int {
	if status, ok := err.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return err.ExitCode()
}
