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
	// CheckEnded follows CheckStarted, unless the check was stopped.
	CheckEnded struct{ Run CheckRun }
	// Decided is an entry that this process ended, whoever queued it.
	Decided struct{ Entry Entry }
	// Warning is a fault that changes no verdict.
	Warning struct{ Message string }
)

func (Submitted) event()    {}
func (Changed) event()      {}
func (InLine) event()       {}
func (Waiting) event()      {}
func (CheckStarted) event() {}
func (CheckEnded) event()   {}
func (Decided) event()      {}
func (Warning) event()      {}
