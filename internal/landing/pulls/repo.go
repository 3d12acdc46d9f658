// Package pulls is what landing a pull request needs of GitHub. Every answer is
// fresh. Reads wait out rate limits and brief outages; a merge is never repeated here.
package pulls

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/settings"
)

const maxRetries = 6

// A RepoID names a repository whatever it is called: HOST/NUMBER.
type RepoID string

// A Pause sleeps for d, or until ctx ends. The reason is what it waits for.
type Pause func(ctx context.Context, d time.Duration, reason string) error

// A Repo is one repository on GitHub.
type Repo struct {
	ID      RepoID
	Address string              // as a remote would have it, under its present name
	Methods []settings.Strategy // that it allows

	api               *gogithub.Client
	reader            github.Reader
	host, owner, name string
	retry             time.Duration
	pause             Pause
}

// Open finds a repository by its present name or an earlier one. After an outage, requests pause for retry.
func Open(ctx context.Context, client *github.Client, name github.Name, retry time.Duration, pause Pause) (*Repo, error) {
	r := &Repo{api: client.API, host: client.Host(), retry: retry, pause: pause}
	found, err := read(ctx, r, func() (*gogithub.Repository, *gogithub.Response, error) {
		return r.api.Repositories.Get(ctx, name.Owner, name.Repo)
	})
	if err != nil {
		return nil, err
	}
	r.owner, r.name = found.GetOwner().GetLogin(), found.GetName()
	r.ID = RepoID(fmt.Sprintf("%s/%d", r.host, found.GetID()))
	name = github.Name{Owner: r.owner, Repo: r.name}
	r.Address, r.reader = r.AddressAs(name), client.Reader(name)
	allow := func(method settings.Strategy, allowed *bool) {
		if allowed == nil || *allowed { // not every token is told
			r.Methods = append(r.Methods, method)
		}
	}
	allow(settings.Merge, found.AllowMergeCommit)
	allow(settings.Squash, found.AllowSquashMerge)
	allow(settings.Rebase, found.AllowRebaseMerge)
	return r, nil
}

// AddressAs is the address that the repository has under a name.
func (r *Repo) AddressAs(name github.Name) string { return fmt.Sprintf("https://%s/%s", r.host, name) }

// Unavailable reports whether err is GitHub's refusal or silence, rather than a fault of ours.
func Unavailable(err error) bool {
	_, limited := github.LimitedUntil(err)
	return limited || outage(err) || github.Status(err) != 0
}

// outage reports an error after which a write may or may not have happened.
func outage(err error) bool {
	_, unreachable := errors.AsType[*github.UnreachableError](err)
	return unreachable || github.Status(err) >= http.StatusInternalServerError
}

// read is [retried] for a call of go-github's.
func read[T any](ctx context.Context, r *Repo, request func() (T, *gogithub.Response, error)) (T, error) {
	return retried(ctx, r, func() (T, error) {
		answer, _, err := request()
		return answer, err
	})
}

// retried makes requests that can safely be repeated, again after each rate limit or outage.
func retried[T any](ctx context.Context, r *Repo, request func() (T, error)) (T, error) {
	for retries := 0; ; retries++ {
		answer, err := request()
		switch until, limited := github.LimitedUntil(err); {
		case retries == maxRetries || !limited && !outage(err):
			return answer, github.Explain(err)
		case limited:
			err = r.pause(ctx, max(time.Until(until), r.retry), "GitHub's rate limit, until "+until.Local().Format(time.TimeOnly))
		default:
			err = r.pause(ctx, r.retry<<retries, "GitHub to answer")
		}
		if err != nil {
			return answer, err
		}
	}
}
