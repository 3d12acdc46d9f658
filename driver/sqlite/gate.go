package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// gateTimeout ends the wait for a writer that will never finish, such as a
// stopped process.
const gateTimeout = 30 * time.Second

var errGateTimeout = fmt.Errorf("another writer has held the database for %s; resume or end the process that holds it", gateTimeout)

// A gate admits one writer at a time, across processes. SQLite's own answer to
// a busy database is to sleep and retry, which starves some writers for good.
//
// The locks are on files of their own, because closing any descriptor of the
// database would drop SQLite's locks on it.
type gate struct {
	path string
	turn chan struct{} // the goroutines of this process queue here

	// A writer holds next while it waits for write. Without it, a busy process
	// could take write back before the kernel had woken anyone else.
	next, write *os.File
}

func newGate(path string) *gate {
	return &gate{path: path, turn: make(chan struct{}, 1)}
}

func (g *gate) enter(ctx context.Context) error {
	select {
	case g.turn <- struct{}{}:
	default:
		timeout := time.NewTimer(gateTimeout)
		defer timeout.Stop()
		select {
		case g.turn <- struct{}{}:
		case <-timeout.C:
			return errGateTimeout
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := g.lock(syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return g.await(ctx)
	}
	if err != nil {
		<-g.turn
	}
	return err
}

// await waits for another process. A blocking flock cannot be interrupted, so
// a caller that gives up leaves a goroutine to pass the lock on.
func (g *gate) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, gateTimeout, errGateTimeout)
	defer cancel()
	locked := make(chan error)
	go func() {
		err := g.lock(0)
		if err != nil {
			<-g.turn
		}
		select {
		case locked <- err:
		case <-ctx.Done():
			if err == nil {
				g.leave()
			}
		}
	}()
	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		if errors.Is(context.Cause(ctx), errGateTimeout) {
			return errGateTimeout
		}
		return ctx.Err()
	}
}

func (g *gate) lock(flags int) (err error) {
	if g.next == nil {
		if g.next, err = g.openLockFile("-next"); err != nil {
			return err
		}
	}
	if g.write == nil {
		if g.write, err = g.openLockFile("-write"); err != nil {
			return err
		}
	}
	if err := flock(g.next, syscall.LOCK_EX|flags); err != nil {
		return err
	}
	defer unlock(g.next)
	return flock(g.write, syscall.LOCK_EX|flags)
}

func (g *gate) leave() {
	unlock(g.write)
	<-g.turn
}

func (g *gate) close() {
	// Neither was written to, and Close accepts a nil file.
	_, _ = g.next.Close(), g.write.Close()
}

// openLockFile lets only those who can read the database lock it.
func (g *gate) openLockFile(suffix string) (*os.File, error) {
	database, err := os.Stat(g.path)
	if err != nil {
		return nil, err
	}
	return os.OpenFile(g.path+suffix, os.O_CREATE|os.O_RDONLY, database.Mode().Perm())
}

func flock(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// unlock can fail only on a closed file, which holds no lock.
func unlock(f *os.File) { _ = flock(f, syscall.LOCK_UN) }
