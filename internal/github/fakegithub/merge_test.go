package fakegithub_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
)

func git(repo *fake.Repo, args ...string) (string, error) {
	out, err := exec.Command("git", append([]string{"--git-dir", repo.GitDir()}, args...)...).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// The fake writes objects, and makes the simple merges, without git. So git is the judge.
func TestMergesAgreeWithGit(t *testing.T) {
	_, repo := start(t)
	random := rand.New(rand.NewPCG(1, 2))
	change := func() fake.Files {
		paths := []string{"a", "d.txt", "d/b", "d/e/c", "d0"}
		contents := []string{"", "1\n2\n3\n4\n5\n", "one\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive\n"}
		return fake.Files{paths[random.IntN(len(paths))]: contents[random.IntN(len(contents))]}
	}
	conflicts := 0
	for i := range 60 {
		pull := repo.Propose(fmt.Sprint("topic/", i), change())
		pull.Push(change())
		repo.Push("main", change())
		want, conflict := git(repo, "merge-tree", "--write-tree", "main", pull.Head())
		if err := pull.Merge([]string{"merge", "squash"}[i%2]); conflict != nil {
			require.Error(t, err)
			conflicts++
		} else {
			require.NoError(t, err)
			require.Equal(t, want, repo.Tree("main"))
		}
	}
	require.NotZero(t, conflicts)
	out, err := git(repo, "fsck", "--strict", "--no-dangling")
	require.NoError(t, err, out)
}

func TestRebaseReplaysEachCommit(t *testing.T) {
	_, repo := start(t)
	pull := repo.Propose("a", fake.Files{"a": "first"})
	pull.Push(fake.Files{"a": "second"})
	tip := repo.Push("main", fake.Files{"b": "b"})
	checked := repo.Tree(pull.TrialMerge())
	require.NoError(t, pull.Merge("rebase"))
	require.Equal(t, checked, repo.Tree("main"))
	grandparent, err := git(repo, "rev-parse", "main~2")
	require.NoError(t, err)
	require.Equal(t, tip, grandparent)
}

func TestRulesGuardAMerge(t *testing.T) {
	c, repo := start(t)
	repo.AddRuleset("main", fake.Rules{Strict: true})
	repo.Protect("main", fake.Require("test"))
	pull := repo.Propose("a", fake.Files{"a": "a"})
	old := fmt.Sprintf(`{"sha": %q}`, pull.Head())
	repo.Push("main", fake.Files{"b": "b"})
	require.Equal(t, "behind", c.get("pulls/1").at("mergeable_state"))
	require.Contains(t, c.do("PUT", "pulls/1/merge", old, 405).at("message"), "not up to date")

	c.do("PUT", "pulls/1/update-branch", `{}`, 202)
	c.do("PUT", "pulls/1/merge", old, 409)
	require.Contains(t, c.do("PUT", "pulls/1/merge", `{}`, 405).at("message"), `"test" is expected`)
	repo.Check("a", fake.Check{Name: "test", Conclusion: "failure"})
	c.do("PUT", "pulls/1/merge", `{}`, 405)

	repo.Configure(func(s *fake.Settings) { s.Admin = true })
	landed := c.do("PUT", "pulls/1/merge", `{}`, 200).at("sha")
	require.Equal(t, repo.Tip("main"), landed, "an administrator bypasses classic protection")
}

func TestReadsLag(t *testing.T) {
	c, repo := start(t)
	repo.Configure(func(s *fake.Settings) { s.MergeableLag, s.UpdateLag, s.MergedLag = 1, 1, 1 })
	pull := repo.Propose("a", fake.Files{"a": "a"})
	repo.Push("main", fake.Files{"b": "b"})
	twice := func(field string) []string { return []string{c.get("pulls/1").at(field), c.get("pulls/1").at(field)} }
	require.Equal(t, []string{"", "true"}, twice("mergeable"))

	old := pull.Head()
	c.do("PUT", "pulls/1/update-branch", `{}`, 202)
	heads := twice("head.sha")
	require.Equal(t, []string{old, pull.Head()}, heads)
	require.NotEqual(t, old, pull.Head())

	c.do("PUT", "pulls/1/merge", `{}`, 200)
	require.Equal(t, []string{"open", "closed"}, twice("state"))
}

func TestMergingAStackTakesWhatIsBelow(t *testing.T) {
	c, repo := start(t)
	repo.Stack(repo.Propose("a", fake.Files{"a": "a"}), repo.Propose("b", fake.Files{"b": "b"}), repo.Propose("c", fake.Files{"c": "c"}))
	c.do("PUT", "pulls/2/merge", `{}`, 403)
	c.do("PUT", "pulls/2/merge-async", `{}`, 202)
	require.Equal(t, "ab", repo.File("main", "a")+repo.File("main", "b")+repo.File("main", "c"))
	require.Equal(t, "main", c.get("pulls/3").at("base.ref"))
}

func TestAForksMainIsNotOurs(t *testing.T) {
	c, repo := start(t)
	fork := repo.Fork("ada/app")
	head := fork.Push("main", fake.Files{"a": "a"})
	pull := repo.Open(fake.Proposal{Head: "main", Fork: fork})
	repo.Push("main", fake.Files{"b": "b"})
	require.Equal(t, head, pull.Head())
	require.Equal(t, "ada/app", c.get("pulls/1").at("head.repo.full_name"))
	fork.Configure(func(s *fake.Settings) { s.Hidden = true })
	require.Equal(t, "null", c.get("pulls/1").Get("head.repo").Raw)
}
