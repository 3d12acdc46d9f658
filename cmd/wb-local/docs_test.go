package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
)

func manual(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../docs/*.md"} {
		paths, _ := filepath.Glob(pattern)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			pages[path] = string(text)
		}
	}
	return pages
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// TestTheManualsCommandsRun runs the wb-local lines of each sh block, in a
// repository that has what they speak of.
func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	for path, text := range manual(t) {
		for i, block := range captures("(?s)```sh\n(.*?)```", text) {
			lines := captures(`(?m)^((?:.*\| )?wb-local .*)$`, block)
			if len(lines) == 0 {
				continue
			}
			t.Run(fmt.Sprint(filepath.Base(path), "/", i), func(t *testing.T) {
				t.Parallel()
				repo := manualRepo(t, block)
				for _, line := range lines {
					if strings.Contains(line, "k3vq") {
						line = strings.ReplaceAll(line, "k3vq", gjson.Get(repo.run("wb-local", "status", "--json"), "entries.0.id").String())
					}
					if strings.HasPrefix(line, "wb-local serve") { // it would not end
						line = strings.Replace(line, "serve", "serve --help", 1)
					}
					repo.run("sh", "-c", line)
				}
			})
		}
	}
}

func manualRepo(t *testing.T, block string) *sandbox {
	user := t.TempDir()
	require.NoError(t, createUser(user))
	s := &sandbox{t: t, dir: t.TempDir(), env: append(isolatedEnvironment(user), "PATH="+os.Getenv("PATH"))}
	s.run("sh", "-ec", `
		git init -q --bare origin.git; git init -q repo; cd repo
		echo 'module example.com/m' >go.mod; echo 'package m' >m.go; echo words >README.md
		echo '#!/bin/sh' >deploy.sh; chmod +x deploy.sh
		case $0 in *'wb-local init'*) ;; *) echo 'check = "true"' >.wb-local.toml ;; esac
		git add .; git commit -qm start; git remote add origin ../origin.git; git push -q origin main
		for branch in fix-parser mend-settings; do git switch -qc $branch main; touch $branch; git add .; git commit -qm $branch; done`, block)
	repo := s.in("repo")
	if cache, err := os.UserCacheDir(); err == nil { // for a check that runs go
		repo.env = append(repo.env, "GOCACHE="+filepath.Join(cache, "go-build"))
	}
	if strings.Contains(block, "wb-local pr ") || strings.Contains(block, "wb-local sync") {
		hub := faketest.New(t)
		widgets := hub.NewRepo("acme/widgets")
		widgets.Protect("main", fakegithub.Require("ci"))
		widgets.OnPush(func(_, sha string) { widgets.Pass(sha, "ci") })
		for number := 1; number <= 43; number++ {
			if pull := widgets.Propose(fmt.Sprint("b", number), fakegithub.Files{fmt.Sprint(number): ""}); number < 42 {
				pull.Close()
			}
		}
		repo.env = append(append(repo.env, hub.Env()...), "WB_LOCAL_GITHUB_POLL=20ms")
		repo.run("git", "remote", "set-url", "origin", "git@github.com:acme/widgets.git")
	}
	return repo
}

func TestTheManualNamesOnlyWhatExists(t *testing.T) {
	var source strings.Builder
	require.NoError(t, filepath.WalkDir("../..", func(path string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			text, _ := os.ReadFile(path)
			source.Write(text)
		}
		return err
	}))
	for path, text := range manual(t) {
		for _, link := range captures(`\]\(([^):#]+)[#)]`, text) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link))
			assert.NoError(t, err, path)
		}
		for _, test := range captures("`(Test\\w+)`", text) {
			assert.True(t, strings.Contains(source.String(), "func "+test+"("), "%s names %s", path, test)
		}
		for _, line := range captures("`wb-local ([a-z][^`]*)`", text) {
			cmd, _, err := newRootCommand(&app{}).Find(strings.Fields(line))
			if !assert.NoError(t, err, path) || !assert.True(t, cmd.HasParent(), "%s: %s", path, line) {
				continue
			}
			for _, flag := range captures(` --([a-z][a-z-]+)`, line) {
				assert.True(t, flag == "help" || cmd.Flag(flag) != nil, "%s: %s", path, line)
			}
		}
	}
}
