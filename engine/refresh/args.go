// Package refresh names the ten kinds that keep a copy of GitHub fresh, and
// gives each its typed arguments. Arguments are pointers, never entity data, and
// are spelt out whole in the key: equal arguments coalesce.
package refresh

import (
	"fmt"

	"github.com/wb-local/wb-local/engine"
)

// The ten kinds.
const (
	KindRefreshPR              engine.Kind = "refresh_pr"
	KindRefreshRepository      engine.Kind = "refresh_repository"
	KindRefreshRepoRules       engine.Kind = "refresh_repo_rules"
	KindRefreshStack           engine.Kind = "refresh_stack"
	KindRefreshChecks          engine.Kind = "refresh_checks"
	KindRefreshBranch          engine.Kind = "refresh_branch"
	KindReconcileBranchPage    engine.Kind = "reconcile_branch_page"
	KindResolveStackMembership engine.Kind = "resolve_stack_membership"
	KindBackfillRepoPage       engine.Kind = "backfill_repo_page"
	KindBackfillInstallation   engine.Kind = "backfill_installation_page"
)

// ObserveDefaultBranchHead asks a repository's refresh to read the tip of its
// default branch too, since pushes can be reported out of order.
const ObserveDefaultBranchHead engine.Flags = 1

// Repo is a repository's full name, "owner/name". It holds no colon.
type Repo string

// Phase is a step of a backfill. It holds no colon.
type Phase string

// Args are the arguments of any kind that can be signalled. Branch pages cannot:
// see [FanOut].
type Args interface {
	Signal() engine.Signal
}

func signal(kind engine.Kind, format string, fields ...any) engine.Signal {
	return engine.Signal{Kind: kind, Key: fmt.Sprintf(format, fields...)}
}

// PRArgs points at a pull request.
type PRArgs struct {
	Repo   Repo
	Number int
}

// Signal implements [Args].
func (a PRArgs) Signal() engine.Signal { return signal(KindRefreshPR, "pr:%s:%d", a.Repo, a.Number) }

// StackMembershipArgs points at a pull request whose stack is in question.
type StackMembershipArgs PRArgs

// Signal implements [Args].
func (a StackMembershipArgs) Signal() engine.Signal {
	return signal(KindResolveStackMembership, "pr:%s:%d", a.Repo, a.Number)
}

// RepositoryArgs points at a repository.
type RepositoryArgs struct {
	Repo                     Repo
	ObserveDefaultBranchHead bool // a flag, and so no part of the key
}

// Signal implements [Args].
func (a RepositoryArgs) Signal() engine.Signal {
	s := signal(KindRefreshRepository, "repo:%s:metadata", a.Repo)
	if a.ObserveDefaultBranchHead {
		s.Flags = ObserveDefaultBranchHead
	}
	return s
}

// RepoRulesArgs points at a repository's rules.
type RepoRulesArgs struct{ Repo Repo }

// Signal implements [Args].
func (a RepoRulesArgs) Signal() engine.Signal {
	return signal(KindRefreshRepoRules, "repo_rules:%s:rules", a.Repo)
}

// StackArgs points at a stack of pull requests.
type StackArgs struct {
	Repo   Repo
	Number int
}

// Signal implements [Args].
func (a StackArgs) Signal() engine.Signal {
	return signal(KindRefreshStack, "stack:%s:%d", a.Repo, a.Number)
}

// ChecksArgs points at the checks of a commit.
type ChecksArgs struct {
	Repo Repo
	SHA  string
}

// Signal implements [Args].
func (a ChecksArgs) Signal() engine.Signal {
	return signal(KindRefreshChecks, "checks:%s:%s", a.Repo, a.SHA)
}

// BranchArgs points at a branch, and so at what depends on it.
type BranchArgs struct {
	Repo   Repo
	Branch string
}

// Signal implements [Args].
func (a BranchArgs) Signal() engine.Signal {
	return signal(KindRefreshBranch, "branch:%s:%s", a.Repo, a.Branch)
}

// BackfillRepoPageArgs points at one page of a repository's backfill.
type BackfillRepoPageArgs struct {
	InstallationID int64
	Repo           Repo
	Phase          Phase
	Page           int
}

// Signal implements [Args]. Its queue is the interactive one.
func (a BackfillRepoPageArgs) Signal() engine.Signal {
	return signal(KindBackfillRepoPage, "backfill:%s:%d:%s:%d", a.Repo, a.InstallationID, a.Phase, a.Page).On(engine.QueueInteractive)
}

// BackfillInstallationPageArgs points at one page of an installation's repositories.
type BackfillInstallationPageArgs struct {
	InstallationID int64
	Phase          Phase
	Page           int
}

// Signal implements [Args]. Its queue is the interactive one.
func (a BackfillInstallationPageArgs) Signal() engine.Signal {
	return signal(KindBackfillInstallation, "installation:%d:%s:%d", a.InstallationID, a.Phase, a.Page).On(engine.QueueInteractive)
}

// BranchPageArgs describes one page of a branch's fan-out. Its targets are the
// run's Targets; [Parse] gives their arguments.
type BranchPageArgs struct {
	BranchArgs BranchArgs
	Generation engine.Generation // the branch's
	Page       int
}
