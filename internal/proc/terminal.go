package proc

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// stopDelay is ample for a stop signal that we send to ourselves to take effect.
const stopDelay = 100 * time.Millisecond

// A terminal does a shell's job control for a family, whose process group would
// otherwise be in the background. A nil terminal does nothing.
type terminal struct {
	file      *os.File
	group     int
	following sync.WaitGroup
}

func openTerminal() *terminal {
	file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	return &terminal{file: file}
}

// follow acts on the watcher's reports until they end.
func (t *terminal) follow(reports io.Reader, group int) {
	if t == nil {
		return
	}
	t.group = group
	lines := bufio.NewScanner(reports)
	lines.Scan() // until the watcher is ready, a stop signal would stop it too
	t.following.Go(func() {
		for lines.Scan() {
			if lines.Text() == "suspend" || !t.heldBy(syscall.Getpgrp()) && !t.heldBy(group) {
				// Our shell watches us, not the command: stop with it, until fg or bg.
				_ = syscall.Kill(0, syscall.SIGTSTP)
				time.Sleep(stopDelay)
			}
			t.handOver()
			_ = syscall.Kill(-group, syscall.SIGCONT)
		}
	})
}

// lend gives an interactive command the terminal from the start. One in a
// pipeline gets it only by asking, since a pager may be using it.
func (t *terminal) lend(cmd *exec.Cmd) {
	if t != nil && isTerminal(cmd.Stdin) && isTerminal(cmd.Stdout) {
		t.handOver()
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (t *terminal) heldBy(group int) bool {
	foreground, err := unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == group
}

func (t *terminal) handOver() {
	if t.heldBy(syscall.Getpgrp()) {
		_ = unix.IoctlSetPointerInt(int(t.file.Fd()), unix.TIOCSPGRP, t.group)
	}
}

func (t *terminal) close() {
	if t == nil {
		return
	}
	t.following.Wait()
	if t.heldBy(t.group) {
		// Taking the terminal back from the background would stop us with SIGTTOU.
		// A new child can do it for us, because it starts with signals blocked.
		back := exec.Command("/bin/sh", "-c", ":")
		back.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Pgid: syscall.Getpgrp(), Ctty: int(t.file.Fd())}
		_ = back.Run()
	}
	_ = t.file.Close()
}
