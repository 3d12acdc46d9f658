package git

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git/gittest"
)

type build func(*Worktree, context.Context, *Divergence, Stamp) (Commit, error)

var (
	squash build = (*Worktree).Squash
	rebase build = (*Worktree).Rebase
	merge  build = func(w *Worktree, ctx context.Context, d *Divergence, stamp Stamp) (Commit, error) {
		tree, err := w.MergedTree(ctx, d)
		if err != nil || tree == d.onto.Tree {
			return d.onto, err
		}
		return w.repo.CommitTree(ctx, tree, []ObjectID{d.onto.ID, d.commit}, stamp.By, "merge")
	}
	copiers = map[string]build{"squash": squash, "rebase": rebase}
	builds  = map[string]build{"squash": squash, "rebase": rebase, "merge": merge}
)

func eachBuild(t *testing.T, among map[string]build, test func(*testing.T, build)) {
	t.Parallel()
	for name, how := range among {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, how) })
	}
}

// tryToPut moves main to the branch built on it, as the branch's own identity.
func tryToPut(t *testing.T, how build, branch, main gittest.Checkout) error {
	repo := open(t, branch)
	by, err := repo.Identity(t.Context())
	require.NoError(t, err)
	target, err := repo.Branch(t.Context(), BranchRef("main"))
	require.NoError(t, err)
	d, err := repo.Diverge(t.Context(), target.Tip, head(branch))
	require.NoError(t, err)
	built, err := how(claim(t, main, t.TempDir()), t.Context(), d, Stamp{Target: target.Ref, By: by, Trailer: "Entry: 1"})
	if err == nil {
		require.EqualValues(t, main.Git("rev-parse", string(built.ID)+"^{tree}"), built.Tree)
		main.Git("merge", "--ff-only", string(built.ID))
	}
	return err
}

func put(t *testing.T, how build, branch, main gittest.Checkout) {
	t.Helper()
	require.NoError(t, tryToPut(t, how, branch, main))
}

func commitAs(c gittest.Checkout, author, message string, content files) {
	c.Write(content)
	c.Git("add", "--all")
	c.Git("commit", "--allow-empty", "--author="+author, "--date=@86400 +0530", "--message="+message)
}

// parted returns main and a branch with no commit of its own, which main is ahead of.
func parted(t *testing.T) (main, branch gittest.Checkout) {
	main = gittest.New(t, files{"a": "0\n"})
	branch = main.Worktree("-b", "feature")
	main.Commit(files{"elsewhere": ""})
	return main, branch
}

func TestSquashCreditsEveryAuthor(t *testing.T) {
	t.Parallel()
	main, feature := parted(t)
	commitAs(feature, "Zoë <z@x>", "First\n\nWhy.\n\nCo-authored-by: Cy <c@x>", files{"a": "1\n"})
	commitAs(feature, "Bo <b@x>", "Second\n\nco-authored-by: Cy <c@x>\nFixes: 7", files{"a": "2\n"})
	put(t, squash, feature, main)
	require.Equal(t, strings.Join([]string{
		"Zoë <z@x> 86400 +0530, by Test", "First", "", "Why.", "", "* Second", "",
		"Co-authored-by: Cy <c@x>", "Fixes: 7", "Co-authored-by: Bo <b@x>",
		sourceTrailer + feature.Git("rev-parse", "HEAD^"), sourceTrailer + string(head(feature)), "Entry: 1",
	}, "\n"), main.Git("log", "-1", "--date=raw", "--format=%an <%ae> %ad, by %cn%n%B"))
	require.Equal(t, "3", main.Git("rev-list", "--count", "HEAD"))
}

func TestRebaseAgreesWithGit(t *testing.T) {
	t.Parallel()
	main, feature := parted(t)
	commitAs(feature, "Al <a@x>", "Picked already", files{"a": "1\n"})
	main.Git("cherry-pick", "feature")
	commitAs(feature, "Zoë <z@x>", "Same line\n\nCo-authored-by: Cy <c@x>", files{"a": "2\n"})
	commitAs(feature, "Bo <b@x>", "Empty on purpose", nil)
	feature.Git("mv", "a", "b")
	feature.Git("-c", "i18n.commitEncoding=latin1", "commit", "--message=Caf\xe9")
	byGit := feature.Worktree("--detach")
	byGit.Git("rebase", "main")

	put(t, rebase, feature, main)
	log := []string{"log", "--date=raw", "--format=%T %an %ae %ad %cn %s %(trailers:key=Co-authored-by)"}
	require.Equal(t, byGit.Git(log...), main.Git(log...))
}

func TestRebaseKeepsCommitsThatAreOnTheTipAlready(t *testing.T) {
	t.Parallel()
	main := gittest.New(t, nil)
	feature := main.Branch("feature", files{"a": ""})
	put(t, rebase, feature, main)
	require.Equal(t, head(feature), head(main))
}

func TestRebaseFlattensOnlyMergesThatHoldNoEdits(t *testing.T) {
	t.Parallel()
	main, feature := parted(t)
	feature.Commit(files{"b": ""})
	feature.Git("merge", "--no-edit", "main")
	edited := feature.Worktree("--detach")
	edited.Write(files{"a": "only in the merge\n"})
	edited.Git("commit", "--all", "--amend", "--no-edit")

	require.ErrorIs(t, tryToPut(t, rebase, edited, main), ErrEditsInMerge)
	put(t, rebase, feature, main)
	require.Empty(t, main.Git("rev-list", "--merges", "HEAD"))
	require.FileExists(t, filepath.Join(main.Dir, "b"))
}

func TestAConflictNamesItsFiles(t *testing.T) {
	eachBuild(t, builds, func(t *testing.T, how build) {
		main, feature := parted(t)
		feature.Commit(files{"b": ""})
		feature.Commit(files{"a": "theirs\n"})
		main.Commit(files{"a": "ours\n"})
		main.Git("config", "pull.twohead", "ours") // under which git merge would drop the branch
		require.Equal(t, &ConflictError{Paths: []string{"a"}}, tryToPut(t, how, feature, main))
	})
}

func TestWhatWasCopiedIsNeverAppliedAgain(t *testing.T) {
	eachBuild(t, copiers, func(t *testing.T, first build) {
		main, feature := parted(t)
		feature.Commit(files{"a": "1\n"})
		earlier := feature.Worktree("--detach")
		feature.Commit(files{"a": "2\n", "b": ""})
		put(t, first, feature, main)
		main.Git("rm", "b")
		main.Commit(files{"a": "edited since\n"})

		before := head(main)
		for _, again := range builds {
			put(t, again, feature, main)
			put(t, again, earlier, main)
			require.Equal(t, before, head(main))
		}
	})
}

func TestABranchThatGrewLandsOnlyTheNewPart(t *testing.T) {
	eachBuild(t, builds, func(t *testing.T, how build) {
		main, feature := parted(t)
		commitAs(feature, "Old <o@x>", "Old", files{"a": "1\n"})
		put(t, squash, feature, main)
		main.Commit(files{"a": "edited since\n"})
		feature.Commit(files{"b": ""})
		put(t, how, feature, main)
		require.Equal(t, "Test", main.Git("log", "-1", "--format=%an"))
		require.Equal(t, "edited since\n", main.Read("a"))

		feature.Git("merge", "--no-edit", "--strategy-option=theirs", "main") // brings its own copies back in
		feature.Commit(files{"a": "3\n"})
		main.Commit(files{"c": ""})
		put(t, how, feature, main)
		require.Equal(t, "3\n", main.Read("a"))
		require.Equal(t, "Test", main.Git("log", "-1", "--format=%an"))
	})
}

func TestAStackOnTheMiddleOfACopiedBranch(t *testing.T) {
	eachBuild(t, builds, func(t *testing.T, how build) {
		for _, first := range copiers {
			main, lower := parted(t)
			lower.Commit(files{"a": "lower\n", "scratch": ""})
			upper := lower.Worktree("-b", "upper")
			upper.Git("rm", "scratch")
			upper.Commit(files{"a": "upper\n"})
			lower.Commit(files{"more": "more"})
			put(t, first, lower, main)
			put(t, how, upper, main)
			require.Equal(t, "a\nelsewhere\nmore", main.Git("ls-files"))
			require.Equal(t, "upper\n", main.Read("a"))
		}
	})
}

func TestACherryPickedCopyVouchesOnlyForItself(t *testing.T) {
	t.Parallel()
	main, feature := parted(t)
	feature.Commit(files{"first": "1"})
	feature.Commit(files{"second": "2"})
	before := head(main)
	put(t, rebase, feature, main)
	second := head(main)
	main.Git("reset", "--hard", string(before))
	main.Git("cherry-pick", string(second))
	put(t, squash, feature, main)
	require.Equal(t, "1", main.Read("first"))
}

func TestPublishedCommitsAreNotRewritten(t *testing.T) {
	eachBuild(t, copiers, func(t *testing.T, how build) {
		main, feature := parted(t)
		feature.Commit(files{"published": ""})
		main.Git("update-ref", "refs/remotes/origin/main", "feature")
		feature.Commit(files{"mine": "mine"})
		require.ErrorContains(t, tryToPut(t, how, feature, main), "already on origin/main")

		main.Git("remote", "add", "hub", main.Dir)
		main.Git("update-ref", "refs/remotes/hub/trunk", "feature^")
		main.Git("branch", "--set-upstream-to=hub/trunk")
		require.ErrorContains(t, tryToPut(t, how, feature, main), "already on hub/trunk")

		main.Git("merge", "--no-edit", "hub/trunk")
		put(t, how, feature, main)
	})
}

func TestEveryCommitIsSigned(t *testing.T) {
	eachBuild(t, builds, func(t *testing.T, how build) {
		main := gittest.New(t, nil)
		feature := main.Branch("feature", files{"a": "1"})
		feature.Commit(files{"a": "2"})
		keygen := func(name, passphrase string) {
			out, err := exec.CommandContext(t.Context(), "ssh-keygen", "-t", "ed25519", "-N", passphrase, "-f", filepath.Join(feature.Dir, name)).CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
		keygen("key", "")
		keygen("locked", "passphrase")
		feature.Write(files{"signers": "test@example.com " + feature.Read("key.pub")})
		main.Git("config", "gpg.ssh.allowedSignersFile", filepath.Join(feature.Dir, "signers"))
		main.Git("config", "extensions.worktreeConfig", "true")
		feature.Git("config", "--worktree", "commit.gpgsign", "true")
		feature.Git("config", "--worktree", "gpg.format", "ssh")

		for _, bad := range []string{"missing", "locked"} {
			feature.Git("config", "--worktree", "user.signingkey", bad)
			require.ErrorContains(t, tryToPut(t, how, feature, main), "cannot sign as Test")
		}
		before := head(main)
		feature.Git("config", "--worktree", "user.signingkey", "key")
		put(t, how, feature, main)
		require.Regexp(t, `^G(\nG)?$`, main.Git("log", "--first-parent", "--format=%G?", string(before)+".."))
	})
}

func TestReplacementsAndIgnoredSubmodulesHideNothing(t *testing.T) {
	eachBuild(t, builds, func(t *testing.T, how build) {
		main, feature := parted(t)
		main.Git("config", "diff.ignoreSubmodules", "all")
		feature.Git("update-index", "--add", "--cacheinfo", "160000,"+string(head(main))+",lib")
		feature.Git("commit", "--allow-empty", "--message=Add a submodule")
		main.Git("replace", "--graft", "main", "feature")
		repo := open(t, main)
		target, err := repo.Branch(t.Context(), BranchRef("main"))
		require.NoError(t, err)
		d, err := repo.Diverge(t.Context(), target.Tip, head(feature))
		require.NoError(t, err)
		built, err := how(claim(t, main, t.TempDir()), t.Context(), d, Stamp{Target: target.Ref, By: Identity{Name: "Test"}})
		require.NoError(t, err)
		require.Contains(t, main.Git("ls-tree", string(built.Tree)), "lib")
	})
}
