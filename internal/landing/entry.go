// Package landing is the merge queue. A target moves only to a commit whose exact
// tree passed the check, by compare-and-swap from the tip that it was built on.
//
// There is no daemon. [Prepare] works out what a person asked for, [Queue.Submit]
// stores it, and [Queue.Await] waits for the verdict, landing for the whole clone
// whenever it gets the lane. What a turn writes is fenced by its lane token, and
// a swap is recorded before it starts, so the next turn can finish it.
package landing

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/landinglane"
)

// An EntryID names an entry in any queue.
type EntryID string

func newID() string { return strings.ToLower(rand.Text()[:10]) }

// A State is how far an entry has come.
type State string

// The states. All from Landed on are final.
const (
	Queued     State = "queued"
	Checking   State = "checking"
	Publishing State = "publishing"
	Landed     State = "landed"
	Failed     State = "failed"
	Conflict   State = "conflict"
	Blocked    State = "blocked"
	Cancelled  State = "cancelled"
)

// Final reports whether the state can never change.
func (s State) Final() bool { return s != Queued && s != Checking && s != Publishing }

// A Request is the part of an entry that never changes.
type Request struct {
	ID     EntryID      `json:"id"`
	Branch string       `json:"branch"`
	Commit git.ObjectID `json:"commit"`
	By     git.Identity `json:"by"`
	Terms  Terms        `json:"terms"`
	Pull   int          `json:"pull_request,omitempty"` // its number, if it is one
}

// Name is what people call it.
func (r Request) Name() string {
	if r.Pull == 0 {
		return r.Branch
	}
	return fmt.Sprintf("#%d (%s)", r.Pull, r.Branch)
}

// A subject is what a newer request replaces: a branch, or a pull request.
type subject struct {
	branch string
	pull   int
}

// subject goes by a pull request's number, since its branch can be renamed, or shared with another.
func (r Request) subject() subject {
	if r.Pull != 0 {
		return subject{pull: r.Pull}
	}
	return subject{branch: r.Branch}
}

func (r Request) sameSubject(other Request) bool { return r.subject() == other.subject() }

// An Entry is one commit that was queued to land.
type Entry struct {
	Request
	Session      landinglane.SessionID `json:"session"`
	State        State                 `json:"state"`
	Reason       string                `json:"reason"`
	LandedCommit git.ObjectID          `json:"landed_commit"`
	Receipt      Receipt               `json:"receipt"`
	QueuedAt     time.Time             `json:"queued_at"`
	EndedAt      time.Time             `json:"ended_at,omitzero"`

	authentic bool // this clone stored the request
}

func (e Entry) becomes(state State, reason string) Entry {
	e.State, e.Reason = state, reason
	return e
}

// A Receipt says how an entry's verdict was reached.
type Receipt struct {
	Onto      git.ObjectID         `json:"onto,omitempty"` // the target's tip at the time
	Token     landinglane.Token    `json:"token,omitempty"`
	Takeover  landinglane.Takeover `json:"takeover,omitzero"`
	Checks    []CheckRun           `json:"checks,omitempty"` // those that decided; the last one tells most
	Conflicts []string             `json:"conflicts,omitempty"`
	Successor EntryID              `json:"successor,omitempty"`
	Local     LocalFate            `json:"local_branch,omitempty"`
	Warnings  []string             `json:"warnings,omitempty"`
	// UncheckedTree is the tree that GitHub landed, if it is not the one that was checked.
	UncheckedTree git.ObjectID `json:"unchecked_tree,omitempty"`
}

// A CheckRun is the verdict on one tree.
type CheckRun struct {
	Commit    git.ObjectID  `json:"commit"`
	Tree      git.ObjectID  `json:"tree"`
	Commands  []string      `json:"commands"`
	Outcome   check.Outcome `json:"outcome"`
	Problem   string        `json:"problem,omitempty"`
	Log       string        `json:"log,omitempty"`          // empty if no command ran
	Retried   []string      `json:"retried_logs,omitempty"` // of earlier attempts; with a pass, the check is flaky
	StartedAt time.Time     `json:"started_at"`
	EndedAt   time.Time     `json:"ended_at"`
}

// Passed reports whether the tree may land.
func (r CheckRun) Passed() bool { return r.Outcome == check.Passed }

func ids(entries []Entry) []EntryID {
	ids := make([]EntryID, len(entries))
	for i, entry := range entries {
		ids[i] = entry.ID
	}
	return ids
}

func allEnded(entries []Entry) bool {
	for _, entry := range entries {
		if !entry.State.Final() {
			return false
		}
	}
	return true
}
