package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// marker is a file that exists from just before a checkout's files change until
// they agree with its branch again. Without it, whatever is there is the person's.
func (c Checkout) marker() string { return filepath.Join(c.GitDir, "wb-local-moving") }

func (c Checkout) indexLock() string { return filepath.Join(c.GitDir, "index.lock") }

func (m fileMove) mark() error {
	return os.WriteFile(m.checkout.marker(), []byte(m.from+" "+m.to), 0o600)
}

func (m fileMove) marked() bool {
	from, to := m.checkout.markedMove()
	return from == m.from && to == m.to
}

func (c Checkout) markedMove() (from, to ObjectID) {
	content, _ := os.ReadFile(c.marker())
	before, after, _ := strings.Cut(string(content), " ")
	return ObjectID(before), ObjectID(after)
}

// unmark may fail: a marker means nothing to any other swap.
func (m fileMove) unmark() { _ = os.Remove(m.checkout.marker()) }

// lockWindow is how soon after its start git takes its locks, on a loaded machine.
const lockWindow = 2 * time.Second

// removeAbandoned removes the lock of a git that is known to have ended, and
// that was started just after stamp was written. Git records no owner, so the
// lock must be empty, date from that moment, and outstay any ordinary command.
func removeAbandoned(lock, stamp string) error {
	started, stampErr := os.Stat(stamp)
	found, err := os.Stat(lock)
	if stampErr != nil || err != nil || found.Size() > 0 {
		return nil //nolint:nilerr // no lock, or not ours
	}
	if delay := found.ModTime().Sub(started.ModTime()); delay < 0 || delay > lockWindow {
		return nil
	}
	time.Sleep(min(lockWindow, lockWindow-time.Since(found.ModTime())))
	if still, err := os.Stat(lock); err == nil && still.Size() == 0 && still.ModTime().Equal(found.ModTime()) {
		return os.Remove(lock)
	}
	return nil
}

// differing returns the changed paths whose index entries are not those of commit.
func (m fileMove) differing(ctx context.Context, commit ObjectID) ([]string, error) {
	staged, err := m.git.list(ctx, "diff-index", "--cached", "--name-only", "-z", "--no-renames", "--ignore-submodules=none", string(commit), "--")
	return (&InTheWayError{Paths: staged}).Overlap(m.changes), err
}

// staged reports whether the index has the whole move. Git writes it last, and at once.
func (m fileMove) staged(ctx context.Context) bool {
	paths, err := m.differing(ctx, m.to)
	return err == nil && len(paths) == 0
}

// restore puts back the files of a read-tree that stopped before it wrote the
// index. It leaves alone any file that holds something of the person's.
func (m fileMove) restore(ctx context.Context) error {
	paths, err := m.unstaged(ctx)
	if err != nil {
		return err
	}
	var tracked []string
	for _, name := range slices.Backward(paths) { // a directory's files before a file of its name
		file := filepath.Join(m.git.dir, name)
		if m.wrote(ctx, name) {
			if err := os.Remove(file); err != nil {
				return err
			}
			for dir := path.Dir(name); dir != "." && os.Remove(filepath.Join(m.git.dir, dir)) == nil; {
				dir = path.Dir(dir)
			}
		}
		if !exists(file) && slices.ContainsFunc(m.changes, func(c Change) bool { return c.Path == name && !c.Added }) {
			tracked = append(tracked, name)
		}
	}
	// Not forced, so it overwrites nothing.
	_, err = m.git.withStdin(strings.Join(tracked, "\x00")).run(ctx, "checkout-index", "-z", "--stdin")
	return err
}

// wrote reports whether a file holds what the move puts there, or the start of it.
func (m fileMove) wrote(ctx context.Context, name string) bool {
	file := filepath.Join(m.git.dir, name)
	link, err := os.Readlink(file)
	content := []byte(link)
	if err != nil {
		if content, err = os.ReadFile(file); err != nil {
			return false
		}
	}
	whole, err := m.git.run(ctx, "cat-file", "--filters", string(m.to)+":"+name)
	return err == nil && bytes.HasPrefix([]byte(whole), content)
}

// takeBack undoes a move that began, however far it got, for a branch that did not follow.
func (m fileMove) takeBack(ctx context.Context) error {
	if !m.marked() {
		return nil
	}
	defer m.unmark()
	if err := m.undo(ctx); err != nil {
		return fmt.Errorf("part of the landing is left uncommitted in %s; see git status there (%s)", m.git.dir, err.Error())
	}
	return nil
}

func (m fileMove) undo(ctx context.Context) error {
	if moved, err := m.differing(ctx, m.from); err != nil {
		return err
	} else if len(moved) == 0 {
		return m.restore(ctx)
	}
	// Since a kill, the person may have committed what was staged, or their own work alone.
	uncommitted, err := m.differing(ctx, "HEAD")
	if err != nil || len(uncommitted) == 0 {
		return err
	}
	committed, err := m.git.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", string(m.from), "HEAD", "--")
	if err != nil {
		return err
	}
	if len((&InTheWayError{Paths: committed}).Overlap(m.changes)) > 0 {
		return errors.New("some of its files were committed since")
	}
	return m.readTree(ctx, m.to, m.from)
}
