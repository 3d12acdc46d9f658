package git

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// interrupt leaves the scene as a publisher does that dies just before the files change.
func (s *scene) interrupt() fileMove {
	var err error
	s.swap.Checkouts, err = s.repo.Checkouts(s.t.Context(), s.swap.Branch)
	require.NoError(s.t, err)
	move := s.publisher.fileMove(s.swap.Checkouts[0], s.swap, nil)
	require.NoError(s.t, move.mark())
	return move
}

func (s *scene) interruptOnceStaged() {
	s.interrupt()
	s.Git("read-tree", "-m", "-u", string(s.swap.Old), string(s.swap.New))
}

func (s *scene) resume() error {
	require.NoError(s.t, s.publisher.Recover(s.t.Context(), s.swap))
	return s.publish()
}

func (s *scene) status() string { return s.Git("status", "--porcelain", "--ignored") }

func TestAHalfWrittenCheckoutIsFinished(t *testing.T) {
	s := newScene(t)
	s.interrupt()
	s.Write(files{".git/index.lock": "", "added é": "new", "dir/file": "n", "other": "mine"})
	require.NoError(t, os.Remove(filepath.Join(s.Dir, "changed")))
	require.NoError(t, s.resume())
	require.Equal(t, " M other", s.status())
	require.Equal(t, "new", s.Read("dir/file"))
}

func TestAnEditToAHalfWrittenCheckoutIsKept(t *testing.T) {
	s := newScene(t)
	s.interrupt()
	s.Write(files{"added é": "new", "dir/file": "new", "changed": "new, and mine"})
	require.ErrorAs(t, s.resume(), new(*InTheWayError))
	require.Equal(t, " M changed", s.status())
	require.Equal(t, "new, and mine", s.Read("changed"))
}

func TestAnEditOnTopOfAStagedLandingIsKept(t *testing.T) {
	s := newScene(t)
	s.interruptOnceStaged()
	s.Write(files{"changed": "new, and mine"})
	require.NoError(t, s.resume())
	require.Equal(t, " M changed", s.status())
}

func TestAStagedLandingIsTakenBackIfTheBranchDoesNotFollow(t *testing.T) {
	t.Run("a commit", func(t *testing.T) {
		s := newScene(t)
		s.interruptOnceStaged()
		s.Write(files{"other": "mine"})
		s.Git("commit", "--message=mine", "other")
		require.ErrorIs(t, s.resume(), ErrMoved)
		require.Empty(t, s.status())
	})
	t.Run("a commit that took it along", func(t *testing.T) {
		s := newScene(t)
		s.interruptOnceStaged()
		s.Git("commit", "--message=mine")
		require.ErrorIs(t, s.resume(), ErrMoved)
		require.Empty(t, s.status())
	})
	t.Run("a veto", func(t *testing.T) {
		s := newScene(t)
		s.interruptOnceStaged()
		s.Write(files{".git/hooks/reference-transaction": "#!/bin/sh\nexit 1\n"})
		require.ErrorAs(t, s.resume(), new(*RefusedError))
		require.Empty(t, s.status())
	})
	t.Run("a switch", func(t *testing.T) {
		s := newScene(t)
		s.interruptOnceStaged()
		s.Git("switch", "--create", "elsewhere")
		recorded := s.swap
		require.NoError(t, s.resume())
		require.Empty(t, s.publisher.TakeBack(t.Context(), recorded))
		require.Empty(t, s.status())
	})
}

func TestAPersonsIndexLockIsNeverBroken(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		delay   time.Duration
	}{
		"earlier":           {delay: -time.Minute},
		"later":             {delay: time.Minute},
		"an open commit -a": {content: "DIRC"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			lock := s.interrupt().checkout.indexLock()
			s.Write(files{".git/index.lock": c.content})
			require.NoError(t, os.Chtimes(lock, time.Time{}, time.Now().Add(c.delay)))
			require.ErrorContains(t, s.publisher.Recover(t.Context(), s.swap), "remove "+lock)
			require.FileExists(t, lock)
		})
	}
}

func TestNobodyCommitsOrSwitchesDuringASwap(t *testing.T) {
	s := newScene(t)
	s.Git("branch", "elsewhere")
	update, err := prepareUpdate(t.Context(), s.repo.in(s.Dir), s.swap, "land")
	require.NoError(t, err)
	defer update.close()
	for _, args := range [][]string{{"commit", "--allow-empty", "--message=racing"}, {"switch", "elsewhere"}} {
		out, err := s.Try(args...)
		require.Error(t, err)
		require.Contains(t, out, ".lock")
	}
}

func TestABisectionIsLeftAlone(t *testing.T) {
	s := newScene(t)
	s.Git("bisect", "start")
	s.Git("switch", "--detach")
	require.NoError(t, s.publish())
	require.Equal(t, "old", s.Read("changed"))
	s.Git("bisect", "reset")
	require.Equal(t, "new", s.Read("changed"))
}

func TestARebaseThatWillUpdateTheBranchKeepsItBusy(t *testing.T) {
	s := newScene(t)
	s.Git("switch", "--create", "above")
	s.Commit(files{"other": "mine"})
	_, _ = s.Try("rebase", "--root", "--update-refs", "--exec", "false")
	require.ErrorAs(t, s.publish(), new(*BusyError))
}

func TestADeletedFileIsNotBroughtBack(t *testing.T) {
	s := newScene(t)
	require.NoError(t, os.Remove(filepath.Join(s.Dir, "changed")))
	require.ErrorAs(t, s.publish(), new(*InTheWayError))
	require.Equal(t, " D changed", s.status())
}

func TestThePinLockOfAKilledGitIsRemoved(t *testing.T) {
	s := newScene(t)
	const lock = ".git/refs/wb-local/test/batch.lock"
	s.Write(files{lock: ""})
	require.NoError(t, os.Chtimes(filepath.Join(s.Dir, lock), time.Time{}, time.Now().Add(-time.Minute)))
	require.NoError(t, s.repo.Pins("test").Set(t.Context(), map[string]ObjectID{"batch": s.swap.New}))
	require.NoFileExists(t, filepath.Join(s.Dir, lock))
}
