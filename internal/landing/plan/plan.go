// Package plan decides the next step for a batch: what to check, land or blame.
//
// It lands only what passed, and fails an entry only if the check failed with it
// and passed without it. It remembers nothing: the caller takes the step, and
// asks again with what it then knows. So entries can arrive or leave, and the
// target can move, between any two steps.
package plan

import "slices"

// A Result is what is known about an entry merged onto some base.
type Result int

// The results. Conflicts and AddsNothing leave nothing to check.
const (
	Unchecked Result = iota
	Running
	Passed
	Failed
	Conflicts
	AddsNothing
)

// A Batch is the target and the entries that wait for it, in order.
type Batch struct {
	Target Result
	// InLine has each entry merged onto the target and the entries before it,
	// leaving out those that conflict.
	InLine []Result
	// Alone has each entry merged onto the target by itself. It is needed only
	// when the target failed.
	Alone []Result
}

// A Candidate is a tree that can be checked.
type Candidate struct {
	Entry int  // its last entry, or BareTarget
	Alone bool // without the entries before that one
}

// BareTarget is the Entry of the candidate that has none.
const BareTarget = -1

// A Verb is the kind of a step.
type Verb int

// The verbs.
const (
	Check          Verb = iota + 1 // have exactly these checks running, until one ends
	Land                           // move the target to the candidate
	Fail                           // the candidate's entry breaks the check
	ReportConflict                 // the candidate's entry conflicts with what has landed
	ReportPresent                  // the candidate's entry is on the target already
	BlockAll                       // the target is red, and nothing in the batch mends it
)

// A Step is what to do next. Only Check can have several candidates, and BlockAll has none.
type Step struct {
	Verb       Verb
	Candidates []Candidate
}

func step(verb Verb, candidates ...Candidate) Step { return Step{verb, candidates} }

// Next returns the step for a batch of at least one entry, with at most parallel checks.
func Next(b Batch, parallel int) Step {
	// Only at the front is an entry merged onto nothing but what has landed.
	if verb, ok := withoutCheck(b.InLine[0]); ok {
		return step(verb, Candidate{Entry: 0})
	}
	var prefixes []Candidate
	longestPassed, shortestFailed := -1, -1
	for entry, result := range b.InLine {
		if _, skipped := withoutCheck(result); skipped {
			continue
		}
		if result == Passed {
			longestPassed = len(prefixes)
		} else if result == Failed && shortestFailed < 0 {
			shortestFailed = len(prefixes)
		}
		prefixes = append(prefixes, Candidate{Entry: entry})
	}
	whole := prefixes[len(prefixes)-1]

	switch {
	case longestPassed >= 0:
		return step(Land, prefixes[longestPassed])
	case b.Target == Failed && !b.InLine[whole.Entry].known():
		return step(Check, whole)
	case b.Target == Failed:
		return seekFix(b.Alone, parallel)
	case shortestFailed < 0:
		if running := b.keepRunning(prefixes, parallel); len(running) == parallel {
			return step(Check, running...) // even if entries have arrived since they began
		}
		return step(Check, append(b.fill(prefixes[:len(prefixes)-1], parallel-1), whole)...)
	case shortestFailed > 0:
		return step(Check, b.fill(prefixes[:shortestFailed], parallel)...)
	case !b.Target.known():
		return step(Check, Candidate{Entry: BareTarget})
	}
	return step(Fail, prefixes[0])
}

func withoutCheck(result Result) (Verb, bool) {
	switch result {
	case Conflicts:
		return ReportConflict, true
	case AddsNothing:
		return ReportPresent, true
	default:
		return 0, false
	}
}

func (r Result) known() bool { return r != Unchecked && r != Running }

// keepRunning returns up to n of the prefixes that are being checked.
func (b Batch) keepRunning(prefixes []Candidate, n int) []Candidate {
	running := slices.DeleteFunc(slices.Clone(prefixes), func(c Candidate) bool { return b.InLine[c.Entry] != Running })
	return running[:min(n, len(running))]
}

// fill picks up to n prefixes: those being checked, and then those of an even
// spread that no running one is near.
func (b Batch) fill(prefixes []Candidate, n int) []Candidate {
	kept, fresh := b.keepRunning(prefixes, n), spread(prefixes, n)
	fresh = slices.DeleteFunc(fresh, func(c Candidate) bool { return slices.Contains(kept, c) })
	for _, running := range kept {
		if len(kept)+len(fresh) <= n {
			break
		}
		distance := func(c Candidate) int { return max(c.Entry-running.Entry, running.Entry-c.Entry) }
		nearest := slices.MinFunc(fresh, func(a, b Candidate) int { return distance(a) - distance(b) })
		fresh = slices.DeleteFunc(fresh, func(c Candidate) bool { return c == nearest })
	}
	return append(kept, fresh...)
}

// spread picks up to n prefixes that cut the range into equal parts.
func spread(prefixes []Candidate, n int) []Candidate {
	n = min(n, len(prefixes))
	picked := make([]Candidate, n)
	for i := range picked {
		picked[i] = prefixes[(i+1)*(len(prefixes)+1)/(n+1)-1]
	}
	return picked
}

// seekFix looks for one entry that turns a red target green.
func seekFix(alone []Result, parallel int) Step {
	var unchecked []Candidate
	for entry, result := range alone {
		candidate := Candidate{Entry: entry, Alone: true}
		if verb, ok := withoutCheck(result); ok {
			return step(verb, candidate)
		}
		switch result {
		case Passed:
			return step(Land, candidate)
		case Running:
			unchecked = slices.Insert(unchecked, 0, candidate)
		case Unchecked:
			unchecked = append(unchecked, candidate)
		}
	}
	if len(unchecked) == 0 {
		return step(BlockAll)
	}
	return step(Check, unchecked[:min(parallel, len(unchecked))]...)
}
