package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
)

// withVariables returns the sandbox with more in its environment.
func (s *sandbox) withVariables(variables ...string) *sandbox {
	changed := *s
	changed.env = slices.Concat(s.env, variables)
	return &changed
}

// requireError runs a wb-local command that must fail in the given way.
func (s *sandbox) requireError(want code, pattern string, args ...string) {
	s.t.Helper()
	p := s.start("wb-local", append(args, "--json")...)
	require.Equal(s.t, want.exit, p.wait(), "%q: %s", args, &p.stderr)
	require.Equal(s.t, want.name, gjson.Get(p.stdout.String(), "error.code").String(), "%q: %s", args, &p.stderr)
	require.Regexp(s.t, pattern, gjson.Get(p.stdout.String(), "error.message").String())
}

func TestSyncTwiceSpendsNoQuota(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := faketest.New(t)
		s = s.withVariables(hub.Env()...)
		repo := hub.NewRepo("Acme/Widgets")
		repo.Pass(repo.Propose("one", fakegithub.Files{"a": "1"}).Head(), "test")

		first := s.start("wb-local", "sync", "acme/widgets")
		require.Zero(t, first.wait(), &first.stderr)
		require.Equal(t, "Synced Acme/Widgets: 1 open pull request.\n", first.stdout.String())
		require.Contains(t, first.stderr.String(), "Syncing acme/widgets: ")

		spent := hub.Spent()
		second := s.start("wb-local", "sync", "ACME/widgets", "--json")
		require.Zero(t, second.wait(), &second.stderr)
		require.EqualValues(t, 1, gjson.Get(second.stdout.String(), "repositories.0.open_pull_requests").Int())
		require.Equal(t, spent, hub.Spent())

		partial := s.start("wb-local", "sync", "acme/missing", "acme/widgets", "--json")
		require.Equal(t, 1, partial.wait())
		require.JSONEq(t, `["Acme/Widgets", "acme/missing", "not_found"]`,
			gjson.Get(partial.stdout.String(), "[repositories.0.full_name,failures.0.repository,failures.0.code]").Raw)
	})
}

func TestAnInterruptedSyncResumes(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := fakegithub.Start(t.TempDir())
		t.Cleanup(hub.Close)
		s = s.withVariables(hub.Env()...)
		repo := hub.NewRepo("acme/widgets")
		repo.Push("change", fakegithub.Files{"a": "1"})
		for range 130 {
			repo.Open(fakegithub.Proposal{Head: "change"})
		}
		stuck := make(chan struct{}, 1)
		unstick := hub.Intercept(fakegithub.ListPulls, fakegithub.Always, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.URL.Query().Get("page") != "2" {
				next(w, r)
				return
			}
			stuck <- struct{}{}
			<-r.Context().Done()
		})

		interrupted := s.start("wb-local", "sync", "acme/widgets")
		select {
		case <-stuck:
		case <-time.After(hung):
			t.Fatal("the second page was never asked for")
		}
		unstick()
		require.NoError(t, interrupted.Process.Signal(os.Interrupt))
		require.Equal(t, 130, interrupted.wait())
		require.Contains(t, s.run("wb-local", "pr", "list", "--repo=acme/widgets"), "100 open pull requests in acme/widgets so far. The list is incomplete")

		before := len(hub.Requests(fakegithub.ListPulls))
		require.Equal(t, "Synced acme/widgets: 130 open pull requests.", s.run("wb-local", "sync", "acme/widgets"))
		require.Regexp(t, `[?&]page=2`, hub.Requests(fakegithub.ListPulls)[before].URL)
	})
}

func TestSyncWaitsOutARateLimit(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := faketest.New(t)
		s = s.withVariables(hub.Env()...)
		hub.NewRepo("acme/widgets").Propose("one", fakegithub.Files{"a": "1"})
		hub.Fail(fakegithub.GetRepo, 1, fakegithub.SecondaryLimit(http.StatusTooManyRequests, time.Second))

		p := s.start("wb-local", "sync", "acme/widgets")
		require.Zero(t, p.wait(), &p.stderr)
		require.Contains(t, p.stderr.String(), "waiting for GitHub's rate limit until ")

		hub.SetQuota(fakegithub.Quota{Limit: 5000, Reset: time.Now().Add(time.Hour)})
		s.requireError(codeTimeout, "gave up after 100ms", "sync", "acme/widgets", "--timeout=100ms")
	})
}

func TestSyncAsAnApp(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := faketest.New(t)
		hub.NewRepo("acme/widgets")
		require.NoError(t, os.WriteFile(s.path("key.pem"), fakegithub.AppKey(), 0o600))
		s = s.withVariables("WB_LOCAL_GITHUB_API="+hub.URL+"/api/v3", fmt.Sprint("WB_LOCAL_GITHUB_APP_ID=", fakegithub.AppID))
		s.requireError(codeSettings, "WB_LOCAL_GITHUB_KEY_FILE", "sync", "acme/widgets")

		s = s.withVariables(fmt.Sprint("WB_LOCAL_GITHUB_INSTALLATION_ID=", fakegithub.InstallationID), "WB_LOCAL_GITHUB_KEY_FILE=key.pem")
		require.Equal(t, "Synced acme/widgets: 0 open pull requests.", s.run("wb-local", "sync", "acme/widgets"))
	})
}

func TestGitHubErrorsNameTheirCause(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := faketest.New(t)
		hub.NewRepo("acme/widgets")
		s = s.withVariables(hub.Env()...)
		token := func(value string) *sandbox {
			return s.withVariables("PATH="+t.TempDir(), "GH_TOKEN=", "GITHUB_TOKEN=", "GITHUB_ENTERPRISE_TOKEN=", "GH_ENTERPRISE_TOKEN="+value)
		}
		fresh := strings.Fields("pr list --repo acme/widgets --fresh")

		s.requireError(codeUsage, "OWNER/REPO", "sync")
		s.requireError(codeUsage, "OWNER/REPO", "sync", "widgets")
		s.requireError(codeUsage, "--repo OWNER/REPO", "pr", "list")
		s.requireError(codeUsage, "not the number", "pr", "show", "0")
		s.requireError(codeNotMirrored, "run `wb-local sync acme/widgets`", "pr", "list", "--repo=acme/widgets")
		token("").requireError(codeNoToken, "gh auth login", "sync", "acme/widgets")
		token("wrong").requireError(codeRefused, "401.*wrong or have expired", "sync", "acme/widgets")
		s.requireError(codeNotOnGitHub, "^acme/missing: not found, or the token has no access", "sync", "acme/missing")
		s.requireError(codeNotOnGitHub, "^acme/widgets#9: not found", "pr", "show", "9", "--repo=acme/widgets", "--fresh")

		reconnect := hub.Fail(fakegithub.AnyRoute, fakegithub.Always, fakegithub.Fault{})
		s.requireError(codeUnreachable, "cannot reach 127.0.0.1", fresh...)
		reconnect()
		hub.SetQuota(fakegithub.Quota{Limit: 5000, Reset: time.Now().Add(time.Hour)})
		s.requireError(codeRateLimited, `rate limit is reached until \d\d:\d\d:\d\d`, fresh...)
	})
}
