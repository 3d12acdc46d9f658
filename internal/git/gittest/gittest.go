// Package gittest makes throwaway repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Isolate hides the developer's git configuration. Call it from TestMain.
func Isolate() {
	_ = os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// Files maps paths to their content.
type Files map[string]string

// A Checkout is one worktree of a test repository.
type Checkout struct {
	Dir string
	t   testing.TB
}

// New makes a repository with files committed on main.
func New(t testing.TB, files Files) Checkout {
	c := Checkout{Dir: TempDir(t), t: t}
	c.Git("init", "--quiet", "--initial-branch=main")
	c.Git("config", "user.name", "Test")
	c.Git("config", "user.email", "test@example.com")
	c.Commit(files)
	return c
}

// TempDir returns a new directory, spelt as git will spell it.
func TempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return dir
}

// Try runs git and returns its trimmed output.
func (c Checkout) Try(args ...string) (string, error) {
	out, err := exec.CommandContext(c.t.Context(), "git", append([]string{"-C", c.Dir}, args...)...).CombinedOutput()
	return strings.TrimRight(string(out), "\n"), err
}

// Git is Try for a command that must succeed.
func (c Checkout) Git(args ...string) string {
	c.t.Helper()
	out, err := c.Try(args...)
	require.NoError(c.t, err, "git %v: %s", args, out)
	return out
}

// Write saves files, executable so that they can serve as hooks and checks.
func (c Checkout) Write(files Files) {
	c.t.Helper()
	for name, content := range files {
		path := filepath.Join(c.Dir, name)
		require.NoError(c.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(c.t, os.WriteFile(path, []byte(content), 0o755))
	}
}

// Read returns a file's content.
func (c Checkout) Read(name string) string {
	c.t.Helper()
	content, err := os.ReadFile(filepath.Join(c.Dir, name))
	require.NoError(c.t, err)
	return string(content)
}

// Commit writes files and commits everything, ignored or not.
func (c Checkout) Commit(files Files) {
	c.t.Helper()
	c.Write(files)
	c.Git("add", "--all", "--force")
	c.Git("commit", "--quiet", "--allow-empty", "--message=change")
}

// Worktree adds a worktree, passing args to git worktree add after its path.
func (c Checkout) Worktree(args ...string) Checkout {
	c.t.Helper()
	added := Checkout{Dir: TempDir(c.t), t: c.t}
	c.Git(append([]string{"worktree", "add", "--quiet", added.Dir}, args...)...)
	return added
}

// Branch commits files on a new branch, which starts here and has its own worktree.
func (c Checkout) Branch(name string, files Files) Checkout {
	c.t.Helper()
	branch := c.Worktree("-b", name)
	branch.Commit(files)
	return branch
}
