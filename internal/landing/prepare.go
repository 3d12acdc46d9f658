package landing

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/settings"
	"github.com/wb-local/wb-local/internal/store"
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

	// Uncommitted waits for the paths that the current branch leaves behind, if it
	// is among the requests. Finding them reads the whole worktree, and need delay nothing.
	Uncommitted func() ([]string, error)

	shared bool
}

// Prepare resolves names and validates settings. It changes no ref or file, though it may fetch.
func Prepare(ctx context.Context, repo *git.Repo, options Options) (Submission, error) {
	var (
		s        Submission
		branches git.Branches
		current  git.Ref
		by       git.Identity
		reads    errgroup.Group
	)
	name := nameAhead(ctx, repo, options.Remote)
	s.Uncommitted = func() ([]string, error) { return nil, nil }
	reads.Go(func() error { return git.RequireVersion(ctx) })
	reads.Go(func() (err error) { branches, err = repo.Branches(ctx); return err })
	reads.Go(func() (err error) { by, err = repo.Identity(ctx); return err })
	reads.Go(func() (err error) {
		if current, err = repo.CurrentBranch(ctx); len(options.Branches) > 0 && errors.Is(err, git.ErrDetached) {
			return nil
		}
		named := func(name string) bool { return git.BranchRef(name) == current }
		if err == nil && repo.Root != "" && (len(options.Branches) == 0 || slices.ContainsFunc(options.Branches, named)) {
			s.Uncommitted = ahead(func() ([]string, error) { return repo.Uncommitted(ctx) })
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		return s, err
	}

	destination, located, err := locate(ctx, repo, branches, name, options.Target, options.Remote)
	if err != nil {
		return s, err
	}
	s.Destination = destination
	tip, err := previewTip(ctx, repo, branches, destination)
	if err != nil {
		return s, fmt.Errorf("the target is missing: %w", err)
	}
	file := located
	if file.commit != tip {
		if file, err = readSettings(ctx, repo, tip); err != nil {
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
		if branch.Ref == destination.Target && destination.Remote == "" {
			return s, fmt.Errorf("%w: %s is the target", ErrOwnTarget, branch.Ref.Short())
		}
		s.Requests = append(s.Requests, Request{ID: EntryID(newID()), Branch: branch.Ref.Short(), Commit: branch.Tip.ID, By: by, Terms: terms})
	}
	if err := requireKnownDestination(ctx, repo, located, options, s.Requests); err != nil || tip == "" {
		return s, err
	}

	rules := newRules(file.content, terms)
	if rules.invalid != nil && (!file.committed || !mendsSettings(ctx, repo, tip, s.Requests)) {
		return s, rules.invalid
	}
	if rules.lackCheck(terms) {
		return s, ErrNoCheck
	}
	s.shared = rules.Shared && destination.Remote != ""
	return s, nil
}

// Admit fails if the target's settings forbid landing from this store.
func (s Submission) Admit(db *store.Store) error { return requireStore(s.shared, db) }

// previewLimit is short, since the preview only serves to refuse mistakes early.
const previewLimit = 5 * time.Second

// previewTip returns the target's tip, or "" for a remote that gives no prompt
// answer. Whoever drives the queue asks again, and gives the verdict.
func previewTip(ctx context.Context, repo *git.Repo, branches git.Branches, d Destination) (git.ObjectID, error) {
	if d.Remote == "" {
		target, err := branches.Find(d.Target)
		return target.Tip.ID, err
	}
	ctx, cancel := context.WithTimeout(ctx, previewLimit)
	defer cancel()
	tip, err := remoteTip(ctx, repo, d)
	if is[*git.RemoteError](err) || errors.Is(err, context.DeadlineExceeded) {
		return "", nil
	}
	return tip.ID, err
}

// requireKnownDestination refuses a default that applies only because the file
// that would override it is invalid. The file's text, or its mend, gives that away.
func requireKnownDestination(ctx context.Context, repo *git.Repo, located settingsFile, options Options, requests []Request) error {
	_, invalid := settings.Parse(located.content)
	if invalid == nil {
		return nil
	}
	mentions := func(key string) bool { return regexp.MustCompile(`(?m)^[^#\w\n]*` + key + `\b`).Match(located.content) }
	remote, target := mentions("remote"), mentions("target")
	for _, request := range requests {
		mended, err := rulesAt(ctx, repo, request.Commit, request.Terms)
		if err != nil {
			return err
		}
		remote, target = remote || mended.Remote != "", target || mended.Target != ""
	}
	var flags []string
	if remote && options.Remote == "" {
		flags = append(flags, "--remote")
	}
	if target && options.Target == "" {
		flags = append(flags, "--target")
	}
	if len(flags) > 0 {
		return fmt.Errorf("%w; until that is mended, say where to land with %s", invalid, strings.Join(flags, " and "))
	}
	return nil
}

// mendsSettings reports whether a request brings its own, valid, change to the settings.
func mendsSettings(ctx context.Context, repo *git.Repo, tip git.ObjectID, requests []Request) bool {
	return slices.ContainsFunc(requests, func(request Request) bool {
		change, _, _ := repo.LastChange(ctx, request.Commit, tip, []string{settings.FileName})
		rules, err := rulesAt(ctx, repo, request.Commit, request.Terms)
		return change != "" && err == nil && rules.invalid == nil
	})
}
