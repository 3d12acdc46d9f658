package git

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git/gittest"
)

func claim(t *testing.T, c gittest.Checkout, parent string) *Worktree {
	w, err := open(t, c).ClaimWorktree(parent)
	require.NoError(t, err)
	t.Cleanup(w.Release)
	return w
}

func TestResetUndoesWhateverACheckDid(t *testing.T) {
	for name, damage := range map[string]func(gittest.Checkout) error{
		"nothing more":   func(gittest.Checkout) error { return nil },
		"skip-worktree":  func(c gittest.Checkout) error { _, err := c.Try("update-index", "--skip-worktree", "a"); return err },
		"on a branch":    func(c gittest.Checkout) error { _, err := c.Try("switch", "-c", "stray"); return err },
		"lost .git file": func(c gittest.Checkout) error { return os.Remove(filepath.Join(c.Dir, ".git")) },
		"deleted":        func(c gittest.Checkout) error { return os.RemoveAll(c.Dir) },
		"index.lock": func(c gittest.Checkout) error {
			return os.WriteFile(c.Git("rev-parse", "--git-path", "index.lock"), nil, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			main := gittest.New(t, files{"a": "committed", ".gitignore": "generated\n"})
			main.Write(files{"a": "my edit"})
			w := claim(t, main, filepath.Join(main.Dir, "state")) // the worst place: inside a checkout
			require.NoError(t, w.Reset(t.Context(), head(main), nil))
			ours := main
			ours.Dir = w.Dir
			ours.Write(files{"a": "stale", "generated": "stale"})
			require.NoError(t, damage(ours))

			require.NoError(t, w.Reset(t.Context(), head(main), nil))
			require.Equal(t, "committed", ours.Read("a"))
			require.NoFileExists(t, filepath.Join(w.Dir, "generated"))
			require.Equal(t, "my edit", main.Read("a"))
		})
	}
}

func TestResetKeepsCachesAndIgnoresSparseness(t *testing.T) {
	main := gittest.New(t, files{"in/a": "a", "out/b": "b"})
	main.Git("sparse-checkout", "set", "in")
	w := claim(t, main, t.TempDir())
	require.NoError(t, w.Reset(t.Context(), head(main), nil))
	ours := main
	ours.Dir = w.Dir
	ours.Write(files{"out/b": "edited", "build/cache/x": "warm", "build/output": "stale"})
	modified, err := w.Modified(t.Context(), head(main))
	require.NoError(t, err)
	require.Equal(t, []string{"out/b"}, modified)

	require.NoError(t, w.Reset(t.Context(), head(main), []string{"build/cache/"}))
	require.Equal(t, "b", ours.Read("out/b"))
	require.Equal(t, "warm", ours.Read("build/cache/x"))
	require.NoFileExists(t, filepath.Join(w.Dir, "build/output"))
	require.NoDirExists(t, filepath.Join(main.Dir, "out"))
}

func TestAWorktreeHasOneUser(t *testing.T) {
	main, parent := gittest.New(t, nil), t.TempDir()
	require.NotEqual(t, claim(t, main, parent).Dir, claim(t, main, parent).Dir)
}

func TestMergeObeysTheAttributesOfItsBase(t *testing.T) {
	main := gittest.New(t, files{"log é": "one\n"})
	feature := main.Branch("feature", files{"log é": "one\ntheirs\n"})
	main.Commit(files{"log é": "one\nours\n"})
	main.Write(files{".gitattributes": "log* merge=union\n"})
	w := claim(t, main, t.TempDir())

	_, err := w.Merge(t.Context(), head(main), head(feature))
	require.Equal(t, &ConflictError{Paths: []string{"log é"}}, err)

	main.Commit(nil)
	tree, err := w.Merge(t.Context(), head(main), head(feature))
	require.NoError(t, err)
	require.Equal(t, "one\nours\ntheirs", main.Git("show", string(tree)+":log é"))
}

func TestMergeObeysAttributesThatForbidACleanMerge(t *testing.T) {
	main := gittest.New(t, files{"lock": "a\n\n\n\nz\n", ".gitattributes": "lock -merge\n"})
	feature := main.Branch("feature", files{"lock": "a\n\n\n\nZ\n"})
	main.Commit(files{"lock": "A\n\n\n\nz\n"})
	_, err := claim(t, main, t.TempDir()).Merge(t.Context(), head(main), head(feature))
	require.ErrorAs(t, err, new(*ConflictError))
}

func TestMergeTellsOtherFailuresFromConflicts(t *testing.T) {
	main := gittest.New(t, files{"a": "a"})
	w := claim(t, main, t.TempDir())
	_, err := w.Merge(t.Context(), head(main), ObjectID(main.Git("commit-tree", "-m", "orphan", "HEAD^{tree}")))
	require.ErrorIs(t, err, ErrUnrelated)
	_, err = w.Merge(t.Context(), head(main), "1234567890123456789012345678901234567890")
	require.Error(t, err)
	require.NotErrorAs(t, err, new(*ConflictError))
}

func TestResetGivesTheFilesOfAFreshCheckout(t *testing.T) {
	t.Parallel()
	main := gittest.New(t, files{"dir/a": "line\n"})
	crlf := main.Branch("crlf", files{"dir/.gitattributes": "a text eol=crlf\n"})
	w := claim(t, main, gittest.TempDir(t))
	ours, path := main, filepath.Join(w.Dir, "dir/a")
	ours.Dir = w.Dir
	for _, step := range []struct {
		commit ObjectID
		want   string
	}{{head(main), "line\n"}, {head(main), "line\n"}, {head(crlf), "line\r\n"}, {head(main), "line\n"}} {
		require.NoError(t, w.Reset(t.Context(), step.commit, nil))
		require.Equal(t, step.want, ours.Read("dir/a"))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.NotZero(t, info.Mode()&0o200, "the last check's chmod stayed")

		require.NoError(t, os.Chmod(path, info.Mode()&^0o222))
		require.NoError(t, os.Chtimes(path, time.Unix(1e9, 0), time.Unix(1e9, 0)))
		ours.Git("update-index", "--refresh") // so that git trusts what it has
	}
}

func TestAReleasedWorktreeHoldsNoBranch(t *testing.T) {
	t.Parallel()
	main := gittest.New(t, files{"a": ""})
	main.Git("branch", "other")
	w, err := open(t, main).ClaimWorktree(gittest.TempDir(t))
	require.NoError(t, err)
	require.NoError(t, w.Reset(t.Context(), head(main), nil))
	main.Git("-C", w.Dir, "switch", "other")
	w.Release()
	main.Git("switch", "other")
}
