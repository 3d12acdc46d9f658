package pulls

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/settings"
)

var (
	// ErrConflict means that the base cannot be merged into the head.
	ErrConflict = errors.New("merge conflict")
	// ErrPending means that GitHub has accepted a merge, and not finished it in time.
	ErrPending = errors.New("GitHub has not finished the merge")
)

// A RefusedError means that GitHub answered a write with no.
type RefusedError struct {
	Err     error
	Passing bool // the cause may be gone at the next look: something moved, or a rate limit
}

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// Update asks GitHub to merge the base into the head, which it does a little later.
// After an outage it may or may not; asking again is safe, since the head is pinned.
func (r *Repo) Update(ctx context.Context, p Pull) error {
	_, err := read(ctx, r, func() (*gogithub.PullRequestBranchUpdateResponse, *gogithub.Response, error) {
		return r.api.PullRequests.UpdateBranch(ctx, r.owner, r.name, p.Number, gogithub.UpdatePullRequestBranchRequest{ExpectedHeadSHA: new(string(p.Head))})
	})
	switch _, accepted := errors.AsType[*gogithub.AcceptedError](err); {
	case accepted:
		return nil
	case github.Says(err, "conflict"):
		return ErrConflict
	case github.Status(err) == http.StatusUnprocessableEntity:
		return &RefusedError{Err: err, Passing: true}
	}
	return err
}

// A Merge is a checked pull request, and how to land it.
type Merge struct {
	Number  int               `json:"number"`
	Head    git.ObjectID      `json:"head"`
	Tree    git.ObjectID      `json:"tree"`
	Base    git.Ref           `json:"base"`
	Onto    git.ObjectID      `json:"onto"` // GitHub cannot pin this, nor Base
	Method  settings.Strategy `json:"method"`
	Stacked bool              `json:"stacked,omitempty"`
	Limit   time.Duration     `json:"limit_ns"` // for GitHub to finish it
}

// Merge returns the commit that landed. After a [*RefusedError] this call merged nothing;
// after any other error, it may have. It waits out no rate limit, since m would go stale.
func (r *Repo) Merge(ctx context.Context, m Merge) (git.ObjectID, error) {
	if m.Stacked {
		return r.mergeAsync(ctx, m)
	}
	result, _, err := r.api.PullRequests.Merge(ctx, r.owner, r.name, m.Number, "", &gogithub.PullRequestOptions{SHA: string(m.Head), MergeMethod: string(m.Method)})
	if err == nil && !result.GetMerged() {
		return "", &RefusedError{Err: errors.New(result.GetMessage())}
	}
	return git.ObjectID(result.GetSHA()), mergeFailure(err)
}

func mergeFailure(err error) error {
	if err = github.Explain(err); !Unavailable(err) || outage(err) {
		return err
	}
	_, limited := github.LimitedUntil(err)
	return &RefusedError{Err: err, Passing: limited || github.Status(err) == http.StatusConflict || github.Says(err, "base branch was modified")}
}

// mergeAsync is the only way to merge a member of a stack. It joins a request that is already pending.
func (r *Repo) mergeAsync(ctx context.Context, m Merge) (git.ObjectID, error) {
	result, resp, err := r.api.PullRequests.MergeAsync(ctx, r.owner, r.name, m.Number,
		gogithub.PullRequestMergeAsyncRequest{SHA: new(string(m.Head)), MergeMethod: new(string(m.Method))})
	// go-github gives both answers that carry the request's id as errors.
	var body []byte
	if accepted, ok := errors.AsType[*gogithub.AcceptedError](err); ok {
		body = accepted.Raw
	} else if github.Status(err) == http.StatusConflict {
		body, _ = io.ReadAll(resp.Body)
	}
	if err != nil && (json.Unmarshal(body, &result) != nil || result.GetDetails().GetUUID() == "") {
		return "", mergeFailure(err)
	}
	request := result.GetDetails().GetUUID()
	for deadline := time.Now().Add(m.Limit); ; {
		switch result.GetStatus() {
		case "merged":
			return git.ObjectID(result.GetDetails().GetSHA()), nil
		case "failed":
			return "", &RefusedError{Err: errors.New(result.GetDetails().GetMessage())}
		case "enqueued":
			return "", &RefusedError{Err: errors.New("it went into GitHub's own merge queue, which may still merge it")}
		}
		if time.Now().After(deadline) {
			return "", fmt.Errorf("%w after %s", ErrPending, m.Limit)
		}
		if err := r.pause(ctx, r.retry, "GitHub to finish the merge"); err != nil {
			return "", err
		}
		if result, err = read(ctx, r, func() (*gogithub.PullRequestMergeAsyncResult, *gogithub.Response, error) {
			return r.api.PullRequests.GetMergeAsyncResult(ctx, r.owner, r.name, m.Number, request)
		}); err != nil {
			return "", err
		}
	}
}

// Trace returns the commit that an unanswered merge left on the base, or nothing.
// A pull request can still read as open when that commit is there.
func (r *Repo) Trace(ctx context.Context, m Merge, tip git.ObjectID) (git.ObjectID, error) {
	since, err := r.compare(ctx, m.Onto, tip)
	if err != nil {
		return "", err
	}
	for _, c := range slices.Backward(since.Commits) {
		subject, _, _ := strings.Cut(c.GetCommit().GetMessage(), "\n")
		merges := len(c.Parents) == 2 && c.Parents[1].GetSHA() == string(m.Head)
		squashes := m.Method == settings.Squash && strings.HasSuffix(subject, fmt.Sprintf("(#%d)", m.Number))
		if merges || squashes || c.GetCommit().GetTree().GetSHA() == string(m.Tree) {
			return git.ObjectID(c.GetSHA()), nil
		}
	}
	return "", nil
}
