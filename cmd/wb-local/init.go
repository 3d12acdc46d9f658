package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/detect"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/hook"
	"github.com/wb-local/wb-local/internal/settings"
)

func newInitCommand(a *app) *cobra.Command {
	var withHooks bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first " + settings.FileName,
		Long: `Write ` + settings.FileName + ` at the top of this worktree, with a setup, a check and caches
to keep for a Go, Node, Rust, Python or Make project. A file that is there stays as it is,
and so does a git hook.`,
		Example: "  wb-local init\n  wb-local init --hook",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.initClone(cmd.Context(), withHooks) },
	}
	cmd.Flags().BoolVar(&withHooks, "hook", false, "add git hooks that refuse a direct commit or push to the target while someone else holds its lane")
	return cmd
}

func (a *app) initClone(ctx context.Context, withHooks bool) error {
	repo, err := git.Open(ctx, ".")
	if err != nil {
		return landMistake(err)
	}
	if repo.Root == "" {
		return usagef("there is no worktree here to write %s in; run this in a checkout", settings.FileName)
	}
	path := filepath.Join(repo.Root, settings.FileName)
	proposal, err := writeProposal(ctx, repo, path)
	switch exists := errors.Is(err, fs.ErrExist); {
	case exists && !withHooks:
		return usagef("%s exists already; edit it, or remove it to get a new proposal", path)
	case err != nil && !exists:
		return err
	}
	var hooks []hook.File
	if withHooks {
		if hooks, err = hook.Install(ctx, repo.Root); err != nil {
			return err
		}
	}

	document := struct {
		Path string `json:"path"`
		*detect.Proposal
		Hooks []hook.File `json:"hooks,omitempty"`
	}{path, proposal, hooks}
	return cmp.Or(a.print(document, func(w io.Writer) {
		printHooks(w, hooks)
		if proposal != nil {
			printProposal(w, path, proposal)
		}
		if !withHooks {
			fmt.Fprintln(w, "optional: keep direct commits and pushes off a held lane with: wb-local init --hook")
		}
	}), foreignHooks(hooks))
}

func writeProposal(ctx context.Context, repo *git.Repo, path string) (*detect.Proposal, error) {
	proposal, err := detect.Propose(ctx, repo.Root)
	if err != nil {
		return nil, err
	}
	if _, err := repo.DefaultBranch(ctx); errors.Is(err, git.ErrNoDefaultBranch) {
		current, _ := repo.CurrentBranch(ctx) // on none, land asks for the target
		proposal.Target = current.Short()
	}
	if err := createFile(path, proposal.File()); err != nil {
		return nil, err
	}
	return &proposal, nil
}

func printProposal(w io.Writer, path string, proposal *detect.Proposal) {
	if len(proposal.Toolchains) == 0 {
		fmt.Fprintf(w, "Wrote %s, but found no tests to run.\nnext: set check in it, and commit it on the target\n", safeLine(path))
		return
	}
	fmt.Fprintf(w, "Wrote %s, for %s.\n", safeLine(path), strings.Join(proposal.Toolchains, " and "))
	for _, row := range [][2]string{{"target", proposal.Target}, {"setup", proposal.Setup}, {"check", proposal.Check}, {"keep", someOf(proposal.Keep)}} {
		if row[1] != "" {
			fmt.Fprintf(w, "  %-6s  %s\n", row[0], safeLine(row[1]))
		}
	}
	fmt.Fprintln(w, "next: read it, commit it on the target, then run: wb-local doctor")
}

// createFile fails if the path exists, and leaves no half-written file.
func createFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
