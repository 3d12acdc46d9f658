package mirror

import (
	"cmp"
	"context"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
)

// askAgainAfter gives GitHub time to work out whether a pull request merges.
const askAgainAfter = 3 * time.Second

// details are what lists leave out of a pull request.
type details struct {
	mergeable Mergeable
	review    Review
}

// A pullRead is GitHub's answer about one pull request.
type pullRead struct {
	Listing
	details *details // nil from a list
	gone    bool     // only Number is set
	// These are set where the answer names another repository than the mirror
	// has under that name: it was renamed or, with another id, replaced.
	renamed, replaced bool
}

func (m *Mirror) refreshPull(ctx context.Context, r *run, args refresh.PRArgs) error {
	v, err := m.visit(ctx, args.Repo)
	if err != nil {
		return err
	}
	read, err := v.fetchPull(ctx, args.Number)
	if read.gone && !v.fetched {
		err = v.fetchRepository(ctx)
	}
	if err != nil {
		return err
	}
	if v.Gone { // one tombstone says it, and the pull requests stay listed
		return v.commit(ctx, r, nothingMore)
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		if read.renamed || read.replaced {
			w.follow(refresh.RepositoryArgs{Repo: w.key()})
		}
		if read.replaced {
			w.followAfter(time.Second, args.Signal())
			return nil
		}
		if read.State == Open && read.details.mergeable == "" && r.Flags&askedAgain == 0 && r.Queue != engine.QueueBulk {
			again := refresh.PRArgs{Repo: w.key(), Number: args.Number}.Signal()
			again.Flags = askedAgain
			w.followAfter(askAgainAfter, again)
		}
		return w.savePull(ctx, read)
	})
}

// A pull request's stack comes in the same answer as the rest of it.
func (m *Mirror) resolveStackMembership(ctx context.Context, r *run, args refresh.StackMembershipArgs) error {
	return m.refreshPull(ctx, r, refresh.PRArgs(args))
}

func (v *visit) fetchPull(ctx context.Context, number int) (pullRead, error) {
	pull, _, err := v.client.API.PullRequests.Get(ctx, v.owner, v.name, number)
	if github.IsNotFound(err) {
		return pullRead{Listing: Listing{Number: number}, gone: true}, nil
	}
	if err != nil {
		return pullRead{}, err
	}
	read := pullRead{Listing: listingOf(pull), details: &details{}}
	if base := pull.GetBase().GetRepo(); base != nil {
		read.renamed, read.replaced = base.GetFullName() != v.FullName, RepositoryID(base.GetID()) != v.ID
	}
	if pull.Mergeable != nil && read.State == Open {
		read.details.mergeable = Conflicts
		if *pull.Mergeable {
			read.details.mergeable = MergesCleanly
		}
	}
	reviews, err := github.AllPages(ctx, func(page gogithub.ListOptions) ([]*gogithub.PullRequestReview, *gogithub.Response, error) {
		return v.client.API.PullRequests.ListReviews(ctx, v.owner, v.name, number, &page)
	})
	read.details.review = reviewOf(reviews)
	return read, err
}

// listPulls fetches one page, and reports whether another may follow.
func (v *visit) listPulls(ctx context.Context, options gogithub.PullRequestListOptions, page int) ([]Listing, bool, error) {
	options.ListOptions = github.Page(page)
	pulls, response, err := v.client.API.PullRequests.List(ctx, v.owner, v.name, &options)
	if err != nil {
		return nil, false, err
	}
	listings := make([]Listing, len(pulls))
	for i, pull := range pulls {
		listings[i] = listingOf(pull)
	}
	return listings, github.MayContinue(response), nil
}

// Oldest first, so that a new pull request changes only the last page and the
// others keep their ETags.
func (v *visit) listOpen(ctx context.Context, page int) ([]Listing, bool, error) {
	return v.listPulls(ctx, gogithub.PullRequestListOptions{State: "open", Sort: "created", Direction: "asc"}, page)
}

func (v *visit) listClosed(ctx context.Context, page int) ([]Listing, bool, error) {
	return v.listPulls(ctx, gogithub.PullRequestListOptions{State: "closed", Sort: "updated", Direction: "desc"}, page)
}

func listingOf(pull *gogithub.PullRequest) Listing {
	head, base, stack := pull.GetHead(), pull.GetBase(), pull.GetStack()
	l := Listing{
		Number: pull.GetNumber(), Author: pull.GetUser().GetLogin(), State: State(pull.GetState()), Draft: pull.GetDraft(),
		Title:   strings.ReplaceAll(pull.GetTitle(), "\x00", ""), // Postgres would refuse the whole page
		HeadRef: head.GetRef(), HeadSHA: head.GetSHA(), BaseRef: base.GetRef(),
		Stack: stack.GetNumber(), StackPosition: stack.GetPosition(), StackSize: stack.GetSize(),
		UpdatedAt: at(pull.GetUpdatedAt().UnixMilli()),
	}
	if pull.MergedAt != nil { // lists have no "merged"
		l.State = Merged
	}
	if head.GetRepo().GetID() != base.GetRepo().GetID() {
		l.Fork = cmp.Or(head.GetRepo().GetFullName(), DeletedFork)
	}
	return l
}

// reviewOf takes reviews oldest first. A comment leaves its author's verdict standing.
func reviewOf(reviews []*gogithub.PullRequestReview) Review {
	verdicts := map[string]Review{}
	for _, review := range reviews {
		switch user := review.GetUser().GetLogin(); strings.ToUpper(review.GetState()) {
		case "APPROVED":
			verdicts[user] = Approved
		case "CHANGES_REQUESTED":
			verdicts[user] = ChangesRequested
		case "DISMISSED":
			delete(verdicts, user)
		}
	}
	var sum Review
	for _, verdict := range verdicts {
		if sum != ChangesRequested {
			sum = verdict
		}
	}
	return sum
}
