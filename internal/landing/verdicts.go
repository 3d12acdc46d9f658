package landing

import (
	"maps"
	"slices"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing/plan"
)

// A verdictKey includes the entry, so that queueing a failed commit again checks it again.
type verdictKey struct {
	Rules string       `json:"rules"`
	Tree  git.ObjectID `json:"tree"`
	Entry EntryID      `json:"entry,omitempty"` // empty for the bare target
}

type verdict struct {
	Key verdictKey `json:"key"`
	Run CheckRun   `json:"run"`
}

// verdicts are the checks that the present search has run.
type verdicts map[verdictKey]CheckRun

func (v verdicts) result(key verdictKey) plan.Result {
	run, known := v[key]
	switch {
	case !known:
		return plan.Unchecked
	case run.Passed():
		return plan.Passed
	}
	return plan.Failed
}

// forgetTarget drops the verdicts on the bare target.
func (v verdicts) forgetTarget() {
	maps.DeleteFunc(v, func(key verdictKey, _ CheckRun) bool { return key.Entry == "" })
}

// unfinished returns what spares the next turn from repeating a search among the open entries.
func (v verdicts) unfinished(open []EntryID) []verdict {
	var ofEntries, ofTarget []verdict
	for key, run := range v {
		if key.Entry == "" && run.Passed() {
			ofTarget = append(ofTarget, verdict{key, run})
		} else if slices.Contains(open, key.Entry) {
			ofEntries = append(ofEntries, verdict{key, run})
		}
	}
	if len(ofEntries) == 0 {
		return nil
	}
	return append(ofEntries, ofTarget...)
}
