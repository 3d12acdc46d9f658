package main

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/github"
)

func newPRCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pr",
		Short:   "List, show and land GitHub pull requests",
		Example: "  wb-local pr list\n  wb-local pr show 42 --fresh\n  wb-local pr land 42 --repo acme/widgets",
	}
	f := &prFlags{app: a}
	cmd.PersistentFlags().StringVar(&f.repo, "repo", "", "the repository, as `OWNER/REPO` (default: this checkout's)")
	cmd.AddCommand(
		newPRListCommand(f),
		newPRShowCommand(f),
		newPRLandCommand(f),
	)
	return cmd
}

// prFlags say which repository a command is about.
type prFlags struct {
	*app
	repo string
}

// repository returns what --repo names, or else the checkout's repository.
func (f *prFlags) repository(cmd *cobra.Command) (github.Name, error) {
	if cmd.Flag("repo").Changed {
		name, err := github.ParseName(f.repo)
		if err != nil {
			return name, usagef("--repo: %w", err)
		}
		return name, nil
	}
	remote, err := checkoutRemote(cmd.Context())
	if err != nil {
		return remote.Name, usagef("%w; name the repository with --repo OWNER/REPO", err)
	}
	return remote.Name, nil
}

// parsePRNumbers reads arguments such as 42 and #42.
func parsePRNumbers(args []string) ([]int, error) {
	numbers := make([]int, len(args))
	for i, arg := range args {
		number, err := strconv.ParseInt(strings.TrimPrefix(arg, "#"), 10, 32)
		if err != nil || number <= 0 {
			return nil, usagef("%q is not the number of a pull request", arg)
		}
		numbers[i] = int(number)
	}
	return numbers, nil
}
