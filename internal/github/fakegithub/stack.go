package fakegithub

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Stack is a chain of pull requests, each based on the branch of the one below.
type Stack struct {
	Number int

	id      int64
	repo    *Repo
	base    string
	created time.Time
	pulls   []*Pull
}

// Stack chains pull requests, the bottom one first.
func (r *Repo) Stack(pulls ...*Pull) *Stack {
	defer r.hub.lock()()
	s := &Stack{Number: len(r.stacks) + 1, id: r.hub.newID(), repo: r, base: pulls[0].base, created: r.hub.now()}
	r.stacks = append(r.stacks, s)
	s.add(pulls)
	return s
}

// Add puts pull requests on top, taking them from any other stack.
func (s *Stack) Add(pulls ...*Pull) {
	defer s.repo.hub.lock()()
	s.add(pulls)
}

// Unstack takes the pull request out of its stack. A stack left empty is gone.
func (p *Pull) Unstack() {
	defer p.repo.hub.lock()()
	p.unstack()
	p.changed("edited")
}

func (s *Stack) add(pulls []*Pull) {
	for _, p := range pulls {
		p.unstack()
		base := s.base
		if open := filter(s.pulls, (*Pull).open); len(open) > 0 {
			base = open[len(open)-1].branch
		}
		p.stack, s.pulls = s, append(s.pulls, p)
		p.retarget(base)
	}
}

func (p *Pull) unstack() {
	if p.stack != nil {
		p.stack.pulls = filter(p.stack.pulls, func(member *Pull) bool { return member != p })
		p.stack = nil
	}
}

func (p *Pull) position() int { return slices.Index(p.stack.pulls, p) + 1 }

func (s *Stack) json() object {
	return identity(s.id).with(object{
		"number": s.Number, "url": fmt.Sprintf("%s/stacks/%d", s.repo.url(), s.Number), "created_at": s.created,
		"base": object{"ref": s.base}, "open": slices.ContainsFunc(s.pulls, (*Pull).open),
		"pull_requests": each(s.pulls, (*Pull).json),
	})
}

func listStacks(c *call) answer {
	if c.repo.settings.NoStacks {
		return notFound()
	}
	wanted := func(p *Pull) bool {
		return c.query("pull_request") == "" || c.query("pull_request") == strconv.Itoa(p.Number)
	}
	stacks := filter(c.repo.stacks, func(s *Stack) bool { return slices.ContainsFunc(s.pulls, wanted) })
	slices.Reverse(stacks)
	return ok(page(c, stacks, (*Stack).json))
}

func getStack(c *call) answer {
	stack := find(c.repo.stacks, func(s *Stack) bool { return int64(s.Number) == c.number("stack_number") })
	if stack == nil || len(stack.pulls) == 0 || c.repo.settings.NoStacks {
		return notFound()
	}
	return ok(stack.json())
}
