package pgtest

import (
	"bufio"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed server.sh
var serverScript string

// A server runs for as long as its lifeline is open. The kernel closes that
// pipe however the test binary ends.
type server struct {
	url      string
	script   *exec.Cmd
	lifeline io.WriteCloser
	output   *bufio.Reader
}

// NewServer starts a Postgres for t alone. It returns the URL of an empty database,
// and a function that crashes the server and waits until it has recovered.
func NewServer(t testing.TB) (url string, restart func()) {
	t.Helper()
	programs := findPrograms()
	need(t, programs != "", "this test needs a server of its own: install Postgres")
	s, err := startServer(programs)
	require.NoError(t, err)
	t.Cleanup(s.stop)
	return s.url, func() {
		_, err := io.WriteString(s.lifeline, "\n")
		require.NoError(t, err)
		require.NoError(t, s.awaitReady())
	}
}

// findPrograms returns the directory of Postgres's server programs, or "".
func findPrograms() string {
	var candidates []string
	if onPath, err := exec.LookPath("postgres"); err == nil {
		if resolved, err := filepath.EvalSymlinks(onPath); err == nil {
			candidates = append(candidates, filepath.Dir(resolved))
		}
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	} {
		versions, _ := filepath.Glob(pattern)
		slices.Reverse(versions)
		candidates = append(candidates, versions...)
	}
	for _, dir := range candidates {
		// Client packages fill the same directories, but have no initdb.
		if _, err := os.Stat(filepath.Join(dir, "initdb")); err == nil {
			return dir
		}
	}
	return ""
}

func startServer(programs string) (*server, error) {
	s, err := onFreePort(func(port string) (*server, error) { return startPostgres(programs, port) })
	if err != nil {
		return nil, fmt.Errorf("start a throwaway Postgres from %s: %w", programs, err)
	}
	return s, nil
}

// onFreePort tries a few times, since a port that was free can be taken before
// the server binds it.
func onFreePort(start func(port string) (*server, error)) (s *server, err error) {
	for range 3 {
		var port string
		if port, err = freePort(); err != nil {
			break
		}
		if s, err = start(port); err == nil {
			break
		}
	}
	return s, err
}

func startPostgres(programs, port string) (*server, error) {
	password := rand.Text()
	return startScript(serverScript, "postgres://postgres:"+password+"@127.0.0.1:"+port+"/postgres?sslmode=disable",
		"PATH="+programs+":/usr/bin:/bin", "LC_ALL=C", "PGPORT="+port, "PASSWORD="+password)
}

// startScript returns once the script says that it serves url.
func startScript(text, url string, env ...string) (*server, error) {
	account, err := serverAccount()
	if err != nil {
		return nil, err
	}
	script := exec.Command("sh", "-c", text)
	script.Dir, script.Env = "/", env
	// In a session of its own, the script survives a Ctrl-C and can clean up.
	script.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: account}
	lifeline, err := script.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := script.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := script.Start(); err != nil {
		return nil, err
	}

	s := &server{url: url, script: script, lifeline: lifeline, output: bufio.NewReader(output)}
	if err := s.awaitReady(); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *server) awaitReady() error {
	line, _ := s.output.ReadString('\n')
	if line == "ready\n" {
		return nil
	}
	rest, _ := io.ReadAll(s.output)
	return errors.New(line + string(rest))
}

func (s *server) stop() {
	_ = s.lifeline.Close()
	_ = s.script.Wait()
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

// serverAccount is the caller's own (nil), except that Postgres refuses root.
func serverAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
