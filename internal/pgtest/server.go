package pgtest

import (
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
)

//go:embed server.sh
var serverScript string

// A server runs for as long as its lifeline is open. The kernel closes that
// pipe however the test binary ends.
type server struct {
	url      string
	script   *exec.Cmd
	lifeline io.Closer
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

// startServer tries a few times, since a port that was free can be taken
// before Postgres binds it.
func startServer(programs string) (s *server, err error) {
	for range 3 {
		if s, err = startOnFreePort(programs); err == nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("start a throwaway Postgres from %s: %w", programs, err)
}

func startOnFreePort(programs string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	account, err := serverAccount()
	if err != nil {
		return nil, err
	}
	password := rand.Text()

	script := exec.Command("sh", "-c", serverScript)
	script.Dir = "/"
	script.Env = []string{"PATH=" + programs + ":/usr/bin:/bin", "LC_ALL=C", "PGPORT=" + port, "PASSWORD=" + password}
	// In a session of its own, the script survives a Ctrl-C and can clean up.
	script.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: account}
	lifeline, err := script.StdinPipe()
	if err != nil {
		return nil, err
	}
	complaints, err := script.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := script.Start(); err != nil {
		return nil, err
	}

	s := &server{
		url:      "postgres://postgres:" + password + "@127.0.0.1:" + port + "/postgres?sslmode=disable",
		script:   script,
		lifeline: lifeline,
	}
	if log, _ := io.ReadAll(complaints); len(log) > 0 {
		s.stop()
		return nil, errors.New(string(log))
	}
	return s, nil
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
