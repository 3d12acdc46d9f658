package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALandingWaitsForAnOperationOnTheTarget(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ begin, end string }{
		"a merge":  {"git merge --no-ff --no-commit other", "git commit -qm merged"},
		"a rebase": {"! git rebase --exec false other", "git rebase --continue"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				repo := landingRepo(s)
				branchAdding(repo, "other")
				repo.run("sh", "-ec", "touch mine; git add mine; git commit -qm mine")
				feature := branchAdding(repo, "feature")
				repo.run("sh", "-c", c.begin)

				land := feature.start("sh", "-c", "exec wb-local land 2>../progress")
				s.run("sh", "-c", `until grep -qs "$0" progress; do sleep 0.05; done`, "main is in the middle of "+name)
				require.NoFileExists(t, repo.path("feature"))
				repo.run("sh", "-c", c.end)

				require.Zero(t, land.wait(), s.await("progress"))
				repo.run("git", "merge-base", "--is-ancestor", "other", "main^")
				require.FileExists(t, repo.path("feature"))
				require.Contains(t, s.await("passed"), repo.run("git", "rev-parse", "main^{tree}"))
				require.Empty(t, repo.run("git", "status", "--porcelain"))
			})
		})
	}
}

func TestAnOperationThatStaysOpenBlocksTheEntry(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := landingRepo(s)
		branchAdding(repo, "other")
		feature := branchAdding(repo, "feature")
		repo.run("git", "merge", "--no-ff", "--no-commit", "other")
		land := feature.start("wb-local", "land")
		require.Equal(t, 6, land.wait())
		require.Regexp(t, "in the middle of a merge in .*; finish or abort it", land.stdout.String())
		require.Equal(t, "A  other", repo.run("git", "status", "--porcelain"))
	})
}
