// Package proc holds what is particular to an operating system: telling whether
// a process is still the one that we knew, and running a command so that none of
// its children outlives it, or us.
//
// linux.go and darwin.go each implement the system interface; the rest is shared.
package proc

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

// system is what differs between Linux and macOS.
type system interface {
	// scope names the boot and the PID namespace in which our PIDs have meaning.
	scope() (boot, namespace string)

	// inspect fails with ErrNoProcess only when it is certain that pid has exited.
	inspect(pid int) (process, error)

	// pids lists processes. With after > 0, it may leave out those that started
	// before the process with that PID, which must itself be very young.
	pids(after int) []int

	// environment returns a process's initial environment, or nil if it is hidden.
	environment(pid int) []byte

	// awaitExit blocks until a child has exited, and leaves it to be reaped.
	awaitExit(pid int)

	// listMarked is shell code that prints the PIDs whose environment contains $mark.
	listMarked() string
}

type process struct {
	group int
	start int64 // in the system's own unit
}

// ErrNoProcess means that no running process has a PID. A zombie is not running.
var ErrNoProcess = errors.New("no such process")

// Identity tells one process from every other, on any host, even after its PID
// has been reused.
type Identity struct {
	Host      string
	Boot      string
	Namespace string
	PID       int
	Start     int64
}

// Liveness is what we can prove about a process.
type Liveness int

// Unknown is the answer for a process that we cannot see from here.
const (
	Unknown Liveness = iota
	Alive
	Dead
)

var here = sync.OnceValue(func() Identity {
	var id Identity
	id.Host, _ = os.Hostname() // without it, every answer is Unknown
	id.Boot, id.Namespace = native.scope()
	return id
})

// Host returns this machine's name.
func Host() string { return here().Host }

// Self identifies this process.
func Self() Identity {
	id, _ := Identify(os.Getpid())
	return id
}

// Identify identifies a process on this host. If the process is hidden from us,
// the identity has no start time, and its liveness is always Unknown.
func Identify(pid int) (Identity, error) {
	id := here()
	id.PID = pid
	p, err := native.inspect(pid)
	if errors.Is(err, ErrNoProcess) {
		return id, fmt.Errorf("PID %d: %w", pid, err)
	}
	id.Start = p.start
	return id, nil
}

// Liveness reports whether the process still runs.
func (id Identity) Liveness() Liveness {
	if !id.visible() {
		return Unknown
	}
	p, err := native.inspect(id.PID)
	switch {
	case errors.Is(err, ErrNoProcess):
		return Dead
	case err != nil:
		return Unknown
	case p.start != id.Start:
		return Dead
	}
	return Alive
}

func (id Identity) visible() bool {
	h := here()
	return id.PID > 0 && id.Start != 0 && id.Host != "" && id.Boot != "" && id.Namespace != "" &&
		id.Host == h.Host && id.Boot == h.Boot && id.Namespace == h.Namespace
}
