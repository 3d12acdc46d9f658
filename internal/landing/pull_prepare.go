package landing

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"slices"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing/pulls"
	"github.com/wb-local/wb-local/internal/settings"
)

// ErrSeveralTargets means that pull requests for different branches were asked for at once.
var ErrSeveralTargets = errors.New("one command lands on one target")

// PullOptions are the pull requests that a person asks for.
type PullOptions struct {
	Repository github.Name
	Numbers    []int // at least one
	Terms      Terms // only NoCheck, CheckTimeout and Strategy apply
}

// PreparePulls reads the pull requests and refuses what could never land. It
// returns their queue, and the requests to submit to it.
func (l *Ledger) PreparePulls(ctx context.Context, options PullOptions, config Config) (*Queue, []Request, error) {
	repo, err := config.openRepo(ctx, options.Repository, config.Report)
	if err != nil {
		return nil, nil, err
	}
	found := make([]pulls.Pull, len(options.Numbers))
	for i, number := range options.Numbers {
		if found[i], err = repo.Pull(ctx, number); err != nil {
			return nil, nil, err
		}
		if first, p := found[0], found[i]; p.Target != first.Target {
			return nil, nil, fmt.Errorf("%w, but #%d is for %s and #%d for %s", ErrSeveralTargets, first.Number, first.Target.Short(), p.Number, p.Target.Short())
		}
	}
	q, err := l.openPulls(Destination{Repository: repo.Address, Target: found[0].Target, GitHub: repo.ID}, config)
	if err != nil {
		return nil, nil, err
	}
	requests, err := q.pullRequests(ctx, repo, found, Request{By: l.identity(ctx), Terms: options.Terms})
	if err != nil {
		return nil, nil, err
	}
	names, err := l.namesOf(ctx, repo, options.Repository, config)
	if err != nil {
		return nil, nil, err
	}
	return q, requests, l.saveLaneNames(ctx, repo.ID, names)
}

func (q *Queue) pullRequests(ctx context.Context, repo *pulls.Repo, found []pulls.Pull, common Request) ([]Request, error) {
	base, err := repo.Base(ctx, q.destination.Target)
	if err != nil {
		return nil, err
	}
	if _, err := q.pullRules(ctx, repo, base.Tip, found[0].Head, common.Terms); err != nil {
		return nil, err
	}
	open, err := q.openEntries(ctx, q.store)
	if err != nil {
		return nil, err
	}
	requests := make([]Request, len(found))
	for i, p := range found {
		request := common
		request.ID, request.Pull, request.Branch, request.Commit = EntryID(newID()), p.Number, p.Branch, p.Head
		// To join an open entry, ask for what it asked: its own update may have moved the head since.
		if at := slices.IndexFunc(open, func(e Entry) bool { return e.authentic && e.sameSubject(request) }); at >= 0 {
			if open[at].State == Publishing {
				requests[i] = open[at].Request
				requests[i].ID = request.ID
				continue
			}
			if same, err := repo.Continues(ctx, open[at].Commit, p.Head, base.Tip); err != nil {
				return nil, err
			} else if same {
				request.Commit = open[at].Commit
			}
		}
		if p.Open && len(base.Required) == 0 && !request.Terms.NoCheck {
			if err := requireReport(ctx, repo, p, request.Commit); err != nil {
				return nil, err
			}
		}
		requests[i] = request
	}
	return requests, nil
}

func requireReport(ctx context.Context, repo *pulls.Repo, p pulls.Pull, queued git.ObjectID) error {
	tree, err := repo.Tree(ctx, queued)
	if err != nil {
		return err
	}
	p.Head = queued
	report, err := repo.ReportOn(ctx, p, tree)
	if err == nil && len(report.Results) == 0 {
		return fmt.Errorf("%w: %s requires none, and none has reported on #%d", ErrNoCheck, p.Target.Short(), p.Number)
	}
	return err
}

// pullRules are the tip's settings under an entry's terms, with a strategy that
// GitHub allows. Where the tip's are invalid, only a head that mends them has any.
func (q *Queue) pullRules(ctx context.Context, repo *pulls.Repo, tip, head git.ObjectID, terms Terms) (rules, error) {
	file, err := repo.Settings(ctx, tip)
	if err != nil {
		return rules{}, err
	}
	r := newRules(file, terms)
	if invalid := r.invalid; invalid != nil {
		if file, err = repo.Settings(ctx, head); err != nil {
			return r, err
		}
		if r = newRules(file, terms); r.invalid != nil || file == nil {
			return r, invalid
		}
	}
	if !slices.Contains(repo.Methods, r.Strategy) {
		if terms.Strategy != "" || r.Strategy != settings.Default().Strategy || len(repo.Methods) == 0 {
			return r, &settings.Error{Problem: fmt.Sprintf("the repository does not allow the strategy %q; it allows %q", r.Strategy, repo.Methods)}
		}
		r.Strategy = repo.Methods[0]
	}
	return r, requireStore(r.Shared, q.store)
}

// namesOf returns the names under which others may hold the repository's lanes:
// its present one, the one that was asked for, and this checkout's, which land uses.
func (l *Ledger) namesOf(ctx context.Context, repo *pulls.Repo, asked github.Name, config Config) ([]string, error) {
	names := []string{repo.Address, repo.AddressAs(asked)}
	if l.repo == nil {
		return names, nil
	}
	here, err := Locate(ctx, l.repo, "")
	if err != nil { // no settings name a remote
		if here.Repository, err = l.repo.Name(ctx, ""); err != nil {
			return nil, err
		}
	}
	remote, ok := github.ParseRemote(here.Repository)
	if ok && remote.Name != asked {
		other, err := config.openRepo(ctx, remote.Name, config.Report)
		if err != nil && !github.IsNotFound(err) {
			return nil, err
		}
		ok = err == nil && other.ID == repo.ID
	}
	if ok {
		names = append(names, here.Repository)
	}
	return names, nil
}

// identity is only for the receipt, since GitHub makes the commits.
func (l *Ledger) identity(ctx context.Context) git.Identity {
	if l.repo != nil {
		if by, err := l.repo.Identity(ctx); err == nil {
			return by
		}
	}
	if account, err := user.Current(); err == nil {
		return git.Identity{Name: account.Username}
	}
	return git.Identity{}
}
