package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/settings"
)

const remoteLimit = 20 * time.Second

func (e *examination) examineGit(ctx context.Context, dir string) {
	repo, err := git.Open(ctx, dir)
	if e.failed(Git, err, "") || e.failed(Git, git.RequireVersion(ctx), "") {
		return
	}
	e.repo = repo
	identity, err := repo.Identity(ctx)
	e.failed(Git, err, "")
	if _, err := os.Stat(filepath.Join(repo.CommonDir, "shallow")); err == nil {
		e.notef(Git, Warning, "run: git fetch --unshallow", "the clone is shallow, so an old branch may not merge")
	}
	e.otherwisef(Git, "commits are made as %s", identity)
}

func (e *examination) examineTarget(ctx context.Context) (tip git.ObjectID, found bool) {
	d, err := landing.Locate(ctx, e.repo, "")
	if _, invalid := errors.AsType[*settings.Error](err); invalid {
		e.failed(Settings, err, "correct it, and commit it on the default branch")
		return "", false
	} else if e.failed(Target, err, "set target and remote in "+settings.FileName+" to a branch and a remote that exist") {
		return "", false
	}
	e.destination = d

	if d.Remote == "" {
		branch, err := e.repo.Branch(ctx, d.Target)
		if e.failed(Target, err, "create that branch, or set target in "+settings.FileName) {
			return "", false
		}
		tip = branch.Tip.ID
	} else if tip, err = e.remoteTip(ctx); e.failed(Target, err, "see that `git ls-remote` lists the target there, without asking for anything") {
		return "", false
	}
	if _, err := e.repo.Checkouts(ctx, d.Target); err != nil {
		e.notef(Target, Warning, "", "%v", err)
	}
	e.otherwisef(Target, "branches land on %s, now at %s", d, tip.Short())
	return tip, true
}

func (e *examination) remoteTip(ctx context.Context) (git.ObjectID, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, remoteLimit, errors.New("the remote gave no answer in "+remoteLimit.String()))
	defer cancel()
	remote, err := e.repo.Remote(ctx, e.destination.Remote)
	if err != nil {
		return "", err
	}
	tip, err := remote.Tip(ctx, e.destination.Target)
	return tip.ID, err
}

func (e *examination) examineSettings(ctx context.Context, tip git.ObjectID) {
	s, committed, err := landing.SettingsAt(ctx, e.repo, tip)
	switch e.settings = s; {
	case err != nil && committed:
		e.failed(Settings, err, "land a branch that corrects it")
	case err != nil:
		e.failed(Settings, err, "correct it")
	case s.Check == "":
		e.notef(Settings, Problem, "set check in "+settings.FileName+" on the target; `wb-local init` proposes one",
			"no check is set, so land needs --check or --no-check")
	case !committed:
		e.notef(Settings, Warning, "commit it on the target", "%s has no %s, so each worktree's own copy counts", e.destination, settings.FileName)
	}
}

// examineOwnSettings compares the worktree's file, which people expect to count, with the one that does.
func (e *examination) examineOwnSettings(ctx context.Context) {
	if e.settings.Check == "" {
		return
	}
	_, absent := os.Stat(filepath.Join(e.repo.Root, settings.FileName))
	switch own, _, err := landing.SettingsAt(ctx, e.repo, ""); {
	case err != nil:
		e.notef(Settings, Warning, "correct it, or this branch will fail its check", "this worktree's %v", err)
	case absent == nil && !reflect.DeepEqual(own, e.settings):
		e.notef(Settings, Warning, "land the change, or merge the target", "this worktree's %s differs from the one on %s, which counts", settings.FileName, e.destination)
	}
	e.otherwisef(Settings, "the check is `%s`", e.settings.Check)
}
