package git

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git/gittest"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	m.Run()
}

type files = gittest.Files

func open(t *testing.T, c gittest.Checkout) *Repo {
	repo, err := Open(t.Context(), c.Dir)
	require.NoError(t, err)
	return repo
}

func head(c gittest.Checkout) ObjectID { return ObjectID(c.Git("rev-parse", "HEAD")) }

func TestOpenNeedsARepository(t *testing.T) {
	_, err := Open(t.Context(), t.TempDir())
	require.ErrorIs(t, err, ErrNotRepository)
}

func TestOpenAcceptsABareClone(t *testing.T) {
	bare := gittest.TempDir(t)
	gittest.New(t, nil).Git("clone", "--bare", ".", bare)
	repo, err := Open(t.Context(), bare)
	require.NoError(t, err)
	require.Equal(t, bare, repo.CommonDir)
	require.Empty(t, repo.Root)
}

func TestACallingHooksVariablesDoNotLeak(t *testing.T) {
	main := gittest.New(t, files{"a": "a"})
	t.Setenv("GIT_INDEX_FILE", filepath.Join(t.TempDir(), "index"))
	paths, err := open(t, main).Uncommitted(t.Context())
	require.NoError(t, err)
	require.Empty(t, paths)
}

func TestNameIsThePushURLWithoutItsPassword(t *testing.T) {
	main := gittest.New(t, nil)
	name := func(remote string) string {
		name, err := open(t, main).Name(t.Context(), remote)
		require.NoError(t, err)
		return name
	}
	host, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, host+":"+main.Dir+"/.git", name(""))

	main.Git("remote", "add", "origin", "https://example.com/fetch.git")
	main.Git("remote", "set-url", "--push", "origin", "https://me:secret@example.com/push.git")
	main.Git("remote", "add", "fork", "git@example.com:me/fork.git")
	require.Equal(t, "https://example.com/push.git", name(""))
	require.Equal(t, "git@example.com:me/fork.git", name("fork"))
	_, err = open(t, main).Name(t.Context(), "gone")
	require.ErrorIs(t, err, ErrUnknownRemote)
}

func TestDefaultBranchIsNeverAGuess(t *testing.T) {
	main := gittest.New(t, nil)
	repo := open(t, main)
	want := func(want Ref, wantErr error) {
		t.Helper()
		ref, err := repo.DefaultBranch(t.Context())
		require.ErrorIs(t, err, wantErr)
		require.Equal(t, want, ref)
	}
	want("refs/heads/main", nil)
	main.Git("branch", "master")
	want("", ErrNoDefaultBranch)
	main.Git("symbolic-ref", "refs/heads/master", "refs/heads/main")
	want("refs/heads/main", nil)
	main.Git("update-ref", "refs/remotes/origin/trunk", "HEAD")
	main.Git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
	want("refs/heads/trunk", nil)
}

func TestOnlyAnExactBranchNameMatches(t *testing.T) {
	main := gittest.New(t, nil)
	main.Git("tag", "refs/heads/gone")
	main.Git("branch", "gone/child")
	_, err := open(t, main).Branch(t.Context(), BranchRef("gone"))
	require.ErrorIs(t, err, ErrUnknownBranch)

	for _, name := range []string{"--all", "a$(x);b", `é"'`} {
		main.Git("update-ref", "refs/heads/"+name, "HEAD")
		branch, err := open(t, main).Branch(t.Context(), BranchRef(name))
		require.NoError(t, err)
		require.Equal(t, head(main), branch.Tip.ID)
	}
}

func TestAPinKeepsADeletedBranchFromGC(t *testing.T) {
	main := gittest.New(t, nil)
	feature := main.Branch("feature", files{"a": "kept"})
	commit, repo := head(feature), open(t, feature)
	require.NoError(t, repo.Pins("test").Set(t.Context(), map[string]ObjectID{"one": commit, "base": head(main)}))
	main.Git("worktree", "remove", feature.Dir)
	main.Git("branch", "-D", "feature")
	main.Git("gc", "--prune=now")

	content, _, err := repo.ReadFile(t.Context(), commit, "a")
	require.NoError(t, err)
	require.Equal(t, "kept", string(content))
	names, err := repo.Pins("test").Containing(t.Context(), commit)
	require.NoError(t, err)
	require.Equal(t, []string{"one"}, names)
}
