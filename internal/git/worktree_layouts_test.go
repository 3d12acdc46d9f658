package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/internal/git/gittest"
)

// at returns a checkout of another directory.
func at(c gittest.Checkout, dir string) gittest.Checkout {
	c.Dir = dir
	return c
}

func TestWorktreesAreMadeAndListedAtOnce(t *testing.T) {
	t.Parallel()
	main, parent := gittest.New(t, files{"a": "a"}), t.TempDir()
	repo, commit := open(t, main), head(main)
	var group errgroup.Group
	for range 6 {
		w := claim(t, main, parent)
		group.Go(func() error {
			for range 8 {
				if err := w.recreate(t.Context(), commit); err != nil {
					return err
				}
				if _, err := repo.Worktrees(t.Context()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	main.Git("gc", "--prune=now")
	main.Git("worktree", "prune")
	main.Git("fsck")
	dirs, err := repo.Worktrees(t.Context())
	require.NoError(t, err)
	require.Len(t, dirs, 7)
}

func TestAHalfMadeWorktreeHarmsNobodyAndIsMended(t *testing.T) {
	t.Parallel()
	// A directory in the way of a file stops the registration just where a kill would.
	for _, next := range []string{"commondir", "HEAD", "gitdir"} {
		main := gittest.New(t, files{"a": "a"})
		w := claim(t, main, t.TempDir())
		obstacle := filepath.Join(w.registration(), next)
		require.NoError(t, os.MkdirAll(obstacle, 0o755))
		require.Error(t, w.Reset(t.Context(), head(main), nil))
		require.NoError(t, os.Remove(obstacle))
		require.NotContains(t, main.Git("worktree", "list"), "wb-check")
		main.Git("gc")

		require.NoError(t, w.Reset(t.Context(), head(main), nil))
		require.Equal(t, "a", at(main, w.Dir).Read("a"))
		main.Git("worktree", "remove", w.Dir)
		require.NoDirExists(t, w.registration())
	}
}

func TestRemakingOursSparesAMovedWorktree(t *testing.T) {
	t.Parallel()
	main := gittest.New(t, files{"a": "a"})
	theirs, moved := main.Worktree("--detach"), filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(theirs.Dir, moved))
	require.NoError(t, claim(t, main, t.TempDir()).Reset(t.Context(), head(main), nil))
	at(main, moved).Git("status")
}

func TestAChecksWorktreeConfigIsDropped(t *testing.T) {
	t.Parallel()
	main := gittest.New(t, files{"in/a": "a"})
	main.Git("config", "extensions.worktreeConfig", "true")
	w := claim(t, main, t.TempDir())
	require.NoError(t, w.Reset(t.Context(), head(main), nil))
	at(main, w.Dir).Git("config", "--worktree", "user.name", "Check")
	require.NoError(t, w.Reset(t.Context(), head(main), nil))
	require.Equal(t, "Test", at(main, w.Dir).Git("config", "user.name"))
}

func TestHooksCannotVetoBookkeeping(t *testing.T) {
	t.Parallel()
	main := gittest.New(t, files{"a": "a"})
	main.Write(files{".git/hooks/reference-transaction": "#!/bin/sh\nexit 1", ".git/hooks/post-checkout": "#!/bin/sh\nexit 1"})
	require.NoError(t, open(t, main).Pins("test").Set(t.Context(), map[string]ObjectID{"one": head(main)}))
	require.NoError(t, claim(t, main, t.TempDir()).Reset(t.Context(), head(main), nil))
}

func TestSubmodulesAreFilledWithoutTouchingTheClonesConfig(t *testing.T) {
	user := at(gittest.New(t, nil), t.TempDir())
	user.Write(files{"config": "[protocol.file]\nallow = always"})
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(user.Dir, "config"))
	lib, origin := gittest.New(t, files{"code": "lib"}), gittest.New(t, nil)
	lib.Git("submodule", "add", gittest.New(t, files{"code": "inner"}).Dir, "inner")
	lib.Commit(nil)
	origin.Git("submodule", "add", "../"+filepath.Base(lib.Dir), "lib")
	origin.Commit(nil)
	main := at(origin, gittest.TempDir(t))
	main.Git("clone", origin.Dir, ".")
	config := main.Read(".git/config")

	w := claim(t, main, t.TempDir())
	ours := at(main, w.Dir)
	for range 2 {
		require.NoError(t, w.Reset(t.Context(), head(main), nil))
		require.Equal(t, "lib", ours.Read("lib/code"))
		require.Equal(t, "inner", ours.Read("lib/inner/code"))
		require.NoFileExists(t, filepath.Join(w.Dir, "lib/generated"))
		ours.Write(files{"lib/code": "edited", "lib/generated": ""})
		modified, err := w.Modified(t.Context(), head(main))
		require.NoError(t, err)
		require.Equal(t, []string{"lib"}, modified)
	}
	require.Equal(t, config, main.Read(".git/config"))

	fork := at(lib, gittest.TempDir(t))
	fork.Git("clone", "--config=user.name=Test", "--config=user.email=test@example.com", lib.Dir, ".")
	fork.Commit(files{"code": "fork"})
	origin.Git("update-index", "--cacheinfo", "160000,"+string(head(fork))+",lib")
	origin.Git("commit", "--message=Use a commit that the submodule's URL lacks")
	main.Git("fetch", "--no-recurse-submodules")
	require.ErrorContains(t, w.Reset(t.Context(), head(origin), nil), string(head(fork)))

	origin.Git("config", "--file=.gitmodules", "submodule.lib.url", fork.Dir)
	origin.Git("commit", "--message=Move to the fork", ".gitmodules")
	main.Git("fetch", "--no-recurse-submodules")
	require.NoError(t, w.Reset(t.Context(), head(origin), nil))
	require.Equal(t, "fork", ours.Read("lib/code"))
}

func TestACheckSeesLFSContentAndNotPointers(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("CI") == "" {
		t.Skip("git-lfs is not installed")
	}
	main := gittest.New(t, nil)
	main.Git("lfs", "install", "--local")
	main.Git("lfs", "track", "*.bin")
	main.Commit(files{"big.bin": "content"})
	require.Contains(t, main.Git("show", "HEAD:big.bin"), "oid sha256:")
	t.Setenv("GIT_LFS_SKIP_SMUDGE", "1")

	w := claim(t, main, t.TempDir())
	require.NoError(t, w.Reset(t.Context(), head(main), nil))
	require.Equal(t, "content", at(main, w.Dir).Read("big.bin"))
	modified, err := w.Modified(t.Context(), head(main))
	require.NoError(t, err)
	require.Empty(t, modified)
}
