package check

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func newSpec(t *testing.T, commands ...string) Spec {
	return Spec{Commands: commands, Dir: t.TempDir(), Log: filepath.Join(t.TempDir(), "logs", "check.log")}
}

func tail(t *testing.T, spec Spec, lines int) string {
	text, err := Tail(spec.Log, lines)
	require.NoError(t, err)
	return text
}

func TestOutcomes(t *testing.T) {
	t.Setenv("SKIP_TESTS", "1")
	for command, want := range map[string]Outcome{
		"test -f from-setup":    Passed,
		"cat":                   Passed,
		"sleep 600 &":           Passed,
		`test -z "$SKIP_TESTS"`: Passed,
		"exit 3":                Failed,
		"kill -KILL $$":         Failed,
		"./from-setup":          CannotStart,
		"./no-such-script":      CannotStart,
	} {
		result, err := Run(t.Context(), newSpec(t, "", "touch from-setup", command))
		require.NoError(t, err, command)
		require.Equal(t, want, result.Outcome, command)
	}
}

func TestTheFirstFailureEndsTheRun(t *testing.T) {
	const setup = "echo out; echo err >&2; exit 7"
	spec := newSpec(t, setup, "echo never")
	result, err := Run(t.Context(), spec)
	require.NoError(t, err)
	require.Equal(t, Result{Outcome: Failed, Command: setup, ExitCode: 7, Duration: result.Duration}, result)
	require.Equal(t, "out\nerr", tail(t, spec, 2))
}

func TestATimedOutCheckFailsEvenIfItExitsZero(t *testing.T) {
	spec := newSpec(t, "trap 'exit 0' TERM; sleep 600 & wait")
	spec.Timeout = 200 * time.Millisecond
	result, err := Run(t.Context(), spec)
	require.NoError(t, err)
	require.Equal(t, TimedOut, result.Outcome)
	require.Contains(t, tail(t, spec, 1), "time limit of 200ms")
}

func TestALogIsLiveAndACancelledRunHasNoVerdict(t *testing.T) {
	spec := newSpec(t, "echo working; sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := Run(ctx, spec)
		ended <- err
	}()
	require.Eventually(t, func() bool {
		last, _ := Tail(spec.Log, 1)
		return last == "working"
	}, time.Minute, 5*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}

func TestAGigabyteOfOutputKeepsItsEndsInFlatMemory(t *testing.T) {
	spec := newSpec(t, "echo first; head -c 1073741824 /dev/zero; echo; echo last")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Run(t.Context(), spec)
	require.NoError(t, err)
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20))

	log, err := os.ReadFile(spec.Log)
	require.NoError(t, err)
	require.LessOrEqual(t, len(log), maxLogSize)
	require.Contains(t, string(log[:100]), "\nfirst\n")
	require.Equal(t, 1, strings.Count(string(log), cutNotice))
	require.Equal(t, "last", tail(t, spec, 1))
	require.LessOrEqual(t, len(tail(t, spec, 2)), maxTailSize)
}

func TestEnvironment(t *testing.T) {
	worktree, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(worktree+"/bin", 0o700))
	require.NoError(t, os.Symlink(worktree+"/bin", elsewhere+"/link"))
	path := []string{worktree + "/.venv/bin", "/usr/bin", "", ".", "node_modules/.bin", elsewhere + "/link", worktree + "-tools"}

	got := Environment([]string{
		"PATH=" + strings.Join(path, ":"), "HOME=/home/ann", "LC_TIME=C", "DATABASE_URL=a=b",
		"SKIP_TESTS=1", "GOFLAGS=-run=^$", "VIRTUAL_ENV=/venv", "GIT_DIR=.git", "WB_LOCAL_DB=postgres://",
	}, []string{"DATABASE_URL", "PATH", "UNSET"}, []string{worktree})
	require.Equal(t, []string{"PATH=/usr/bin:" + worktree + "-tools", "HOME=/home/ann", "LC_TIME=C", "DATABASE_URL=a=b"}, got)

	require.Empty(t, Environment([]string{"PATH=."}, nil, nil))
}
