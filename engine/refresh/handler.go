package refresh

import (
	"context"

	"github.com/wb-local/wb-local/engine"
)

// Handler refreshes each of the ten kinds. Each method is an [engine.Handler]
// that is also given its key's arguments.
type Handler[Tx any] interface {
	RefreshPR(context.Context, *engine.Run[Tx], PRArgs) error
	RefreshRepository(context.Context, *engine.Run[Tx], RepositoryArgs) error
	RefreshRepoRules(context.Context, *engine.Run[Tx], RepoRulesArgs) error
	RefreshStack(context.Context, *engine.Run[Tx], StackArgs) error
	RefreshChecks(context.Context, *engine.Run[Tx], ChecksArgs) error
	RefreshBranch(context.Context, *engine.Run[Tx], BranchArgs) error
	ReconcileBranchPage(context.Context, *engine.Run[Tx], BranchPageArgs) error
	ResolveStackMembership(context.Context, *engine.Run[Tx], StackMembershipArgs) error
	BackfillRepoPage(context.Context, *engine.Run[Tx], BackfillRepoPageArgs) error
	BackfillInstallationPage(context.Context, *engine.Run[Tx], BackfillInstallationPageArgs) error
}

// Register makes e run all ten kinds with h.
func Register[Tx any](e *engine.Engine[Tx], h Handler[Tx]) {
	Handle(e, h.RefreshPR)
	Handle(e, h.RefreshRepository)
	Handle(e, h.RefreshRepoRules)
	Handle(e, h.RefreshStack)
	Handle(e, h.RefreshChecks)
	Handle(e, h.RefreshBranch)
	HandleBranchPages(e, h.ReconcileBranchPage)
	Handle(e, h.ResolveStackMembership)
	Handle(e, h.BackfillRepoPage)
	Handle(e, h.BackfillInstallationPage)
}

// Handle makes e run the one kind whose arguments handler takes.
func Handle[Tx any, A Args](e *engine.Engine[Tx], handler func(context.Context, *engine.Run[Tx], A) error) {
	var zero A
	e.Handle(zero.Signal().Kind, func(ctx context.Context, run *engine.Run[Tx]) error {
		args, err := Parse(run.KeyID, run.Flags)
		if err != nil {
			return err
		}
		return handler(ctx, run, args.(A))
	})
}

// HandleBranchPages makes e run the pages that FanOut makes.
func HandleBranchPages[Tx any](e *engine.Engine[Tx], handler func(context.Context, *engine.Run[Tx], BranchPageArgs) error) {
	e.Handle(KindReconcileBranchPage, func(ctx context.Context, run *engine.Run[Tx]) error {
		source, err := Parse(engine.KeyID{Kind: KindRefreshBranch, Key: run.Source.Key}, 0)
		if err != nil {
			return err
		}
		return handler(ctx, run, BranchPageArgs{source.(BranchArgs), run.Source.Generation, run.PageNumber})
	})
}

// FanOut makes a branch's run refresh targets in pages on the bulk queue.
func FanOut[Tx any](branch *engine.Run[Tx], targets ...Args) {
	ids := make([]engine.KeyID, len(targets))
	for i, target := range targets {
		ids[i] = target.Signal().ID()
	}
	branch.FanOut(KindReconcileBranchPage, ids...)
}
