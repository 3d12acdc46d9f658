// Package gate decides whether the checks that GitHub reports for a commit let it
// land. It does no I/O. A check that has not reported is never taken for a pass.
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A State is how a check stands. A greater one is further from landing.
type State int

// The states.
const (
	Passed State = iota
	Pending
	Missing
	Failed
)

// An AppID names a GitHub App. Zero is any, or one that GitHub does not name.
type AppID int64

// A Requirement is a check that must pass.
type Requirement struct {
	Name string
	App  AppID // the only sender that counts
}

// A Result is one commit status or check run.
type Result struct {
	Name   string
	State  State
	Detail string // GitHub's word for the state
	URL    string

	// A check run has these too.
	ID       int64
	App      AppID
	Workflow string // runs of one workflow supersede each other
}

// StatusState gives the state of a commit status.
func StatusState(state string) State {
	switch state {
	case "success":
		return Passed
	case "pending":
		return Pending
	}
	return Failed
}

// RunState gives the state of a check run.
func RunState(status, conclusion string) State {
	switch {
	case status != "completed":
		return Pending
	case conclusion == "success", conclusion == "neutral", conclusion == "skipped":
		return Passed
	}
	return Failed
}

// Latest drops the check runs that a re-run has superseded.
func Latest(results []Result) []Result {
	return slices.DeleteFunc(slices.Clone(results), func(old Result) bool {
		return old.ID != 0 && slices.ContainsFunc(results, func(r Result) bool {
			return r.ID > old.ID && r.Name == old.Name && r.App == old.App && r.Workflow == old.Workflow
		})
	})
}

// Prefer returns the head's results, with those of GitHub's trial merge in place of
// their namesakes from the same sender.
func Prefer(trial, head []Result) []Result {
	return slices.Concat(trial, slices.DeleteFunc(slices.Clone(head), func(h Result) bool {
		return slices.ContainsFunc(trial, func(r Result) bool { return r.Name == h.Name && r.App == h.App })
	}))
}

// Expect adds every result's name to the requirements. It serves a branch that
// requires nothing: there, a check that was seen once must not pass by vanishing.
func Expect(expected []Requirement, results []Result) []Requirement {
	for _, r := range results {
		if named := (Requirement{Name: r.Name}); !slices.Contains(expected, named) {
			expected = append(expected, named)
		}
	}
	return expected
}

// A Verdict is the results that count, by name, with a Missing one for each that is absent.
type Verdict []Result

// Judge holds results against requirements. All that share a required name must pass.
func Judge(required []Requirement, results []Result) Verdict {
	var v Verdict
	results = Latest(results)
	for _, need := range required {
		met := false
		for _, r := range results {
			// GitHub does not say which app set a status, and enforces that itself at the merge.
			if r.Name == need.Name && (need.App == 0 || r.App == need.App || r.ID == 0) {
				v, met = append(v, r), true
			}
		}
		if !met {
			v = append(v, Result{Name: need.Name, State: Missing, Detail: "not reported"})
		}
	}
	slices.SortFunc(v, func(a, b Result) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return slices.Compact(v)
}

// State is that of the worst result.
func (v Verdict) State() State {
	worst := Passed
	for _, r := range v {
		worst = max(worst, r.State)
	}
	return worst
}

// Names lists the checks, each once.
func (v Verdict) Names() []string {
	var names []string
	for _, r := range v {
		names = append(names, r.Name)
	}
	return slices.Compact(names)
}

// Obstacles returns the failed results, or if there are none, those still awaited.
func (v Verdict) Obstacles() Verdict {
	failed := v.State() == Failed
	return slices.DeleteFunc(slices.Clone(v), func(r Result) bool { return r.State == Passed || failed && r.State != Failed })
}

// FailsAlike reports whether every check that failed here failed among the other results too.
func (v Verdict) FailsAlike(other []Result) bool {
	return v.State() == Failed && !slices.ContainsFunc(v.Obstacles(), func(r Result) bool {
		return Judge([]Requirement{{Name: r.Name, App: r.App}}, other).State() != Failed
	})
}

func (v Verdict) String() string {
	words := make([]string, len(v))
	for i, r := range v {
		words[i] = fmt.Sprintf("%s (%s)", r.Name, r.Detail)
	}
	return strings.Join(words, ", ")
}
