package landing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/settings"
)

// ErrOwnTarget means that a branch was asked to land on itself.
var ErrOwnTarget = errors.New("a branch cannot land on itself")

// Options are what a person asks for. The zero value lands the current branch by the settings.
type Options struct {
	Branches []string
	Target   string
	Remote   string
	Terms    Terms
}

// A Submission is a valid request to land, not yet stored.
type Submission struct {
	Destination Destination
	Requests    []Request
	Uncommitted []string // paths that the current branch leaves behind, if it is among the requests
}

// Prepare resolves names and validates settings. It changes nothing.
func Prepare(ctx context.Context, repo *git.Repo, options Options) (Submission, error) {
	var (
		s        Submission
		branches git.Branches
		current  git.Ref
		by       git.Identity
		reads    errgroup.Group
	)
	reads.Go(func() error { return git.RequireVersion(ctx) })
	reads.Go(func() (err error) { branches, err = repo.Branches(ctx); return err })
	reads.Go(func() (err error) { by, err = repo.Identity(ctx); return err })
	reads.Go(func() (err error) {
		if current, err = repo.CurrentBranch(ctx); len(options.Branches) > 0 && errors.Is(err, git.ErrDetached) {
			return nil
		}
		named := func(name string) bool { return git.BranchRef(name) == current }
		if err == nil && repo.Root != "" && (len(options.Branches) == 0 || slices.ContainsFunc(options.Branches, named)) {
			s.Uncommitted, err = repo.Uncommitted(ctx)
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		return s, err
	}

	destination, file, err := locate(ctx, repo, branches, options.Target)
	if err != nil {
		return s, err
	}
	s.Destination = destination
	target, err := branches.Find(destination.Target)
	if err != nil {
		return s, fmt.Errorf("the target is missing: %w", err)
	}
	if file.commit != target.Tip.ID {
		if file, err = readSettings(ctx, repo, target.Tip.ID); err != nil {
			return s, err
		}
	}
	terms := options.Terms
	if !file.committed {
		terms.Settings = string(file.content)
	}
	names := options.Branches
	if len(names) == 0 {
		names = []string{string(current)}
	}
	for _, name := range names {
		branch, err := branches.Find(git.BranchRef(name))
		if err != nil {
			return s, err
		}
		if branch.Ref == target.Ref {
			return s, fmt.Errorf("%w: %s is the target", ErrOwnTarget, target.Ref.Short())
		}
		s.Requests = append(s.Requests, Request{ID: EntryID(newID()), Branch: branch.Ref.Short(), Commit: branch.Tip.ID, By: by, Terms: terms})
	}

	rules := newRules(file.content, terms)
	if rules.invalid != nil && (!file.committed || !mendsSettings(ctx, repo, target, s.Requests)) {
		return s, rules.invalid
	}
	if rules.lackCheck(terms) {
		return s, ErrNoCheck
	}
	return s, nil
}

// mendsSettings reports whether a request brings its own, valid, change to the settings.
func mendsSettings(ctx context.Context, repo *git.Repo, target git.Branch, requests []Request) bool {
	return slices.ContainsFunc(requests, func(request Request) bool {
		change, _, _ := repo.LastChange(ctx, request.Commit, target.Tip.ID, []string{settings.FileName})
		rules, err := rulesAt(ctx, repo, request.Commit, request.Terms)
		return change != "" && err == nil && rules.invalid == nil
	})
}
