package proc

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// onTerminal runs a shell line on a new terminal, with the supervisor as $0. It
// returns a function that waits for some output, and then types.
func onTerminal(t *testing.T, line, script string) (answer func(prompt, keys string)) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	screen, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)

	cmd := supervisor(t, script, "sh", "-c", line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = screen, screen, screen
	cmd.SysProcAttr.Setctty = true
	require.NoError(t, cmd.Start())
	require.NoError(t, screen.Close())
	t.Cleanup(func() { _, _ = cmd.Wait(), keyboard.Close() })

	var seen []byte
	return func(prompt, keys string) {
		t.Helper()
		for chunk := make([]byte, 256); !bytes.Contains(seen, []byte(prompt)); {
			n, err := keyboard.Read(chunk)
			require.NoError(t, err, "waiting for %q after %q", prompt, seen)
			seen = append(seen, chunk[:n]...)
		}
		_, _ = keyboard.WriteString(keys)
	}
}

func TestCommandReadsTheTerminalAndGivesItBack(t *testing.T) {
	for _, run := range []string{`"$0"`, `"$0" | cat`} {
		answer := onTerminal(t, run+`; echo next?; read b; echo "shell got $b"`, `echo name?; read a; echo "command got $a"`)
		answer("name?", "one\n")
		answer("command got one", "")
		answer("next?", "two\n")
		answer("shell got two", "")
	}
}

func TestCtrlCReachesTheCommand(t *testing.T) {
	answer := onTerminal(t, `"$0"; echo "code $?"`, `echo ready; read a`)
	answer("ready", "\x03")
	answer("code 130", "")
}

func TestCtrlZSuspendsAndFgResumes(t *testing.T) {
	answer := onTerminal(t, `set -m; "$0"; echo suspended; fg`, `echo ready; read a; echo "got $a"`)
	answer("ready", "\x1a")
	answer("suspended", "more\n")
	answer("got more", "")
}
