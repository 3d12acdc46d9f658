package main

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
)

func withoutAges(text string) string {
	text = regexp.MustCompile(`; checks and reviews are up to \w+ old`).ReplaceAllString(text, "")
	return regexp.MustCompile(`as of \w+ ago`).ReplaceAllString(text, "as of AGE")
}

func TestListAndShowAnswerFromTheMirror(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := faketest.New(t)
		repo := hub.NewRepo("acme/widgets")
		fix := repo.Propose("fix", fakegithub.Files{"a": "1"})
		fix.Retitle("Fix \x1b[2J\tit")
		fix.Review("ada", "APPROVED")
		repo.Pass(fix.Head(), "lint")
		repo.Status(fix.Head(), "deploy", "failure")
		fork := repo.Fork("bo/widgets")
		fork.Push("main", fakegithub.Files{"b": "2"})
		repo.Open(fakegithub.Proposal{Head: "main", Fork: fork, Title: "文档", Author: "bo", Draft: true})

		s.run("git", "init", "--quiet")
		s.run("git", "remote", "add", "origin", "git@git.example:Acme/widgets.git")
		s.withVariables(hub.Env()...).run("wb-local", "sync")

		requests := len(hub.Requests())
		s = s.withVariables("WB_LOCAL_GITHUB_API=" + hub.URL) // and no token
		require.Equal(t, `PR  TITLE            AUTHOR   BRANCH   STATE  CHECKS   REVIEW
#2  文档             bo       bo:main  draft  none     none
#1  Fix \x1b[2J\tit  octocat  fix      open   failing  approved

2 open pull requests in acme/widgets, as of AGE.`, withoutAges(s.run("wb-local", "pr", "list")))

		shown := withoutAges(s.run("wb-local", "pr", "show", "#1"))
		require.Contains(t, shown, `acme/widgets#1: Fix \x1b[2J\tit
  State   open (as of AGE)
  Author  octocat
  Branch  fix at `+fix.Head()[:10]+`, into main
  Merge   clean (as of AGE)
  Review  approved (as of AGE)
  Checks  failing (as of AGE)
          deploy  failure`)
		require.Contains(t, shown, "lint    success")

		listed := s.run("wb-local", "pr", "list", "--json")
		require.Equal(t, "Fix \x1b[2J\tit", gjson.Get(listed, "pull_requests.1.title").String())
		require.False(t, gjson.Get(listed, "repository.listed_at").Time().IsZero())
		s.requireError(codeNotMirrored, "acme/widgets#3 is not in the mirror; add --fresh", "pr", "show", "3")
		require.Len(t, hub.Requests(), requests)
	})
}

func TestFreshNeedsNoServeAndNoSync(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := faketest.New(t)
		s = s.withVariables(hub.Env()...)
		repo := hub.NewRepo("acme/widgets")
		first := repo.Propose("first", fakegithub.Files{"a": "1"})
		pulls := func(fields string, args ...string) string {
			t.Helper()
			out := s.run("wb-local", append([]string{"pr", "--repo=acme/widgets", "--json"}, args...)...)
			return gjson.Get(out, "pull_requests.#.["+fields+"]").Raw
		}
		require.JSONEq(t, `[[1, "none"]]`, pulls("number,checks.outcome", "list", "--fresh"))

		repo.Pass(first.Push(fakegithub.Files{"a": "2"}), "test")
		require.JSONEq(t, `[["none"]]`, pulls("checks.outcome", "show", "1"))
		require.JSONEq(t, `[["passing"]]`, pulls("checks.outcome", "show", "1", "--fresh"))

		require.NoError(t, first.Merge("merge"))
		repo.Pass(repo.Propose("second", fakegithub.Files{"b": "1"}).Head(), "test")
		require.JSONEq(t, `[[2, "passing"]]`, pulls("number,checks.outcome", "list", "--fresh"))
		require.JSONEq(t, `[[2, "open"], [1, "merged"]]`, pulls("number,state", "list", "--all"))

		repo.Configure(func(settings *fakegithub.Settings) { settings.Hidden = true })
		s.requireError(codeNotOnGitHub, "no access", "pr", "list", "--repo=acme/widgets", "--fresh")
		require.JSONEq(t, `[[2]]`, pulls("number", "list"))
	})
}
