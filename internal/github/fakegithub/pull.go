package fakegithub

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Proposal is what a pull request is opened with.
type Proposal struct {
	Head   string
	Fork   *Repo  // where Head is; nil means the same repository
	Base   string // empty means the default branch
	Title  string // empty means Head
	Author string // empty means octocat
	Draft  bool
}

// Pull is a pull request.
type Pull struct {
	Number int

	id               int64
	repo, headRepo   *Repo
	branch, base     string
	title, author    string
	draft            bool
	head             *commit
	baseSeen         *commit // base.sha: the base's tip when the head last moved, and stale since
	created, updated time.Time
	closed           time.Time
	landed           *commit
	reviews          []review
	stack            *Stack

	trial      trial
	update     *commit // the head that an accepted update-branch started from
	updateLag  int
	mergedLag  int
	asyncMerge []*asyncMerge
}

type review struct {
	id        int64
	by, state string
	of        *commit
	at        time.Time
}

// PullState is the truth about a pull request at one moment.
type PullState struct {
	Title, Branch, Base, Head string
	Draft, Open, Merged       bool
	Fork                      string            // the head's repository, unless it is the base's
	MergeCommit               string            // once merged
	Reviews                   map[string]string // each reviewer's standing verdict
	Stack, Position           int               // zero outside a stack
}

// Propose pushes files to a branch, and opens a pull request from it into the default branch.
func (r *Repo) Propose(branch string, files Files) *Pull {
	r.Push(branch, files)
	return r.Open(Proposal{Head: branch})
}

// Open opens a pull request from a branch that exists.
func (r *Repo) Open(proposal Proposal) *Pull {
	defer r.hub.lock()()
	p := &Pull{
		Number: len(r.pulls) + 1, id: r.hub.newID(), repo: r, headRepo: cmp.Or(proposal.Fork, r),
		branch: proposal.Head, base: cmp.Or(proposal.Base, r.settings.DefaultBranch),
		title: cmp.Or(proposal.Title, proposal.Head), author: cmp.Or(proposal.Author, defaultUser),
		draft: proposal.Draft, created: r.hub.now(),
	}
	p.follow()
	r.pulls = append(r.pulls, p)
	p.headRepo.proposed[p.branch] = append(p.headRepo.proposed[p.branch], p)
	p.changed("opened")
	return p
}

// Pulls lists the pull requests, open or not, by number.
func (r *Repo) Pulls() []*Pull {
	defer r.hub.lock()()
	return slices.Clone(r.pulls)
}

// State is the truth, whatever the API's lagging answers say.
func (p *Pull) State() PullState {
	defer p.repo.hub.lock()()
	state := PullState{
		Title: p.title, Branch: p.branch, Base: p.base, Head: p.head.sha,
		Draft: p.draft, Open: p.open(), Merged: p.landed != nil, Reviews: p.verdicts(),
	}
	if p.headRepo != p.repo {
		state.Fork = p.headRepo.name
	}
	if p.landed != nil {
		state.MergeCommit = p.landed.sha
	}
	if p.stack != nil {
		state.Stack, state.Position = p.stack.Number, p.position()
	}
	return state
}

// Head is the SHA of the head.
func (p *Pull) Head() string { return p.State().Head }

// Push commits files to the head branch, and returns the SHA.
func (p *Pull) Push(files Files) string { return p.headRepo.Push(p.branch, files) }

// Retitle changes the title.
func (p *Pull) Retitle(title string) {
	defer p.repo.hub.lock()()
	p.title = title
	p.changed("edited")
}

// Retarget changes the base branch.
func (p *Pull) Retarget(base string) {
	defer p.repo.hub.lock()()
	p.retarget(base)
}

// SetDraft makes the pull request a draft, or ready for review.
func (p *Pull) SetDraft(draft bool) {
	defer p.repo.hub.lock()()
	p.draft = draft
	if draft {
		p.changed("converted_to_draft")
	} else {
		p.changed("ready_for_review")
	}
}

// Close closes the pull request unmerged.
func (p *Pull) Close() {
	defer p.repo.hub.lock()()
	p.close()
}

// Reopen undoes Close.
func (p *Pull) Reopen() {
	defer p.repo.hub.lock()()
	p.closed = time.Time{}
	p.follow()
	p.changed("reopened")
}

// Review adds a review of the head: APPROVED, CHANGES_REQUESTED, COMMENTED or DISMISSED.
func (p *Pull) Review(by, state string) {
	defer p.repo.hub.lock()()
	p.updated = p.repo.hub.now()
	added := review{p.repo.hub.newID(), by, state, p.head, p.updated}
	p.reviews = append(p.reviews, added)
	p.repo.emit("pull_request_review", func() object {
		return object{"action": "submitted", "review": p.reviewJSON(added), "pull_request": p.json()}
	})
}

func (p *Pull) open() bool { return p.closed.IsZero() }

func (p *Pull) close() {
	p.closed = p.repo.hub.now()
	p.changed("closed")
}

func (p *Pull) retarget(base string) {
	p.base, p.baseSeen = base, p.repo.mustResolve(base)
	p.changed("edited")
}

// follow moves the head to its branch's tip.
func (p *Pull) follow() {
	p.head, p.baseSeen = p.headRepo.mustResolve(p.branch), p.repo.mustResolve(p.base)
	p.repo.writeRef(fmt.Sprintf("refs/pull/%d/head", p.Number), p.head)
}

func (p *Pull) changed(action string) {
	p.updated = p.repo.hub.now()
	p.repo.emit("pull_request", func() object { return object{"action": action, "number": p.Number, "pull_request": p.json()} })
}

func (p *Pull) verdicts() map[string]string {
	verdicts := map[string]string{}
	for _, review := range p.reviews {
		if review.state != "COMMENTED" {
			verdicts[review.by] = review.state
		}
	}
	return verdicts
}

// trial is the test merge of a head into a tip.
type trial struct {
	tip, head *commit
	merged    *commit // nil on a conflict
	lag       int
}

// TrialMerge is the SHA of the test merge commit, or empty on a conflict.
func (p *Pull) TrialMerge() string {
	defer p.repo.hub.lock()()
	return cmp.Or(p.try().merged, &commit{}).sha
}

func (p *Pull) try() *trial {
	if tip := p.repo.mustResolve(p.base); p.trial.tip != tip || p.trial.head != p.head {
		p.trial = trial{tip: tip, head: p.head, lag: p.repo.settings.MergeableLag}
		if tree, clean := p.repo.mergeTree(tip, p.head); clean {
			p.trial.merged = p.repo.hub.objects.writeCommit(tree, "Merge "+p.head.sha+" into "+tip.sha, p.head.date, tip, p.head)
		}
	}
	return &p.trial
}

// lagging uses up one of the reads that come too early, if any is left.
func lagging(reads *int) bool {
	if *reads == 0 {
		return false
	}
	*reads--
	return true
}
