package landinglane

import (
	"cmp"
	"crypto/rand"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/proc"
)

// Forever is the Wait that has no limit.
const Forever time.Duration = math.MaxInt64

// operationVariable is the environment variable that tells a process which
// operations it runs inside. See [Operation.Marker].
const operationVariable = "WB_LOCAL_OPERATION"

const maxTextBytes = 4096

// AcquireRequest asks for a claim or an operation.
type AcquireRequest struct {
	Repository string // a remote's URL, or any name
	Target     string // a branch

	// Self needs a session for a claim. An operation without one gets a unique
	// one, and without a PID gets that of this process.
	Self Owner

	// StaleAfter is how long a claim may go without a heartbeat. Zero means
	// DefaultStaleAfter, or on re-entry what the claim had. An operation has
	// Config.Lease instead.
	StaleAfter time.Duration

	// TakeOver deposes whoever is in the way, and passes all waiters.
	TakeOver       bool
	TakeoverReason string

	// Wait is how long to stand in line. Zero refuses a held lane at once.
	Wait time.Duration

	// OnWait is called when the wait starts, and when the holder or the place in
	// line changes. It runs on the waiting goroutine, and should be quick.
	OnWait func(*ConflictError)
}

// NewSessionID returns a session that nobody else has.
func NewSessionID() SessionID { return SessionID(strings.ToLower(rand.Text()[:12])) }

// An entrant is a valid request, with everything that the rules need from outside.
type entrant struct {
	AcquireRequest
	name    Name
	kind    Kind
	id      requestID
	process Owner     // Self with the PID of the process that waits
	joined  time.Time // when it first stood in line, so that it keeps its place
}

// A requestID makes a request safe to repeat when the answer to a commit is lost.
type requestID string

func newEntrant(req AcquireRequest, kind Kind, config Config) (*entrant, error) {
	if kind == Operating {
		req.StaleAfter = config.Lease
		req.Self.WBSessionID = cmp.Or(req.Self.WBSessionID, NewSessionID())
		req.Self.PID = cmp.Or(req.Self.PID, os.Getpid())
	}
	e := &entrant{AcquireRequest: req, name: nameOf(req.Repository, req.Target), kind: kind, id: requestID(rand.Text())}
	if err := e.validate(); err != nil {
		return nil, err
	}
	e.Self.Command = redact(e.Self.Command)
	e.Self.ReceiptPath = redact(e.Self.ReceiptPath)
	e.TakeoverReason = redact(e.TakeoverReason)

	e.process = e.Self
	if e.Self.Host != "" {
		return e, nil
	}
	e.process.setIdentity(proc.Self())
	if e.Self.Host = proc.Host(); e.Self.PID != 0 {
		id, err := proc.Identify(e.Self.PID)
		if err != nil && config.IsOwnerLive == nil {
			return nil, invalid("no process here has PID %d; name one that runs, or none", e.Self.PID)
		}
		e.Self.setIdentity(id)
	}
	return e, nil
}

// redact spares most requests the cost of compiling the patterns.
func redact(text string) string {
	if !strings.ContainsAny(text, "@=") {
		return text
	}
	return display.Redact(text)
}

func (e *entrant) validate() error {
	self := e.Self
	longest := max(len(self.Runtime), len(self.Model), len(self.Command), len(self.ReceiptPath), len(self.Host), len(e.TakeoverReason))
	switch {
	case e.TakeOver && strings.TrimSpace(e.TakeoverReason) == "":
		return ErrTakeoverReasonRequired
	case e.StaleAfter < 0 || e.Wait < 0:
		return invalid("a duration cannot be negative")
	case self.PID < 0 || self.PID > math.MaxInt32:
		return invalid("%d is not a PID", self.PID)
	case longest > maxTextBytes:
		return invalid("a reason, command, receipt, runtime or model can be at most %d bytes", maxTextBytes)
	}
	return cmp.Or(e.name.validate(), validateName("session", string(self.WBSessionID)))
}

func (o *Owner) setIdentity(id proc.Identity) {
	o.Host, o.Boot, o.PIDNamespace, o.PID, o.ProcessStart = id.Host, id.Boot, id.Namespace, id.PID, id.Start
}

func (o Owner) identity() proc.Identity {
	return proc.Identity{Host: o.Host, Boot: o.Boot, Namespace: o.PIDNamespace, PID: o.PID, Start: o.ProcessStart}
}

// isDead is true only on proof.
func (c Config) isDead(o Owner) bool {
	if c.IsOwnerLive != nil {
		return !c.IsOwnerLive(o)
	}
	return o.identity().Liveness() == proc.Dead
}

// isGone is isDead for an operation that is about to be replaced: its successor
// must not start while the commands that it ran are still dying.
func (c Config) isGone(o Owner) bool {
	return c.isDead(o) && (c.IsOwnerLive != nil || proc.StopOrphans(o.identity()))
}

// runsInside reports whether this process was started by an operation.
func runsInside(operation requestID) bool {
	return slices.Contains(strings.Fields(os.Getenv(operationVariable)), string(operation))
}
