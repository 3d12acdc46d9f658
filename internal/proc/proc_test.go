package proc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const hung = time.Minute

// With PROC_TEST_SCRIPT, the test binary is a supervisor that can be killed.
func TestMain(m *testing.M) {
	script := os.Getenv("PROC_TEST_SCRIPT")
	if script == "" {
		os.Exit(m.Run())
	}
	cmd := exec.Command("sh", "-c", script)
	cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
	if exit, ok := errors.AsType[*exec.ExitError](Run(context.Background(), cmd, Options{Terminal: true})); ok {
		os.Exit(ExitCode(exit))
	}
}

func supervisor(t *testing.T, script string, command ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), hung)
	t.Cleanup(cancel)
	command = append(command, os.Args[0])
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "PROC_TEST_SCRIPT="+script, "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// children starts children that are hard to stop, and prints their PIDs on one line.
func children() string {
	const child = `sh -c 'echo $$; exec sleep 600 >&2' &`
	script := `trap '' TERM; echo $(` + child + ` env -i PATH="$PATH" ` + child
	if runtime.GOOS == "linux" {
		script += ` setsid ` + child
	}
	return script + `)`
}

func running(t *testing.T, line string) (pids []int) {
	t.Helper()
	require.GreaterOrEqual(t, len(strings.Fields(line)), 2)
	for field := range strings.FieldsSeq(line) {
		pid, err := strconv.Atoi(field)
		require.NoError(t, err)
		if _, err := Identify(pid); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestLiveness(t *testing.T) {
	cmd := exec.Command("sleep", "600")
	require.NoError(t, cmd.Start())
	id, err := Identify(cmd.Process.Pid)
	require.NoError(t, err)
	require.Equal(t, Alive, id.Liveness())
	require.False(t, StopOrphans(id))

	require.NoError(t, cmd.Process.Kill())
	native.awaitExit(id.PID)
	require.Eventually(t, func() bool { return id.Liveness() == Dead }, hung, time.Millisecond, "a zombie is dead")
	require.Error(t, cmd.Wait())
	require.Equal(t, Dead, id.Liveness())
	id.Boot = "another"
	require.Equal(t, Unknown, id.Liveness())
}

func TestNoChildOutlivesTheCommand(t *testing.T) {
	var out bytes.Buffer
	cmd := exec.Command("sh", "-c", children()+"; exit 7")
	cmd.Stdout, cmd.Stderr = &out, &out // which the children hold open
	exit, ok := errors.AsType[*exec.ExitError](Run(t.Context(), cmd, Options{Grace: 20 * time.Millisecond}))
	require.True(t, ok)
	require.Equal(t, 7, ExitCode(exit))
	require.Empty(t, running(t, out.String()))
}

func TestContextStopsTheFamily(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	out, in, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _, _ = out.Close(), in.Close() }()
	cmd := exec.Command("sh", "-c", children()+"; sleep 600")
	cmd.Stdout = in
	done := make(chan error)
	go func() { done <- Run(ctx, cmd, Options{Grace: 20 * time.Millisecond}) }()

	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.NotEmpty(t, running(t, line))
	cause := errors.New("lost")
	cancel(cause)
	require.Equal(t, cause, <-done)
	require.Empty(t, running(t, line))
}

func TestFamilyDiesWithUs(t *testing.T) {
	for _, group := range []bool{false, true} {
		t.Run(fmt.Sprint("group=", group), func(t *testing.T) {
			cmd := supervisor(t, children()+"; sleep 600")
			out, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			line, err := bufio.NewReader(out).ReadString('\n')
			require.NoError(t, err)

			victim := cmd.Process.Pid
			if group {
				victim = -victim
			}
			require.NoError(t, syscall.Kill(victim, syscall.SIGKILL))
			require.Error(t, cmd.Wait())
			require.Eventually(t, func() bool { return len(running(t, line)) == 0 }, hung, time.Millisecond)
		})
	}
}

// Output ends only when every process that holds it is dead.
func TestKillInTheInstantAfterTheStart(t *testing.T) {
	for range 10 {
		cmd := supervisor(t, "kill -KILL $PPID; sleep 600")
		cmd.Stdout, cmd.WaitDelay = &bytes.Buffer{}, hung
		start := time.Now()
		require.EqualError(t, cmd.Run(), "signal: killed")
		require.Less(t, time.Since(start), hung)
	}
}
