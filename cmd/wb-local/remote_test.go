package main

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/pgtest"
)

// remoteRepo is a landingRepo that lands on the bare repository ../origin.git.
func remoteRepo(s *sandbox, moreSettings string) *sandbox {
	repo := landingRepo(s)
	s.run("git", "init", "--quiet", "--bare", "origin.git")
	repo.run("git", "remote", "add", "origin", s.path("origin.git"))
	repo.run("sh", "-c", `printf 'remote = "origin"\n%s\n' "$0" >>.wb-local.toml && git commit -qam remote && git push -q origin main`, moreSettings)
	return repo
}

const remotePassword = "opensesame"

// serveOrigin puts origin behind HTTP, where each request goes through intercept.
func serveOrigin(s, repo *sandbox, intercept func(w http.ResponseWriter, r *http.Request, git http.Handler)) *httptest.Server {
	s.run("git", "-C", "origin.git", "config", "http.receivepack", "true")
	backend := &cgi.Handler{
		Path: filepath.Join(s.run("git", "--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, backend) }))
	s.t.Cleanup(server.Close)
	repo.run("git", "remote", "set-url", "origin", fmt.Sprintf("http://ann:%s@%s/origin.git", remotePassword, server.Listener.Addr()))
	return server
}

// wantEnd returns the first entry of a command that must exit with code and leave it in state.
func wantEnd(t *testing.T, p *process, code int, state string) gjson.Result {
	t.Helper()
	got := p.wait()
	output := p.stdout.String() + p.stderr.String()
	entry := gjson.Get(p.stdout.String(), "entries.0")
	require.Equal(t, code, got, output)
	require.Equal(t, state, entry.Get("state").String(), output)
	require.NotContains(t, output, remotePassword)
	return entry
}

func requireLandedOnce(s, repo *sandbox, entry gjson.Result) {
	s.t.Helper()
	origin := s.in("origin.git")
	require.Equal(s.t, origin.run("git", "rev-parse", "main"), entry.Get("landed_commit").String())
	require.Equal(s.t, "1", origin.run("git", "rev-list", "--count", "--merges", "main"))
	require.Equal(s.t, "passed", entry.Get("receipt.checks.0.outcome").String())
	require.Equal(s.t, entry.Get("landed_commit").String(), repo.run("git", "rev-parse", "main"))
	require.Empty(s.t, repo.run("git", "status", "--porcelain"))
}

func isPush(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/git-receive-pack") }

func TestAPushWhoseAnswerIsLostHasLanded(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := remoteRepo(s, "")
		serveOrigin(s, repo, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
			if isPush(r) {
				git.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			git.ServeHTTP(w, r)
		})
		requireLandedOnce(s, repo, wantEnd(t, branchAdding(repo, "feature").start("wb-local", "land", "--json"), 0, "landed"))
	})
}

func TestAnUnknownOutcomeStaysPublishing(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := remoteRepo(s, "")
		var mended atomic.Bool
		serveOrigin(s, repo, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
			if isPush(r) && !mended.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			git.ServeHTTP(w, r)
		})
		feature := branchAdding(repo, "feature")
		first := wantEnd(t, feature.start("wb-local", "land", "--json"), 6, "publishing")
		mended.Store(true)
		entry := wantEnd(t, feature.start("wb-local", "land", "--json"), 0, "landed")
		require.Equal(t, first.Get("id").String(), entry.Get("id").String())
		requireLandedOnce(s, repo, entry)
	})
}

func TestAFailedLoginOrNoNetworkBlocks(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := remoteRepo(s, "")
		server := serveOrigin(s, repo, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
			if r.FormValue("service") == "git-receive-pack" {
				w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			git.ServeHTTP(w, r)
		})
		require.NoError(t, os.WriteFile(s.path("askpass"), []byte("#!/bin/sh\nsleep 600\n"), 0o700))
		repo.run("git", "config", "core.askPass", s.path("askpass"))
		feature := branchAdding(repo, "feature")
		reason := func() string {
			return wantEnd(t, feature.start("wb-local", "land", "--json"), 6, "blocked").Get("reason").String()
		}
		require.Contains(t, reason(), "Authentication failed")
		repo.run("git", "remote", "set-url", "origin", server.URL+"/origin.git")
		require.Contains(t, reason(), "could not read Username")
		server.Close()
		require.Contains(t, reason(), "unable to access")
	})
}

func TestAKillDuringThePushLandsOnce(t *testing.T) {
	for name, hook := range map[string]struct{ path, exit string }{
		"the push is lost":        {"origin.git/hooks/pre-receive", "1"},
		"the push arrives late":   {"origin.git/hooks/pre-receive", "0"},
		"the push has arrived":    {"origin.git/hooks/post-receive", "0"},
		"the local branch is due": {"repo/.git/hooks/reference-transaction", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				repo := remoteRepo(s, "")
				feature := branchAdding(repo, "feature")
				script := fmt.Sprintf("#!/bin/sh\necho yes >../pushing\nwhile test -e \"$0\"; do sleep 0.05; done\nexit %s\n", hook.exit)
				require.NoError(t, os.WriteFile(s.path(hook.path), []byte(script), 0o700))
				land := feature.start("wb-local", "land")
				s.await("pushing")
				require.NoError(t, land.Process.Kill())
				land.wait()
				require.NoError(t, os.Remove(s.path(hook.path)))
				requireLandedOnce(s, repo, wantEnd(t, feature.start("wb-local", "land", "--json"), 0, "landed"))
			})
		})
	}
}

func TestTwoClonesTakeTurns(t *testing.T) {
	t.Parallel()
	pgtest.Need(t)
	db, dir := pgtest.NewDatabase(t), t.TempDir()
	teammate := func(name string) *sandbox {
		user := filepath.Join(dir, "home-of-"+name)
		require.NoError(t, createUser(user))
		return &sandbox{t: t, dir: dir, db: db, env: append(isolatedEnvironment(user), "PATH="+os.Getenv("PATH"), "WB_LOCAL_DB="+db)}
	}
	s := teammate("ann")
	ann := remoteRepo(s, "shared = true")
	s.run("git", "clone", "--quiet", "origin.git", "clone")
	bob := teammate("bob").in("clone")
	land := func(clone *sandbox, branch string, flags ...string) *process {
		note := fmt.Sprintf(`echo %s "${HOME##*-}" >>%s`, branch, shellWord(s.path("ran")))
		return branchAdding(clone, branch).start("wb-local", slices.Concat([]string{"land", "--json", "--check", note}, flags)...)
	}

	// Ann queues and leaves. Bob neither waits for her nor lands for her.
	wantEnd(t, land(ann, "a1", "--no-wait"), 0, "queued")
	wantEnd(t, land(bob, "b1"), 0, "landed")
	require.Equal(t, "b1 bob", s.await("ran"))

	s.run("touch", "hold")
	first := land(ann, "a2")
	s.await("held")
	wantEnd(t, land(bob, "b2", "--timeout", "300ms"), 3, "queued")
	second := land(bob, "b3")
	require.Contains(t, bob.run("wb-local", "status"), "a2")
	require.Contains(t, ann.run("wb-local", "status"), "b2")
	s.run("rm", "hold")
	earlier, later := wantEnd(t, first, 0, "landed"), wantEnd(t, second, 0, "landed")
	require.Less(t, earlier.Get("receipt.token").Int(), later.Get("receipt.token").Int())
	require.Equal(t, "b1 bob\na1 ann\na2 ann\nb2 bob\nb3 bob", s.await("ran"))
	trees := strings.Fields(s.in("origin.git").run("git", "log", "--merges", "--first-parent", "--reverse", "--format=%T", "main"))
	require.Equal(t, strings.Fields(s.await("passed")), trees)
}
