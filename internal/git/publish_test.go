package git

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git/gittest"
)

// A scene is a checkout of main, about to move to the tip of feature.
type scene struct {
	gittest.Checkout
	t         *testing.T
	repo      *Repo
	publisher *Publisher
	swap      Swap
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	main := gittest.New(t, files{"changed": "old", "other": "old", ".gitignore": "secret\ndir\n"})
	feature := main.Branch("feature", files{"changed": "new", "added é": "new", "secret": "new", "dir/file": "new"})
	s := &scene{Checkout: main, t: t, repo: open(t, feature), swap: Swap{Branch: "refs/heads/main", Old: head(main), New: head(feature)}}
	var err error
	s.publisher, err = s.repo.Publisher(t.Context(), s.swap.Branch)
	require.NoError(t, err)
	t.Cleanup(s.publisher.Close)
	return s
}

func (s *scene) publish() (err error) {
	if s.swap.Checkouts, err = s.repo.Checkouts(s.t.Context(), s.swap.Branch); err == nil {
		_, err = s.publisher.Swap(s.t.Context(), s.swap, "land")
	}
	return err
}

func (s *scene) tip() ObjectID { return ObjectID(s.Git("rev-parse", "refs/heads/main")) }

func TestSwapKeepsUncommittedWorkElsewhere(t *testing.T) {
	s := newScene(t)
	s.Write(files{"staged": "mine"})
	s.Git("add", "staged")
	s.Write(files{"other": "mine", "untracked": "mine"})
	touched := time.Now().Add(time.Hour)
	require.NoError(t, os.Chtimes(filepath.Join(s.Dir, "changed"), touched, touched))
	before := s.Git("--no-optional-locks", "status", "--porcelain")

	require.NoError(t, s.publish())
	require.Equal(t, s.swap.New, s.tip())
	require.Equal(t, before, s.Git("status", "--porcelain"))
	s.Git("commit", "-am", "mine")
	require.Equal(t, "new", s.Git("show", "main:changed"))
}

func TestSwapNamesWorkInTheWay(t *testing.T) {
	for name, c := range map[string]struct {
		path   string
		before []string
		after  []string
	}{
		"edited":                   {path: "changed"},
		"staged":                   {path: "changed", after: []string{"add", "changed"}},
		"assume-unchanged":         {path: "changed", before: []string{"update-index", "--assume-unchanged", "changed"}},
		"skip-worktree":            {path: "changed", before: []string{"update-index", "--skip-worktree", "changed"}},
		"untracked":                {path: "added é"},
		"ignored":                  {path: "secret"},
		"ignored directory":        {path: "secret/inner"},
		"ignored file as a parent": {path: "dir"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			if c.before != nil {
				s.Git(c.before...)
			}
			s.Write(files{c.path: "my work"})
			if c.after != nil {
				s.Git(c.after...)
			}
			var inTheWay *InTheWayError
			require.ErrorAs(t, s.publish(), &inTheWay)
			require.Equal(t, []string{c.path}, inTheWay.Paths)
			require.Equal(t, "my work", s.Read(c.path))
			require.Equal(t, s.swap.Old, s.tip())
		})
	}
}

func TestSwapMovesEveryCheckoutOrNone(t *testing.T) {
	s := newScene(t)
	second := s.Worktree("--force", "main")
	second.Write(files{"changed": "mine"})
	second.Git("add", "changed")
	require.ErrorAs(t, s.publish(), new(*InTheWayError))
	require.Empty(t, s.Git("status", "--porcelain"))

	second.Git("reset", "--hard")
	require.NoError(t, s.publish())
	require.Equal(t, "new", s.Read("changed"))
	require.Equal(t, "new", second.Read("changed"))
}

func TestSwapBringsAlongANewcomer(t *testing.T) {
	s := newScene(t)
	warnings, err := s.publisher.Swap(t.Context(), s.swap, "land") // planned when nobody had main checked out
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Empty(t, s.Git("status", "--porcelain"))
}

func TestSwapLosesToACommit(t *testing.T) {
	s := newScene(t)
	s.Commit(files{"other": "theirs"})
	require.ErrorIs(t, s.publish(), ErrMoved)
	require.Equal(t, "old", s.Read("changed"))
}

func TestSwapNeverRewinds(t *testing.T) {
	s := newScene(t)
	require.NoError(t, s.publish())
	s.swap.Old, s.swap.New = s.swap.New, s.swap.Old
	require.ErrorContains(t, s.publish(), "does not descend")
}

func TestOpenOperationsKeepTheBranchBusy(t *testing.T) {
	for name, args := range map[string][]string{
		"merge":  {"merge", "--no-ff", "--no-commit", "feature"},
		"rebase": {"rebase", "--root", "--exec", "false"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			_, _ = s.Try(args...)
			var busy *BusyError
			require.ErrorAs(t, s.publish(), &busy)
			require.Contains(t, busy.Operation, name)
		})
	}
}

func TestHooksCanVetoASwapButNotAPin(t *testing.T) {
	s := newScene(t)
	s.Write(files{".git/hooks/reference-transaction": "#!/bin/sh\necho frozen >&2\nexit 1\n"})
	require.NoError(t, s.repo.Pins("test").Set(t.Context(), map[string]ObjectID{"new": s.swap.New}))
	err := s.publish()
	require.ErrorAs(t, err, new(*RefusedError))
	require.ErrorContains(t, err, "frozen")
	require.Equal(t, "old", s.Read("changed"))
}

func TestSwapRefusesAHeldIndex(t *testing.T) {
	s := newScene(t)
	s.Write(files{".git/index.lock": ""})
	err := s.publish()
	require.ErrorAs(t, err, new(*RefusedError))
	require.ErrorContains(t, err, "index.lock")
	require.FileExists(t, filepath.Join(s.Dir, ".git/index.lock"))
}

func TestSwapTakesBackAHalfUpdatedCheckout(t *testing.T) {
	s := newScene(t)
	s.Write(files{".git/info/attributes": "secret filter=broken\n"})
	s.Git("config", "filter.broken.smudge", "false")
	s.Git("config", "filter.broken.required", "true")
	require.ErrorContains(t, s.publish(), "smudge filter broken failed")
	require.Empty(t, s.Git("status", "--porcelain", "--ignored"))
	require.Equal(t, s.swap.Old, s.tip())
}

func TestRepeatingAKilledSwapFinishesIt(t *testing.T) {
	s := newScene(t)
	var err error
	s.swap.Checkouts, err = s.repo.Checkouts(t.Context(), s.swap.Branch)
	require.NoError(t, err)
	update, err := prepareUpdate(t.Context(), s.repo.in(s.Dir), s.swap, "land")
	require.NoError(t, err)
	s.Git("read-tree", "-m", "-u", string(s.swap.Old), string(s.swap.New))
	require.NoError(t, update.cmd.Process.Kill())
	update.close()
	require.FileExists(t, filepath.Join(s.Dir, ".git/HEAD.lock"))

	require.NoError(t, s.publisher.Recover(s.t.Context(), s.swap))
	require.NoError(t, s.publish())
	require.Equal(t, s.swap.New, s.tip())
	require.Empty(t, s.Git("status", "--porcelain"))
}

func TestLocksOfOthersAreNeverBroken(t *testing.T) {
	s := newScene(t)
	s.Write(files{".git/refs/heads/main.lock": string(s.swap.Old)})
	require.NoError(t, s.publisher.Recover(s.t.Context(), s.swap))
	require.FileExists(t, filepath.Join(s.Dir, ".git/refs/heads/main.lock"))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.repo.Publisher(cancelled, s.swap.Branch)
	require.ErrorIs(t, err, context.Canceled, "a second publisher has to wait")
}

func TestAMovedCheckoutOfTheTargetRefusesTheSwap(t *testing.T) {
	s := newScene(t)
	second := s.Worktree("--force", "main")
	require.NoError(t, os.Rename(second.Dir, second.Dir+"-moved"))
	require.ErrorContains(t, s.publish(), "git worktree repair")
	require.Equal(t, s.swap.Old, s.tip())
}
