package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/display"
)

// A transcript is the end of what git printed, without passwords.
type transcript struct{ stdout, stderr string }

// talk runs a git that reaches the remote. Servers and hooks can stay silent or
// print without end, so its time and output are bounded.
func (r Remote) talk(ctx context.Context, git command, limit time.Duration, args ...string) (transcript, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("git %s did not finish within %s", args[0], limit))
	defer cancel()
	var stdout, stderr tail
	cmd := git.withEnv("SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never").prepare(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	said := transcript{stdout: r.redact(string(stdout)), stderr: r.redact(string(stderr))}
	switch exit, failed := errors.AsType[*exec.ExitError](err); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a shared ssh connection keeps the pipes open
		return said, nil
	case ctx.Err() != nil:
		return said, context.Cause(ctx)
	case failed:
		// A hook may explain itself on either stream.
		return said, &exitError{subcommand: args[0], code: exit.ExitCode(), stderr: lastLines(said.stdout) + " " + lastLines(said.stderr)}
	}
	return said, fmt.Errorf("run git %s: %w", args[0], err)
}

// redact also finds the password outside a URL, as ssh prints it.
func (r Remote) redact(text string) string {
	if parsed, err := url.Parse(r.address); err == nil {
		if password, _ := parsed.User.Password(); password != "" {
			text = strings.ReplaceAll(text, ":"+password+"@", ":xxxxx@")
		}
	}
	return display.Redact(text)
}

// lastLines returns as much of the end of text as suits an entry's reason.
func lastLines(text string) string {
	const mostLines, mostBytes = 10, 2000
	lines := slices.Collect(strings.Lines(text))
	text = oneLine(strings.Join(lines[max(0, len(lines)-mostLines):], ""))
	return text[max(0, len(text)-mostBytes):]
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 64 << 10
	if *t = append(*t, p...); len(*t) > 2*kept {
		// From the start of a line, since half a URL would not be seen to hold a password.
		_, *t, _ = bytes.Cut((*t)[len(*t)-kept:], []byte("\n"))
	}
	return len(p), nil
}
