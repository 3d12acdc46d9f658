package git

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errLocked = errors.New("locked")

// tryLock takes a lock that the kernel drops once this process, and each git
// that inherited the file, is gone. So taking it proves that they are.
func tryLock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return file, nil
	} else if errors.Is(err, unix.EWOULDBLOCK) {
		err = errLocked
	}
	_ = file.Close()
	return nil, err
}

// unlock also frees the lock from any daemon that a hook left behind with the file open.
func unlock(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}
