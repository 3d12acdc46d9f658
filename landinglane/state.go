package landinglane

import (
	"cmp"
	"fmt"
	"time"

	"github.com/wb-local/wb-local/internal/display"
)

// state is a lane's stored record. Its methods are the rules: they do no I/O, and
// read the time only from now. They replace grants and slices rather than write
// into them, so a rule can be tried on a shallow copy.
type state struct {
	SchemaVersion int `json:"schema_version"`
	Name
	Operation *grant    `json:"operation,omitempty"`
	Claim     *grant    `json:"claim,omitempty"`
	Waiters   []waiter  `json:"waiters,omitempty"`
	Evicted   Takeover  `json:"evicted,omitzero"`    // for the next grant to tell
	VacatedAt time.Time `json:"vacated_at,omitzero"` // when a grant last ended

	token    Token
	revision int64
	now      time.Time
	corrupt  error

	changed bool
	events  []Event
}

type grant struct {
	Request    requestID     `json:"request"`
	Token      Token         `json:"token"`
	Owner      Owner         `json:"owner"`
	StaleAfter time.Duration `json:"stale_after_ns"`
	Takeover
}

func (g *grant) belongsTo(session SessionID) bool { return g != nil && g.Owner.WBSessionID == session }

func (g *grant) madeBy(request requestID) bool { return g != nil && g.Request == request }

func (s *state) slot(kind Kind) **grant {
	if kind == Claimed {
		return &s.Claim
	}
	return &s.Operation
}

func (s *state) record(kind Kind) Record {
	g := *s.slot(kind)
	return Record{SchemaVersion: SchemaVersion, Name: s.Name, Kind: kind, Token: g.Token, Owner: g.Owner, StaleAfter: g.StaleAfter, Takeover: g.Takeover}
}

func (s *state) silence(g *grant) time.Duration { return s.now.Sub(g.Owner.HeartbeatAt) }

// abandonment says why a grant may be replaced, or nothing if it may not.
func (s *state) abandonment(g *grant, dead func(Owner) bool) string {
	switch {
	case g == nil:
		return ""
	case dead(g.Owner):
		return fmt.Sprintf("the prior owner is dead (pid %d on %s)", g.Owner.PID, g.Owner.Host)
	case s.silence(g) >= g.StaleAfter:
		return fmt.Sprintf("the prior owner is stale: silent for %s, and its limit was %s", s.silence(g).Round(time.Millisecond), g.StaleAfter)
	}
	return ""
}

// claimAbandonment spares a silent claim whose operation still runs.
func (s *state) claimAbandonment(dead func(Owner) bool, operating bool) string {
	if s.Claim != nil && operating && s.Operation.belongsTo(s.Claim.Owner.WBSessionID) && !dead(s.Claim.Owner) {
		return ""
	}
	return s.abandonment(s.Claim, dead)
}

func (s *state) start(e *entrant) {
	s.token++
	g := &grant{Request: e.id, Token: s.token, Owner: e.Self, StaleAfter: e.StaleAfter, Takeover: s.Evicted}
	g.Owner.AcquiredAt, g.Owner.HeartbeatAt = s.now, s.now
	if g.StaleAfter == 0 {
		g.StaleAfter = DefaultStaleAfter
	}
	action := Acquired
	if g.TakenOver {
		action = TookOver
	}
	*s.slot(e.kind), s.Evicted = g, Takeover{}
	s.log(action, e.kind, g, g.Takeover)
}

func (s *state) end(kind Kind, action Action, why Takeover) {
	g := *s.slot(kind)
	*s.slot(kind), s.VacatedAt = nil, s.now
	s.log(action, kind, g, why)
	if action != Released {
		why.PriorOwner, why.TakenOver = &g.Owner, true
		s.Evicted = why
	}
}

func (s *state) log(action Action, kind Kind, g *grant, why Takeover) {
	s.changed = true
	s.events = append(s.events, Event{At: s.now, Action: action, Kind: kind, Token: g.Token, Owner: g.Owner, Takeover: why})
}

func (s *state) touch(kind Kind) {
	g := **s.slot(kind)
	g.Owner.HeartbeatAt = s.now
	*s.slot(kind), s.changed = &g, true
}

// heartbeat also revives a stale claim that nobody has replaced.
func (s *state) heartbeat(session SessionID) bool {
	held := s.Claim.belongsTo(session)
	if held {
		s.touch(Claimed)
	}
	return held
}

func (s *state) release(session SessionID) bool {
	held := s.Claim.belongsTo(session)
	if held {
		s.end(Claimed, Released, Takeover{})
	}
	return held
}

// renew is the heartbeat of an operation, and of the claim that it runs under.
func (s *state) renew(token Token) error {
	err := s.verify(token)
	if err == nil {
		s.touch(Operating)
		s.heartbeat(s.Operation.Owner.WBSessionID)
	}
	return err
}

// withdraw undoes whatever a request has got: a grant, or a place in line.
func (s *state) withdraw(request requestID) (held bool) {
	s.dropWaiters(func(w waiter) bool { return w.Request == request })
	switch {
	case s.Operation.madeBy(request):
		s.heartbeat(s.Operation.Owner.WBSessionID)
		s.end(Operating, Released, Takeover{})
	case s.Claim.madeBy(request):
		s.end(Claimed, Released, Takeover{})
	default:
		return false
	}
	return true
}

func (s *state) verify(token Token) error {
	if s.Claim != nil && s.Claim.Token == token {
		return nil
	}
	if g := s.Operation; g != nil && g.Token == token {
		if s.silence(g) >= g.StaleAfter {
			return fmt.Errorf("%w: the lease on %s ran out", ErrLost, s.Name)
		}
		return nil
	}
	for _, g := range []*grant{s.Operation, s.Claim} {
		if g != nil && g.Token > token && g.TakenOver {
			return fmt.Errorf("%w: %s took over %s: %s", ErrLost, g.Owner, s.Name, display.Line(cmp.Or(g.TakeoverReason, g.TakeoverNote)))
		}
	}
	return fmt.Errorf("%w: token %d does not hold %s", ErrLost, token, s.Name)
}

func (s *state) status(dead func(Owner) bool) Status {
	status := Status{Name: s.Name, Token: s.token, Now: s.now}
	if s.Operation != nil && s.abandonment(s.Operation, dead) == "" {
		status.Operation = new(s.record(Operating))
		status.nested = runsInside(s.Operation.Request)
	}
	if s.Claim != nil && s.claimAbandonment(dead, status.Operation != nil) == "" {
		status.Claim = new(s.record(Claimed))
	}
	for _, w := range s.line() {
		if !s.absent(w) && !dead(w.Owner) {
			status.Waiters = append(status.Waiters, w.Owner)
		}
	}
	return status
}
