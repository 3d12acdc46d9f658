package landinglane

import (
	"fmt"
	"strings"
	"time"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/internal/display"
)

// SchemaVersion is the version of the stored record. Any other is refused.
const SchemaVersion = 1

// Token is a fencing token: each grant of a lane gets a higher one.
type Token = driver.Token

// SessionID names a person's or an agent's session, across its commands.
type SessionID string

// Kind is the way in which a lane is held.
type Kind string

// The two ways to hold a lane.
const (
	Claimed   Kind = "claim"
	Operating Kind = "operation"
)

// Owner is a session that holds a lane or waits for it.
type Owner struct {
	WBSessionID SessionID `json:"wb_session_id"`
	PID         int       `json:"pid"` // the process whose death frees the lane, or 0
	Runtime     string    `json:"runtime,omitempty"`
	Model       string    `json:"model,omitempty"`
	Command     string    `json:"command,omitempty"`
	ReceiptPath string    `json:"receipt_path,omitempty"`

	// These say where PID has its meaning. In a request, leave Host empty and
	// they are filled in for this host.
	Host         string `json:"host"`
	Boot         string `json:"boot,omitempty"`
	PIDNamespace string `json:"pid_namespace,omitempty"`
	ProcessStart int64  `json:"process_start,omitempty"`

	// These are set by the database's clock. A waiter's say when it joined the
	// line, and when it last showed that it was there.
	AcquiredAt  time.Time `json:"acquired_at"`
	HeartbeatAt time.Time `json:"heartbeat_at"`
}

// String names the session, its host and what it is doing. It is safe to print.
func (o Owner) String() string {
	var details []string
	if o.PID != 0 {
		details = append(details, fmt.Sprintf("pid %d", o.PID))
	}
	for _, d := range [][2]string{{"runtime", o.Runtime}, {"model", o.Model}, {"running", o.Command}, {"receipt", o.ReceiptPath}} {
		if d[1] != "" {
			details = append(details, d[0]+" "+d[1])
		}
	}
	text := fmt.Sprintf("session %s on %s", o.WBSessionID, o.Host)
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	return display.Line(text)
}

// Takeover says why a lane left its last owner without being released.
type Takeover struct {
	PriorOwner     *Owner `json:"prior_owner,omitempty"` // nil if the record was unreadable
	TakenOver      bool   `json:"taken_over,omitempty"`
	TakeoverReason string `json:"takeover_reason,omitempty"` // given by whoever forced it
	TakeoverNote   string `json:"takeover_note,omitempty"`   // why the last owner counted as gone
}

// Record is one grant of a lane: a claim or an operation.
type Record struct {
	SchemaVersion int `json:"schema_version"`
	Name
	Kind       Kind          `json:"kind"`
	Token      Token         `json:"token"`
	Owner      Owner         `json:"owner"`
	StaleAfter time.Duration `json:"stale_after_ns"` // how long Owner may stay silent
	Takeover
}

// Status is a lane at one moment. Owners that are dead or stale do not hold it.
type Status struct {
	Name
	Token     Token     `json:"token"` // the highest granted so far
	Now       time.Time `json:"now"`   // the database's clock, for ages
	Operation *Record   `json:"operation,omitempty"`
	Claim     *Record   `json:"claim,omitempty"`
	Waiters   []Owner   `json:"waiters,omitempty"` // in the order in which they will be served

	// Corrupt is set only by List, where Read would give a CorruptRecordError.
	// Such a lane is not free.
	Corrupt string `json:"corrupt,omitempty"`

	nested bool
}

// Holder returns the running operation, else the claim, and whether there is either.
func (s Status) Holder() (Record, bool) {
	for _, record := range []*Record{s.Operation, s.Claim} {
		if record != nil {
			return *record, true
		}
	}
	return Record{}, false
}

// CheckNesting returns a [*ConflictError] if this process was started by the
// lane's running operation, and so could never get a turn.
func (s Status) CheckNesting() error {
	if !s.nested {
		return nil
	}
	return &ConflictError{Record: *s.Operation, Now: s.Now, Nested: true}
}

// Action is what happened to a grant.
type Action string

// Every grant starts with one of the first two, and ends with one of the others.
const (
	Acquired  Action = "acquired"
	TookOver  Action = "took_over"
	Released  Action = "released"
	Abandoned Action = "abandoned" // its owner died or went silent
	Deposed   Action = "deposed"   // by a forced takeover
)

// Event is one line of a lane's history.
type Event struct {
	At     time.Time `json:"at"`
	Action Action    `json:"action"`
	Kind   Kind      `json:"kind"`
	Token  Token     `json:"token"`
	Owner  Owner     `json:"owner"`
	Takeover
}
