//go:build darwin

package proc

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

var native system = darwin{}

type darwin struct{}

// The boot time would not do as a name: it moves when the clock is set.
func (darwin) scope() (boot, namespace string) {
	boot, _ = unix.Sysctl("kern.bootsessionuuid")
	return boot, "host"
}

const zombie = 5 // SZOMB in <sys/proc.h>

func (darwin) inspect(pid int) (process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		// A sandbox can refuse the query for a process that runs.
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return process{}, ErrNoProcess
		}
		return process{}, err
	}
	if info.Proc.P_stat == zombie {
		return process{}, ErrNoProcess
	}
	return process{group: int(info.Eproc.Pgid), start: info.Proc.P_starttime.Nano()}, nil
}

func (darwin) pids(after int) []int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var since int64
	for i := range all {
		if p := &all[i].Proc; after > 0 && int(p.P_pid) == after {
			since = p.P_starttime.Nano()
		}
	}
	var pids []int
	for i := range all {
		if p := &all[i].Proc; p.P_pid > 0 && p.P_starttime.Nano() >= since {
			pids = append(pids, int(p.P_pid))
		}
	}
	return pids
}

// The answer holds the arguments too. For Apple's protected programs it holds only those.
func (darwin) environment(pid int) []byte {
	env, _ := unix.SysctlRaw("kern.procargs2", pid)
	return env
}

func (darwin) awaitExit(pid int) {
	queue, err := unix.Kqueue()
	if err != nil {
		pollExit(pid)
		return
	}
	defer func() { _ = unix.Close(queue) }()
	// For a child that has already exited, the event is an error, and comes at once.
	exit := []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	for {
		if _, err := unix.Kevent(queue, exit, make([]unix.Kevent_t, 1), nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func pollExit(pid int) {
	for id, err := Identify(pid); err == nil && id.Liveness() == Alive; {
		time.Sleep(sweepInterval)
	}
}

func (darwin) listMarked() string {
	return `ps -axEww -o pid= -o command= | while read -r pid rest; do case $rest in *"$mark"*) echo "$pid";; esac; done`
}
