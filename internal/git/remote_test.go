package git

import (
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/internal/git/gittest"
)

const mainRef = Ref("refs/heads/main")

// withOrigin returns a clone that is one commit ahead of its origin, and the swap that would publish it.
func withOrigin(t *testing.T) (clone, origin gittest.Checkout, swap Swap) {
	t.Parallel()
	clone = gittest.New(t, gittest.Files{"a": "a"})
	origin = clone
	origin.Dir = gittest.TempDir(t)
	origin.Git("init", "--quiet", "--bare", "--initial-branch=main")
	clone.Git("remote", "add", "origin", origin.Dir)
	clone.Git("push", "--quiet", "origin", "main")
	clone.Commit(gittest.Files{"b": "b"})
	return clone, origin, Swap{Branch: mainRef, Old: ObjectID(clone.Git("rev-parse", "main~")), New: ObjectID(clone.Git("rev-parse", "main"))}
}

func originOf(t *testing.T, clone gittest.Checkout) Remote {
	repo, err := Open(t.Context(), clone.Dir)
	require.NoError(t, err)
	remote, err := repo.Remote(t.Context(), "origin")
	require.NoError(t, err)
	return remote
}

func TestAPushNeverRewindsOrRestores(t *testing.T) {
	clone, origin, swap := withOrigin(t)
	remote := originOf(t, clone)
	require.NoError(t, remote.Rehearse(t.Context(), swap, nil, time.Minute))
	require.EqualValues(t, swap.Old, origin.Git("rev-parse", "main"))
	require.NoError(t, remote.Push(t.Context(), swap, time.Minute))
	require.NoError(t, remote.Push(t.Context(), swap, time.Minute), "repeating is safe")
	require.ErrorAs(t, remote.Push(t.Context(), Swap{Branch: mainRef, Old: swap.New, New: swap.Old}, time.Minute), new(*RefusedError))

	clone.Commit(nil)
	origin.Git("update-ref", string(mainRef), string(swap.Old))
	next := Swap{Branch: mainRef, Old: swap.New, New: ObjectID(clone.Git("rev-parse", "main"))}
	require.ErrorIs(t, remote.Push(t.Context(), next, time.Minute), ErrMoved)
	require.EqualValues(t, swap.Old, origin.Git("rev-parse", "main"))
}

func TestABareCloneFetchesManyTimesAtOnce(t *testing.T) {
	clone, origin, swap := withOrigin(t)
	bare := clone
	bare.Dir = gittest.TempDir(t)
	clone.Git("clone", "--quiet", "--bare", "--no-local", origin.Dir, bare.Dir)
	clone.Git("push", "--quiet", "origin", "main", "main~:refs/heads/x/refs/heads/main")
	remote, refs := originOf(t, bare), bare.Git("for-each-ref")
	var fetches errgroup.Group
	tips := make([]Commit, 8)
	for i := range tips {
		fetches.Go(func() (err error) { tips[i], err = remote.Tip(t.Context(), mainRef); return err })
	}
	require.NoError(t, fetches.Wait())
	for _, tip := range tips {
		require.Equal(t, Commit{ID: swap.New, Tree: ObjectID(clone.Git("rev-parse", "main^{tree}"))}, tip)
	}
	require.Equal(t, refs, bare.Git("for-each-ref"))
}

func TestAPushMovesNoLocalBranch(t *testing.T) {
	clone, _, swap := withOrigin(t)
	clone.Git("config", "remote.origin.fetch", "+refs/heads/*:refs/heads/*")
	clone.Commit(nil)
	unpushed := clone.Git("rev-parse", "main")
	require.NoError(t, originOf(t, clone).Push(t.Context(), swap, time.Minute))
	require.Equal(t, unpushed, clone.Git("rev-parse", "main"))
}

func TestASilentServerIsHungUpOn(t *testing.T) {
	clone, _, swap := withOrigin(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	clone.Git("remote", "set-url", "origin", "http://"+listener.Addr().String()+"/repo.git")
	clone.Git("config", "remote.origin.proxy", "")
	var server errgroup.Group
	server.Go(func() error {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(io.Discard, conn) // until git's helper has gone too
			return conn.Close()
		}
		return nil
	})
	err = originOf(t, clone).Push(t.Context(), swap, time.Second)
	require.ErrorAs(t, err, new(*RemoteError))
	require.ErrorContains(t, err, "did not finish within 1s")
	require.NoError(t, listener.Close())
	require.NoError(t, server.Wait())
}

func TestALoudRemoteIsCutShortAndShowsNoPassword(t *testing.T) {
	clone, _, swap := withOrigin(t)
	clone.Write(gittest.Files{"ssh": "#!/bin/sh\nyes noise | head -n 1000000 >&2\necho \"$1: Permission denied\" >&2\nexit 255\n"})
	clone.Git("config", "core.sshCommand", filepath.Join(clone.Dir, "ssh"))
	clone.Git("config", "ssh.variant", "simple")
	clone.Git("remote", "set-url", "origin", "ssh://ann:opensesame@localhost/repo.git")
	err := originOf(t, clone).Rehearse(t.Context(), swap, nil, time.Minute)
	require.ErrorAs(t, err, new(*RefusedError))
	require.ErrorContains(t, err, "ann:xxxxx@localhost: Permission denied")
	require.Less(t, len(err.Error()), 1000)
}

func TestARehearsalUploadsLargeFiles(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	clone, origin, swap := withOrigin(t)
	clone.Git("remote", "set-url", "origin", "file://"+origin.Dir)
	clone.Git("lfs", "install", "--local")
	clone.Git("lfs", "track", "*.bin")
	clone.Commit(gittest.Files{"large.bin": "large"})
	swap.New = ObjectID(clone.Git("rev-parse", "main"))
	remote := originOf(t, clone)
	worktree, err := remote.repo.ClaimWorktree(gittest.TempDir(t))
	require.NoError(t, err)
	defer worktree.Release()
	require.NoError(t, worktree.Reset(t.Context(), swap.New, nil))
	hooks, err := remote.repo.PushHooks(t.Context())
	require.NoError(t, err)
	require.NoError(t, remote.Rehearse(t.Context(), swap, &Hook{Dir: hooks, In: worktree}, time.Minute))
	id, _, _ := strings.Cut(clone.Git("lfs", "ls-files", "--long"), " ")
	require.Equal(t, "large", origin.Read(filepath.Join("lfs", "objects", id[:2], id[2:4], id)))
}
