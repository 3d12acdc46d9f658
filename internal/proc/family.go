package proc

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"
)

// supervisedVariable lists the marks of every Run that a process descends from.
const supervisedVariable = "WB_LOCAL_SUPERVISED"

const (
	sweepInterval = 5 * time.Millisecond
	killPatience  = 500 * time.Millisecond // for SIGKILL to take effect
	youngFamily   = time.Second            // too short for PIDs to go full circle
)

// watcherScript reads a pipe that only we hold open, so the read ends when we
// die, however that happens. Meanwhile it reports the terminal's stop signals.
const watcherScript = `
trap '' HUP INT QUIT TERM PIPE ALRM USR1 USR2
trap 'trapped=1; echo suspend' TSTP
trap 'trapped=1; echo access' TTIN TTOU
echo ready
trapped=1
while [ "$trapped" ]; do trapped=; read -r _; done
mark="run:${1#watch:}"
for _ in 1 2 3 4 5 6 7 8; do
	pids=$(%s)
	[ "$pids" ] || break
	kill -KILL $pids
done
kill -KILL 0
`

var familyCount atomic.Int64

// A family is one command and its descendants. Its process group is founded by a
// watcher before the command starts, so there is no instant at which the command
// is unwatched. We reap the watcher last, so the group's number cannot be reused.
type family struct {
	name    string
	started time.Time
	watcher *exec.Cmd
	leash   io.Closer
	tty     *terminal
	command int
}

// familyPrefix starts the name of every family of one process.
func familyPrefix(parent Identity) string { return fmt.Sprintf("%d.%d.", parent.PID, parent.Start) }

func startFamily(tty *terminal) (*family, error) {
	f := &family{name: fmt.Sprintf("%s%d.", familyPrefix(Self()), familyCount.Add(1)), started: time.Now(), tty: tty}
	mark := "watch:" + f.name
	f.watcher = exec.Command("/bin/sh", "-c", fmt.Sprintf(watcherScript, native.listMarked()), "wb-local-watcher", mark)
	// It lacks the marks of outer families, whose sweep would kill it before it has done its own.
	f.watcher.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), supervisedVariable + "=" + mark}
	f.watcher.Dir = "/"
	f.watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	var err error
	var reports io.Reader
	if f.leash, err = f.watcher.StdinPipe(); err == nil && tty != nil {
		reports, err = f.watcher.StdoutPipe()
	}
	if err == nil {
		err = f.watcher.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the command's watcher: %w", err)
	}
	tty.follow(reports, f.group())
	return f, nil
}

func (f *family) group() int { return f.watcher.Process.Pid }

func (f *family) variable() string {
	return supervisedVariable + "=" + os.Getenv(supervisedVariable) + "run:" + f.name
}

// members lists the running members but the watcher, and those of them that left the group.
func (f *family) members() (count int, strays []int) {
	after := 0
	if time.Since(f.started) < youngFamily {
		after = f.group()
	}
	for _, pid := range native.pids(after) {
		p, err := native.inspect(pid)
		switch {
		case err != nil || pid == f.group():
		case p.group == f.group():
			count++
		case pid == f.command || carries(pid, "run:"+f.name):
			count++
			strays = append(strays, pid)
		}
	}
	return count, strays
}

func (f *family) signal(sig syscall.Signal, strays []int) {
	_ = syscall.Kill(-f.group(), sig)
	for _, pid := range strays {
		_ = syscall.Kill(pid, sig)
	}
}

func (f *family) stop(grace time.Duration) {
	if count, strays := f.members(); count > 0 {
		f.signal(syscall.SIGTERM, strays)
		f.signal(syscall.SIGCONT, strays) // a stopped process cannot act on SIGTERM
		await(grace, func() bool {
			count, _ := f.members()
			return count == 0
		})
	}
	await(killPatience, func() bool {
		count, strays := f.members()
		f.signal(syscall.SIGKILL, strays)
		return count == 0
	})
}

func (f *family) close() {
	f.signal(syscall.SIGKILL, nil)
	_ = f.leash.Close()
	_ = f.watcher.Wait()
	f.tty.close()
}

// StopOrphans kills what is left of the commands that a dead process ran with
// Run, and reports whether they are gone. Their watchers do the same unasked;
// this lets a successor know that it has been done.
func StopOrphans(dead Identity) bool {
	if dead.Liveness() != Dead {
		return false
	}
	prefix := familyPrefix(dead)
	return await(killPatience, func() bool {
		gone := true
		for _, pid := range native.pids(0) {
			switch env := native.environment(pid); {
			case bytes.Contains(env, []byte("run:"+prefix)):
				_ = syscall.Kill(pid, syscall.SIGKILL)
				gone = false
			case bytes.Contains(env, []byte("watch:"+prefix)):
				gone = false // it kills its group last, and itself with it
			}
		}
		return gone
	})
}

func carries(pid int, mark string) bool {
	return bytes.Contains(native.environment(pid), []byte(mark))
}

// await polls until done is true or patience runs out, and reports which.
func await(patience time.Duration, done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(max(sweepInterval, time.Since(start)/10)) {
		if time.Since(start) >= patience {
			return false
		}
	}
	return true
}
