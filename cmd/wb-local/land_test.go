package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// landingRepo makes a repository whose check notes each tree that it passes in
// ../passed, and fails on a file named broken. While ../hold exists, the check
// says so in ../held and waits.
func landingRepo(s *sandbox) *sandbox {
	s.run("git", "init", "--quiet", "repo")
	repo := s.in("repo")
	script := fmt.Sprintf(`while test -e %[1]s/hold; do echo yes >%[1]s/held; sleep 0.05; done
if test -e broken; then echo "FAIL: TestBroken"; exit 1; fi
git rev-parse HEAD^{tree} >>%[1]s/passed
`, shellWord(s.dir))
	require.NoError(s.t, os.WriteFile(repo.path("check.sh"), []byte(script), 0o600))
	repo.run("sh", "-c", `echo 'check = "sh check.sh"' >.wb-local.toml && git add . && git commit -qm start`)
	return repo
}

// branchAdding returns a new worktree, on a branch that adds a file of the same name.
func branchAdding(repo *sandbox, name string) *sandbox {
	repo.run("sh", "-c", `git worktree add -q -b $0 ../$0 && cd ../$0 && echo $0 >$0 && git add . && git commit -qm $0`, name)
	return repo.in("../" + name)
}

func requireOnlyCheckedTrees(s, repo *sandbox) {
	trees := strings.Fields(repo.run("git", "log", "--walk-reflogs", "--format=%T", "main"))
	require.Greater(s.t, len(trees), 1)
	require.Subset(s.t, strings.Fields(s.await("passed")), trees[:len(trees)-1])
	require.Empty(s.t, repo.run("git", "status", "--porcelain"))
}

func TestEightWorktreesLandAtOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := landingRepo(s)
		names := []string{"a", "b", "c", "broken", "d", "e", "f", "g"}
		var worktrees []*sandbox
		for _, name := range names {
			worktrees = append(worktrees, branchAdding(repo, name))
		}
		var lands []*process
		for _, worktree := range worktrees {
			lands = append(lands, worktree.start("wb-local", "land", "--json"))
		}
		for i, land := range lands {
			code := land.wait()
			entry := gjson.Get(land.stdout.String(), "entries.0")
			if names[i] == "broken" {
				require.Equal(t, 4, code, land.stderr.String())
				require.Equal(t, "failed", entry.Get("state").String())
				require.Contains(t, land.stderr.String(), "FAIL: TestBroken")
				continue
			}
			require.Zero(t, code, land.stderr.String())
			require.Equal(t, entry.Get("commit").String(), repo.run("git", "rev-parse", entry.Get("landed_commit").String()+"^2"))
		}
		require.Equal(t, ".wb-local.toml a b c check.sh d e f g", strings.Join(strings.Fields(repo.run("git", "ls-tree", "--name-only", "main")), " "))
		require.Equal(t, "8", repo.run("git", "rev-list", "--count", "--first-parent", "main"))
		require.Empty(t, repo.run("git", "for-each-ref", "refs/wb-local"))
		requireOnlyCheckedTrees(s, repo)
	})
}

func TestOnlyCtrlCWithdrawsAnEntry(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := landingRepo(s)
		for name, signal := range map[string]syscall.Signal{"withdrawn": syscall.SIGINT, "killed": syscall.SIGKILL} {
			s.run("sh", "-c", "touch hold && rm -f held")
			land := branchAdding(repo, name).start("wb-local", "land", "--check", ": "+name)
			s.await("held")
			require.NoError(t, land.Process.Signal(signal))
			require.Equal(t, map[string]int{"withdrawn": 130, "killed": -1}[name], land.wait())
			s.run("rm", "hold")
			branchAdding(repo, "after-"+name).run("wb-local", "land")
		}
		require.FileExists(t, repo.path("killed"))
		require.NoFileExists(t, repo.path("withdrawn"))
		requireOnlyCheckedTrees(s, repo)
	})
}

func TestAKillDuringTheSwapLandsOnce(t *testing.T) {
	for _, moment := range []string{"prepared", "committed"} {
		t.Run(moment, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				repo := landingRepo(s)
				feature := branchAdding(repo, "feature")
				hook := repo.path(".git/hooks/reference-transaction")
				script := fmt.Sprintf("#!/bin/sh\ntest $1 = %s || exit 0\necho yes >../swapping\nwhile test -e \"$0\"; do sleep 0.05; done\n", moment)
				require.NoError(t, os.WriteFile(hook, []byte(script), 0o700))
				land := feature.start("wb-local", "land")
				s.await("swapping")
				require.NoError(t, land.Process.Kill())
				require.NoError(t, os.Remove(hook))
				land.wait()

				entry := gjson.Get(feature.run("wb-local", "land", "--json"), "entries.0")
				require.Equal(t, repo.run("git", "rev-parse", "main"), entry.Get("landed_commit").String())
				require.Equal(t, "passed", entry.Get("receipt.checks.0.outcome").String())
				require.Equal(t, "2", repo.run("git", "rev-list", "--count", "--first-parent", "main"))
				requireOnlyCheckedTrees(s, repo)
			})
		})
	}
}
