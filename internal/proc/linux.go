//go:build linux

package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var native system = linux{}

type linux struct{}

func (linux) scope() (boot, namespace string) {
	// A /proc mounted from another namespace describes other processes than our PIDs do.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return "", ""
	}
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ = os.Readlink("/proc/self/ns/pid")
	return string(bytes.TrimSpace(id)), namespace
}

// Positions in /proc/PID/stat, counted from the field after the command's name.
const (
	statState   = 0
	statGroup   = 2
	statThreads = 17
	statStart   = 19
)

func (linux) inspect(pid int) (process, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		// A missing file proves nothing: /proc can hide other users' processes.
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return process{}, ErrNoProcess
		}
		return process{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= statStart {
		return process{}, fmt.Errorf("the status of PID %d is cut short", pid)
	}
	// A process also shows as a zombie when only its first thread has exited.
	threads, _ := strconv.Atoi(fields[statThreads])
	if state := fields[statState]; (state == "Z" || state == "X") && threads <= 1 {
		return process{}, ErrNoProcess
	}
	group, groupErr := strconv.Atoi(fields[statGroup])
	start, startErr := strconv.ParseInt(fields[statStart], 10, 64)
	return process{group: group, start: start}, errors.Join(groupErr, startErr)
}

// fewPIDs is how many PIDs cost less to try than /proc does to list.
const fewPIDs = 16

func (linux) pids(after int) (pids []int) {
	// PIDs are handed out in rising order, until they wrap around.
	last, _ := os.ReadFile("/proc/sys/kernel/ns_last_pid")
	newest, _ := strconv.Atoi(string(bytes.TrimSpace(last)))
	if after > 0 && newest >= after && newest-after <= fewPIDs {
		for pid := after + 1; pid <= newest; pid++ {
			// Threads take numbers too, and their process must get each signal only once.
			if !errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH) {
				pids = append(pids, pid)
			}
		}
		return pids
	}
	if newest < after {
		after = 0
	}

	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid > after {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (linux) environment(pid int) []byte {
	env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return env
}

func (linux) awaitExit(pid int) {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}

func (linux) listMarked() string {
	return `for f in $(grep -lsF "$mark" /proc/[0-9]*/environ); do f=${f#/proc/}; echo "${f%/*}"; done`
}
