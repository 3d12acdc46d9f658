package landing

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

func (q *Queue) newLog() string {
	return filepath.Join(q.logDir, time.Now().UTC().Format("20060102-150405-")+newID()+".log")
}

// logPattern matches what newLog names, from the directory of all clones' logs, and nothing that a person keeps there.
const logPattern = "*/????????-??????-??????????.log"

// holdLog creates a log and keeps it from being pruned, by a lock that dies with this process.
func holdLog(path string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_SH); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		// Its age counts from the end of the check, however long that was silent.
		_ = os.Chtimes(path, time.Time{}, time.Now())
		_ = file.Close()
	}, nil
}

// pruneLogs removes the oldest logs of all clones, beyond keptLogs or keptLogBytes.
func pruneLogs(dir string, spared time.Duration) error {
	type log struct {
		fs.FileInfo
		path string
	}
	var logs []log
	names, err := fs.Glob(os.DirFS(dir), logPattern)
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			logs = append(logs, log{info, path})
		}
	}
	slices.SortFunc(logs, func(a, b log) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for newer, l := range logs {
		if size += l.Size(); (newer >= keptLogs || size > keptLogBytes) && time.Since(l.ModTime()) > spared {
			if failure := removeUnheld(l.path); err == nil && !errors.Is(failure, fs.ErrNotExist) {
				err = failure
			}
		}
	}
	return err
}

func removeUnheld(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Remove(path)
}
