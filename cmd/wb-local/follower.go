package main

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/landinglane"
)

// A follower hears one queue's events. In a pipe it writes a line for each change.
// On a terminal it only remembers, for the live display.
type follower struct {
	desk   *desk
	target string

	mu        sync.Mutex
	own       []landing.EntryID // none when every entry is
	holder    landinglane.SessionID
	told      map[landing.EntryID]landing.State
	activity  activity
	afterLand *landing.AfterLandEnded // if it failed
}

// An activity is what a command is busy with, besides the lane and the checks.
type activity struct {
	what, log string
	since     time.Time
}

func (d *desk) follow(target string, own ...landing.EntryID) *follower {
	f := &follower{desk: d, target: target, own: own, told: map[landing.EntryID]landing.State{}}
	d.followers = append(d.followers, f)
	return f
}

func (f *follower) observe(event landing.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch e := event.(type) {
	case landing.Submitted:
		f.own = append(f.own, e.Entry.ID)
		if e.Joined {
			f.tellf("%s at %s is already queued for %s, as entry %s", e.Entry.Name(), e.Entry.Commit.Short(), f.target, e.Entry.ID)
		} else {
			f.tellf("queued %s at %s for %s, as entry %s", e.Entry.Name(), e.Entry.Commit.Short(), f.target, e.Entry.ID)
		}
	case landing.InLine:
		// Neither the moment between two holders is news, nor that a waiter ahead has left.
		if record := e.Lane.Record; record.Token != 0 && record.Owner.WBSessionID != f.holder {
			f.holder = record.Owner.WBSessionID
			f.tellf("waiting at place %d in line: %s", e.Lane.Place, e.Lane.Summary())
		}
	case landing.Waiting:
		f.begin("waiting: "+e.For, "")
	case landing.Changed:
		f.tellState(e.Entry)
	case landing.Decided:
		f.tellState(e.Entry)
	case landing.CheckStarted:
		f.activity = activity{}
		f.tellf("checking %s (log: %s)", candidateName(f.target, e.Entries), e.Log)
	case landing.CheckEnded:
		f.activity = activity{}
		took := e.Run.EndedAt.Sub(e.Run.StartedAt).Round(10 * time.Millisecond)
		if name := candidateName(f.target, e.Entries); e.Run.Passed() {
			f.tellf("the check passed in %s, on %s", took, name)
		} else {
			f.tellf("the check failed in %s, on %s: %s", took, name, e.Run.Problem)
		}
	case landing.CheckStopped:
		f.tellf("stopped a check that no longer matters (log: %s)", e.Log)
	case landing.AfterLandStarted:
		f.begin("running after_land", e.Log)
	case landing.AfterLandEnded:
		if f.activity, f.afterLand = (activity{}), nil; e.Problem != "" {
			f.afterLand = &e
		} else if e.Log != "" {
			f.tellf("after_land passed")
		}
	case landing.Warning:
		f.desk.screen.above(func() { f.desk.progressf("warning: %s", e.Message) })
	}
}

func (f *follower) tellf(format string, args ...any) {
	if f.desk.screen == nil {
		f.desk.progressf(format, args...)
	}
}

func (f *follower) begin(what, log string) {
	if what == f.activity.what {
		return
	}
	f.activity = activity{what, log, time.Now()}
	if log != "" {
		what += fmt.Sprintf(" (log: %s)", log)
	}
	f.tellf("%s", what)
}

func (f *follower) tellState(e landing.Entry) {
	// An entry goes back to queued whenever the lane changes hands.
	if e.State == landing.Queued || f.told[e.ID] == e.State {
		return
	}
	f.told[e.ID] = e.State
	switch {
	case e.State == landing.Checking:
		f.tellf("%s is in the batch that the lane's holder is checking", e.Name())
	case !e.State.Final():
	case !f.owns(e):
		f.tellf("also in the queue, %s: %s", e.Name(), e.State)
	case len(f.own) != 1: // or the result follows at once
		f.tellf("%s has ended: %s", e.Name(), e.State)
	}
}

func (f *follower) owns(e landing.Entry) bool { return len(f.own) == 0 || slices.Contains(f.own, e.ID) }

func candidateName(target string, entries []landing.Entry) string {
	if len(entries) == 0 {
		return target + " by itself"
	}
	return target + " with " + branchesOf(entries)
}
