package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/store/storetest"
)

// isolatedEnvironment keeps a test away from the real user's state and git
// settings.
func isolatedEnvironment(user string) []string {
	return []string{
		"HOME=" + user,
		"WB_LOCAL_HOME=" + filepath.Join(user, "state"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GORACE=atexit_sleep_ms=0", // or each process lingers for a second
	}
}

func createUser(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	const config = "[user]\nname = Test User\nemail = user@example.com\n[init]\ndefaultBranch = main\n"
	return os.WriteFile(filepath.Join(dir, ".gitconfig"), []byte(config), 0o600)
}

// A sandbox runs real processes, wb-local among them, on one new store.
type sandbox struct {
	t   *testing.T
	dir string // where processes start
	db  string
	env []string
}

// onEachStore runs test in a sandbox on SQLite, and in one on Postgres.
func onEachStore(t *testing.T, test func(t *testing.T, s *sandbox)) {
	t.Helper()
	t.Parallel()
	storetest.EachLocation(t, func(t *testing.T, location string) {
		user := t.TempDir()
		require.NoError(t, createUser(user))
		env := append(isolatedEnvironment(user), "PATH="+os.Getenv("PATH"), "WB_LOCAL_DB="+location)
		test(t, &sandbox{t: t, dir: t.TempDir(), db: location, env: env})
	})
}

// in returns the sandbox with another starting directory, which may be
// relative to the present one.
func (s *sandbox) in(dir string) *sandbox {
	moved := *s
	moved.dir = s.path(dir)
	return &moved
}

func (s *sandbox) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.dir, name)
}

// A process is killed when its test ends. Read its output only after wait.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func (s *sandbox) start(program string, args ...string) *process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*hung)
	p := &process{Cmd: exec.CommandContext(ctx, program, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.WaitDelay = s.dir, s.env, &p.stdout, &p.stderr, hung
	s.t.Cleanup(func() {
		cancel()
		p.wait()
	})
	require.NoError(s.t, p.Start())
	return p
}

// wait returns the exit code, or -1 for a process that a signal killed.
func (p *process) wait() int {
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

// run returns the stdout of a program that must succeed, less its last newline.
func (s *sandbox) run(program string, args ...string) string {
	s.t.Helper()
	p := s.start(program, args...)
	require.Zero(s.t, p.wait(), "%s %q: %s", program, args, &p.stderr)
	return strings.TrimSuffix(p.stdout.String(), "\n")
}

// await returns the content of a file, once it has some.
func (s *sandbox) await(name string) string {
	s.t.Helper()
	var content []byte
	require.Eventually(s.t, func() bool {
		content, _ = os.ReadFile(s.path(name))
		return len(content) > 0
	}, hung, 10*time.Millisecond, "%s never appeared", name)
	return strings.TrimSuffix(string(content), "\n")
}
