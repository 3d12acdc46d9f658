package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/hook"
	"github.com/wb-local/wb-local/landinglane"
)

func newHookCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:   "hook",
		Short: "Act as a git hook that guards the target",
		Long: `Exit 3 if git is about to move the target while someone else holds its lane.
The hooks that init --hook writes call this, and so can one of your own.`,
		Example: "  " + hook.PrePush.Line(),
	}
	for _, name := range hook.Names() {
		cmd := &cobra.Command{
			Use:     string(name),
			Short:   "Act as git's " + string(name) + " hook",
			Example: "  " + name.Line(),
			Args:    cobra.NoArgs,
			RunE: func(cmd *cobra.Command, args []string) error {
				call := hook.Call{Name: name, Updates: a.stdin}
				if name == hook.PrePush {
					call.Remote, call.URL = args[0], args[1]
				}
				return a.runHook(cmd.Context(), call)
			},
		}
		if name == hook.PrePush {
			cmd.Use, cmd.Args = cmd.Use+" REMOTE URL", cobra.ExactArgs(2)
		}
		group.AddCommand(cmd)
	}
	return group
}

// runHook lets git go on when the lane is out of reach. Otherwise bad settings
// would refuse the commit that mends them, and a store that is down all work.
func (a *app) runHook(ctx context.Context, call hook.Call) error {
	err := a.guardTarget(ctx, call)
	if err == nil || ctx.Err() != nil || classify(err) == codeLaneHeld || is[*landinglane.CorruptRecordError](err) {
		return err
	}
	a.progressf("wb-local: the target's lane was not checked: %v", err)
	return nil
}

func (a *app) guardTarget(ctx context.Context, call hook.Call) error {
	repo, err := git.Open(ctx, ".")
	if err != nil {
		return err
	}
	destination, moves, err := call.Moves(ctx, repo)
	if err != nil || !moves {
		return err
	}
	place, err := a.findPlace(repo.CommonDir)
	if err != nil || hook.InLanding(repo, place.Dir) {
		return err
	}
	if err := place.Admit(repo.CommonDir); err != nil {
		return err
	}
	s, err := a.open(ctx, place)
	if err != nil {
		return err
	}
	return useLanes(ctx, s, func(ctx context.Context, lanes *storeLanes) error {
		lane, err := lanes.Read(ctx, destination.Repository, destination.Target.Short())
		if err != nil {
			return err
		}
		if obstacle := hook.Obstacle(lane, landinglane.SessionID(a.session)); obstacle != nil {
			return fail(codeLaneHeld, fmt.Errorf("%s; put the work on a branch and use `wb-local land`, or wait your turn with `wb-local lane run --wait 10m -- git ...`", obstacle.Summary()))
		}
		return nil
	})
}

func printHooks(w io.Writer, hooks []hook.File) {
	for _, file := range hooks {
		switch file.State {
		case hook.Written:
			fmt.Fprintf(w, "Wrote %s.\n", safeLine(file.Path))
		case hook.Present:
			fmt.Fprintf(w, "%s calls wb-local already.\n", safeLine(file.Path))
		}
	}
}

// foreignHooks is the error for hooks that are left for the user to edit, if any are.
func foreignHooks(hooks []hook.File) error {
	var edits []string
	for _, file := range hooks {
		if file.State == hook.Foreign {
			edits = append(edits, fmt.Sprintf("%s is another hook, and stays as it is; add this line to it: %s", file.Path, file.Name.Line()))
		}
	}
	if edits == nil {
		return nil
	}
	return usagef("%s", strings.Join(edits, "\n"))
}
