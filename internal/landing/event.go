package landing

import "github.com/wb-local/wb-local/landinglane"

// An Event is progress, for the caller to show. It is one of the types below.
type Event interface{ event() }

type (
	// Submitted is an entry that the caller now waits for. Joined means that it was queued already.
	Submitted struct {
		Entry  Entry
		Joined bool
	}
	// Changed is a new state of an entry that another process is driving.
	Changed struct{ Entry Entry }
	// InLine is a new holder of the lane, or a new place in its line.
	InLine struct{ Lane *landinglane.ConflictError }
	// Waiting says what holds up a commit that is ready to publish.
	Waiting struct{ For string }
	// CheckStarted is a check of entries merged onto the target; of none, for the bare target.
	CheckStarted struct {
		Entries []Entry
		Log     string
	}
	// CheckEnded follows the CheckStarted with the same log. Several can be running at once.
	CheckEnded struct {
		Entries []Entry
		Run     CheckRun
	}
	// CheckStopped takes the place of CheckEnded for a check that no longer matters.
	CheckStopped struct{ Log string }
	// AfterLandStarted is a run of after_land on the target's newest tip.
	AfterLandStarted struct{ Log string }
	// AfterLandEnded is the end of this process's attempt. Problem is empty if it
	// passed, and otherwise names the log.
	AfterLandEnded struct{ Problem, Log string }
	// Decided is an entry that this process ended, whoever queued it.
	Decided struct{ Entry Entry }
	// Warning is a fault that changes no verdict.
	Warning struct{ Message string }
)

func (Submitted) event()        {}
func (Changed) event()          {}
func (InLine) event()           {}
func (Waiting) event()          {}
func (CheckStarted) event()     {}
func (CheckEnded) event()       {}
func (AfterLandStarted) event() {}
func (AfterLandEnded) event()   {}
func (Decided) event()          {}
func (CheckStopped) event()     {}
func (Warning) event()          {}
