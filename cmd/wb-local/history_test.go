package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/mirror"
)

// A history plays a busy team on one repository, and knows what its mirror should hold.
type history struct {
	random     *rand.Rand
	repo, fork *fakegithub.Repo
	steps      int
	checks     map[string]map[string]mirror.Outcome // by SHA and name
	required   []string
}

func newHistory(hub *fakegithub.Server, random *rand.Rand) *history {
	repo := hub.NewRepo("acme/app")
	return &history{random: random, repo: repo, fork: repo.Fork("ada/app"), checks: map[string]map[string]mirror.Outcome{}}
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *history) play(steps int) {
	for range steps {
		h.steps++
		open := slices.DeleteFunc(h.repo.Pulls(), func(p *fakegithub.Pull) bool { return !p.State().Open })
		if len(open) < 4 || h.random.IntN(6) == 0 {
			h.propose()
			continue
		}
		pull := pick(h, open...)
		pick(h,
			h.runCheck, h.runCheck, h.setStatus, h.review, h.review,
			func(p *fakegithub.Pull) { p.Push(h.change()) },
			func(p *fakegithub.Pull) { _ = p.Merge(pick(h, "merge", "squash", "rebase")) }, // some conflict
			func(*fakegithub.Pull) { h.repo.Push("main", h.change()) },
			func(p *fakegithub.Pull) { h.stack(p, pick(h, open...)) },
			h.doSomethingRare,
		)(pull)
	}
}

func (h *history) doSomethingRare(p *fakegithub.Pull) {
	pick(h,
		p.Close, p.Unstack, h.reopen, h.requireCheck,
		func() { p.Retitle(h.name("title")) },
		func() { p.SetDraft(!p.State().Draft) },
	)()
}

func (h *history) name(stem string) string { return fmt.Sprint(stem, "-", h.steps) }

// change now and then touches a file that others touch, so that conflicts come and go.
func (h *history) change() fakegithub.Files {
	return fakegithub.Files{pick(h, "shared", h.name("file"), h.name("file")): h.name("content")}
}

func (h *history) rename() { h.repo.Rename(pick(h, "acme/", "Moved/") + h.name("App")) }

func (h *history) propose() {
	from, branch := pick(h, h.repo, h.repo, h.fork), h.name("topic")
	from.Push(branch, h.change())
	h.repo.Open(fakegithub.Proposal{Head: branch, Fork: from})
}

func (h *history) reopen() {
	if p := pick(h, h.repo.Pulls()...); !p.State().Open && !p.State().Merged {
		p.Reopen()
	}
}

func (h *history) review(p *fakegithub.Pull) {
	p.Review(pick(h, "ada", "bob"), pick(h, "APPROVED", "CHANGES_REQUESTED", "COMMENTED"))
}

func (h *history) stack(bottom, top *fakegithub.Pull) {
	free := func(p *fakegithub.Pull) bool { return p.State().Stack == 0 && p.State().Fork == "" }
	if bottom.Number < top.Number && free(bottom) && free(top) {
		h.repo.Stack(bottom, top)
	}
}

func (h *history) requireCheck() {
	h.required = append(h.required, h.name("gate"))
	h.repo.AddRuleset("main", fakegithub.Require(h.name("gate")))
}

func (h *history) runCheck(p *fakegithub.Pull) {
	name, outcome := pick(h, "test", "lint"), pick(h, mirror.Passing, mirror.Failing, mirror.Pending)
	conclusions := map[mirror.Outcome]string{mirror.Passing: pick(h, "success", "skipped"), mirror.Failing: pick(h, "failure", "cancelled")}
	h.repo.Check(p.Head(), fakegithub.Check{Name: name, Conclusion: conclusions[outcome], NewSuite: pick(h, true, false)})
	h.noteCheck(p.Head(), name, outcome)
}

func (h *history) setStatus(p *fakegithub.Pull) {
	outcome := pick(h, mirror.Passing, mirror.Failing, mirror.Pending)
	states := map[mirror.Outcome]string{mirror.Passing: "success", mirror.Failing: "error", mirror.Pending: "pending"}
	h.repo.Status(p.Head(), "deploy", states[outcome])
	h.noteCheck(p.Head(), "deploy", outcome)
}

func (h *history) noteCheck(sha, name string, outcome mirror.Outcome) {
	if h.checks[sha] == nil {
		h.checks[sha] = map[string]mirror.Outcome{}
	}
	h.checks[sha][name] = outcome
}

// A picture is what GitHub and its mirror must agree on.
type picture struct {
	Name, Tip string
	Required  []string
	Pulls     map[int]pullPicture
	Stacks    map[int]map[int]int // by stack and position, the pull request
}

type pullPicture struct {
	Title, Branch, Base, Head string
	State                     mirror.State
	Draft, FromFork           bool
	Stack, Position           int
	Review                    mirror.Review
	Mergeable                 mirror.Mergeable
	Checks                    map[string]mirror.Outcome
}

func (h *history) truth() picture {
	truth := picture{h.repo.Name(), h.repo.Tip("main"), slices.Sorted(slices.Values(h.required)), map[int]pullPicture{}, map[int]map[int]int{}}
	for _, pull := range h.repo.Pulls() {
		s := pull.State()
		p := pullPicture{
			Title: s.Title, Branch: s.Branch, Base: s.Base, Head: s.Head, State: mirror.Closed, Draft: s.Draft, FromFork: s.Fork != "",
			Stack: s.Stack, Position: s.Position, Checks: map[string]mirror.Outcome{},
		}
		maps.Copy(p.Checks, h.checks[s.Head])
		switch {
		case s.Merged:
			p.State = mirror.Merged
		case s.Open && pull.TrialMerge() == "":
			p.State, p.Mergeable = mirror.Open, mirror.Conflicts
		case s.Open:
			p.State, p.Mergeable = mirror.Open, mirror.MergesCleanly
		}
		switch verdicts := slices.Collect(maps.Values(s.Reviews)); {
		case slices.Contains(verdicts, "CHANGES_REQUESTED"):
			p.Review = mirror.ChangesRequested
		case len(verdicts) > 0:
			p.Review = mirror.Approved
		}
		truth.Pulls[pull.Number] = p
		if s.Stack != 0 {
			if truth.Stacks[s.Stack] == nil {
				truth.Stacks[s.Stack] = map[int]int{}
			}
			truth.Stacks[s.Stack][s.Position] = pull.Number
		}
	}
	return truth
}
