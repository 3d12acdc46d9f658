package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
)

// protectedRepo points the sandbox at a fake GitHub, whose acme/app requires the check ci on main.
func protectedRepo(s *sandbox) (*fake.Server, *fake.Repo) {
	hub := faketest.New(s.t)
	s.env = append(append(s.env, hub.Env()...), "WB_LOCAL_GITHUB_POLL=20ms")
	repo := hub.NewRepo("acme/app")
	repo.Protect("main", fake.Require("ci"))
	return hub, repo
}

func (s *sandbox) cloneOf(name, url string) *sandbox {
	s.run("sh", "-ec", `git init -q $0; cd $0; git commit -q --allow-empty -m First; git remote add origin $1`, name, url)
	return s.in(name)
}

func (s *sandbox) awaitStatus(path, want string) {
	s.t.Helper()
	require.Eventually(s.t, func() bool {
		return gjson.Get(s.run("wb-local", "status", "--json"), path).String() == want
	}, hung, 20*time.Millisecond, "%s never was %s", path, want)
}

func TestTwoPRLandsTakeTurns(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		_, repo := protectedRepo(s)
		one, two := repo.Propose("one", fake.Files{"1": "1"}), repo.Propose("two", fake.Files{"2": "2"})
		repo.Pass(two.Head(), "ci")
		ssh, https := s.cloneOf("ssh", "git@github.com:acme/app.git"), s.cloneOf("https", "https://github.com/Acme/App")

		first := ssh.start("wb-local", "pr", "land", "1", "--json")
		ssh.awaitStatus("entries.0.state", "checking")
		second := https.start("wb-local", "pr", "land", "2", "--json")
		ssh.awaitStatus("lanes.#.waiters|@flatten|#", "1")
		require.False(t, two.State().Merged)
		repo.OnPush(func(_, sha string) { repo.Pass(sha, "ci") })
		repo.Pass(one.Head(), "ci")

		for p, pull := range map[*process]*fake.Pull{first: one, second: two} {
			require.Zero(t, p.wait(), p.stderr.String())
			entry := gjson.Get(p.stdout.String(), "entries.0")
			require.Equal(t, pull.State().MergeCommit, entry.Get("landed_commit").String())
			require.Equal(t, pull.Head(), entry.Get("receipt.checks.0.commit").String())
			require.Equal(t, repo.Tree(pull.Head()), repo.Tree(pull.State().MergeCommit))
		}
		require.Contains(t, second.stderr.String(), "waiting at place 1 in line")
		require.Equal(t, "12", repo.File("main", "1")+repo.File("main", "2"))

		// The lane is the one that land and lane run take in these clones.
		ssh.run("wb-local", "lane", "acquire", "--session=other")
		repo.Propose("three", fake.Files{"3": "3"})
		https.run("wb-local", "pr", "land", "3", "--no-wait")
		third := https.start("wb-local", "drain")
		ssh.awaitStatus(`lanes.#(repository=="github.com/acme/app").waiters.#`, "1")
		ssh.run("wb-local", "lane", "release", "--session=other")
		require.Zero(t, third.wait(), third.stderr.String())
	})
}

func TestPRLandSurvivesAKillAroundTheMerge(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub, repo := protectedRepo(s)
		repo.OnPush(func(_, sha string) { repo.Pass(sha, "ci") })
		for _, merged := range []bool{false, true} {
			for _, resume := range []string{"pr land NUMBER --repo acme/app", "wait ID", "drain"} {
				name := fmt.Sprint("topic", len(repo.Pulls()))
				pull := repo.Propose(name, fake.Files{name: "x"})
				number, tip := fmt.Sprint(pull.Number), repo.Push("main", fake.Files{"moved": name})
				victim := make(chan *process, 1)
				hub.Intercept(fake.Merge, 1, func(_ http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
					if merged {
						next(httptest.NewRecorder(), r)
					}
					_ = (<-victim).Process.Kill()
				})
				land := s.start("wb-local", "pr", "land", number, "--repo", "acme/app", "--strategy", "squash")
				victim <- land
				require.Equal(t, -1, land.wait(), land.stderr.String())
				require.Equal(t, merged, pull.State().Merged)

				id := gjson.Get(s.run("wb-local", "status", "--json"), "entries.0.id").String()
				require.Equal(t, "publishing", gjson.Get(s.run("wb-local", "cancel", id, "--json"), "entries.0.state").String())
				calls := len(hub.Requests(fake.Merge))
				args := strings.Fields(strings.NewReplacer("NUMBER", number, "ID", id).Replace(resume) + " --json")
				entry := gjson.Get(s.run("wb-local", args...), "entries.0")
				require.Equal(t, id, entry.Get("id").String())
				require.Equal(t, repo.Tip("main"), entry.Get("landed_commit").String())
				require.Equal(t, repo.Tree("main"), entry.Get("receipt.checks.0.tree").String())
				require.Equal(t, tip, s.run("git", "--git-dir", repo.GitDir(), "rev-parse", "main^"))
				require.Equal(t, merged, calls == len(hub.Requests(fake.Merge)))
			}
		}
	})
}

func TestPRLandExitCodes(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub, repo := protectedRepo(s)
		land := func(exit int, says string, args ...string) gjson.Result {
			t.Helper()
			p := s.start("wb-local", append([]string{"pr", "land", "--repo=acme/app", "--json"}, args...)...)
			require.Equal(t, exit, p.wait(), p.stderr.String())
			require.Contains(t, p.stderr.String(), says)
			return gjson.Parse(p.stdout.String())
		}
		pull := repo.Propose("feature", fake.Files{"a": "a"})
		land(1, "#9: not found", "9")
		land(2, "not the number", "feature")
		land(3, "gave up waiting", "1", "--timeout=300ms")
		repo.Status("feature", "ci", "failure")
		land(4, "then run: wb-local pr land 1 --repo acme/app", "1")
		pull.SetDraft(true)
		land(6, "#1 (feature): blocked: it is a draft", "1")
		pull.SetDraft(false)

		repo.Propose("rival", fake.Files{"a": "other"})
		repo.Status("feature", "ci", "success")
		hub.Before(fake.Merge, func() { repo.Push("main", fake.Files{"b": "b"}) })
		id := land(1, "which was not checked", "1").Get("entries.0.id").String()
		require.Regexp(t, `(?s)landed.*#1 \(feature\).*Unchecked +`+repo.Tree("main")+`.*On GitHub +ci`, s.run("wb-local", "show", id))
		require.Regexp(t, `#1 \(feature\) +landed .*was not checked`, s.run("wb-local", "status"))
		land(5, "conflicts with main", "2")

		repo.SetBranch("free", "main")
		repo.Propose("unchecked", fake.Files{"c": "c"}).Retarget("free")
		require.Equal(t, "settings", land(2, "--no-check", "3").Get("error.code").String())
		land(0, "#3 (unchecked): landed on free", "3", "--no-check")
	})
}
