package landinglane

import (
	"cmp"
	"slices"
	"time"
)

// Waiters write nothing while a lane is held. When it stands vacant, the first in
// line is late, and so the others answer a roll call. All who miss it lose their
// places together, so dead waiters on other hosts cost one turn, however many.
const (
	rollCall  = 2 * time.Second
	turnLimit = 5 * time.Second
)

type waiter struct {
	Request requestID `json:"request"`
	Kind    Kind      `json:"kind"`
	Owner   Owner     `json:"owner"`
}

// probes are what the rules ask about processes.
type probes struct {
	dead func(Owner) bool
	gone func(Owner) bool // dead, and its commands too
}

// admit grants e the lane, or says what is in the way. With queue, a refused
// entrant stands in line.
func (s *state) admit(e *entrant, p probes, queue bool) *ConflictError {
	session := e.Self.WBSessionID
	if s.Operation.madeBy(e.id) {
		s.touch(Operating)
		return nil
	}
	s.evict(session, p)
	if e.TakeOver {
		s.depose(e)
	}

	conflict := s.obstacle(e)
	// A session that has the lane in one way may add the other out of turn.
	ownsIt := e.kind == Claimed && (s.Claim.belongsTo(session) || s.Operation.belongsTo(session))
	if conflict == nil && !e.TakeOver && !ownsIt {
		conflict = s.waiterAhead(e, p)
	}
	if conflict != nil {
		if queue && !conflict.Nested {
			conflict.Place = s.stand(e)
		}
		return conflict
	}

	s.dropWaiters(func(w waiter) bool { return w.Request == e.id })
	if e.kind == Claimed && s.Claim != nil {
		s.reenter(e)
	} else {
		s.start(e)
	}
	s.heartbeat(session)
	return nil
}

// evict ends abandoned grants. A session never evicts its own claim: to come back
// before anyone else has wanted the lane is to keep it.
func (s *state) evict(session SessionID, p probes) {
	if note := s.abandonment(s.Operation, p.gone); note != "" {
		s.end(Operating, Abandoned, Takeover{TakeoverNote: note})
	}
	if s.Claim.belongsTo(session) {
		return
	}
	if note := s.claimAbandonment(p.dead, true); note != "" {
		s.end(Claimed, Abandoned, Takeover{TakeoverNote: note})
	}
}

// depose ends every grant that is in e's way.
func (s *state) depose(e *entrant) {
	if s.corrupt != nil {
		s.Evicted = Takeover{TakenOver: true, TakeoverNote: "the prior record was unreadable"}
	}
	for conflict := s.obstacle(e); conflict != nil; conflict = s.obstacle(e) {
		s.end(conflict.Record.Kind, Deposed, Takeover{TakeoverReason: e.TakeoverReason})
	}
	if s.Evicted.TakenOver {
		s.Evicted.TakeoverReason = e.TakeoverReason
	}
}

// obstacle returns the grant that keeps e out.
func (s *state) obstacle(e *entrant) *ConflictError {
	session := e.Self.WBSessionID
	operating := s.Operation != nil && (e.kind == Operating || !s.Operation.belongsTo(session))
	switch {
	case operating && runsInside(s.Operation.Request):
		return &ConflictError{Record: s.record(Operating), Now: s.now, Nested: true}
	case s.Claim != nil && !s.Claim.belongsTo(session):
		return &ConflictError{Record: s.record(Claimed), Now: s.now}
	case operating:
		return &ConflictError{Record: s.record(Operating), Now: s.now}
	}
	return nil
}

// reenter renews a session's claim. What the request leaves out stays as it was.
func (s *state) reenter(e *entrant) {
	g, was := *s.Claim, s.Claim.Owner
	g.StaleAfter = cmp.Or(e.StaleAfter, g.StaleAfter)
	g.Owner = e.Self
	g.Owner.AcquiredAt = was.AcquiredAt
	g.Owner.Runtime, g.Owner.Model = cmp.Or(e.Self.Runtime, was.Runtime), cmp.Or(e.Self.Model, was.Model)
	g.Owner.Command, g.Owner.ReceiptPath = cmp.Or(e.Self.Command, was.Command), cmp.Or(e.Self.ReceiptPath, was.ReceiptPath)
	if s.Evicted.TakenOver {
		g.Takeover, s.Evicted = s.Evicted, Takeover{}
	}
	s.Claim = &g
}

// waiterAhead returns the waiter whose turn comes before e's, on a lane that e
// could otherwise have.
func (s *state) waiterAhead(e *entrant, p probes) *ConflictError {
	s.dropWaiters(func(w waiter) bool { return w.Request != e.id && s.absent(w) })
	for _, w := range s.line() {
		if w.Request == e.id || !s.eligible(w) || !e.joined.IsZero() && w.Owner.AcquiredAt.After(e.joined) {
			break
		}
		if !p.dead(w.Owner) {
			return &ConflictError{Record: Record{SchemaVersion: SchemaVersion, Name: s.Name, Kind: w.Kind, Owner: w.Owner}, Now: s.now}
		}
		s.dropWaiters(func(other waiter) bool { return other.Request == w.Request })
	}
	return nil
}

// stand puts e in line, or answers a roll call for it, and returns its place.
func (s *state) stand(e *entrant) int {
	isMine := func(w waiter) bool { return w.Request == e.id }
	switch at := slices.IndexFunc(s.Waiters, isMine); {
	case at < 0:
		w := waiter{Request: e.id, Kind: e.kind, Owner: e.process}
		w.Owner.AcquiredAt, w.Owner.HeartbeatAt = cmp.Or(e.joined, s.now), s.now
		at = len(s.Waiters)
		for !e.joined.IsZero() && at > 0 && s.Waiters[at-1].Owner.AcquiredAt.After(e.joined) {
			at--
		}
		s.Waiters, s.changed = slices.Insert(slices.Clone(s.Waiters), at, w), true
	case s.unheardFor(s.Waiters[at]) >= rollCall:
		s.Waiters, s.changed = slices.Clone(s.Waiters), true
		s.Waiters[at].Owner.HeartbeatAt = s.now
	}
	return slices.IndexFunc(s.line(), isMine) + 1
}

// line returns the waiters in the order of service: the claimant's come first.
func (s *state) line() []waiter {
	if s.Claim == nil {
		return s.Waiters
	}
	var first, rest []waiter
	for _, w := range s.Waiters {
		if s.eligible(w) {
			first = append(first, w)
		} else {
			rest = append(rest, w)
		}
	}
	return append(first, rest...)
}

func (s *state) eligible(w waiter) bool {
	return s.Claim == nil || s.Claim.belongsTo(w.Owner.WBSessionID)
}

// unheardFor is how long the lane has stood open to w with no sign from it.
func (s *state) unheardFor(w waiter) time.Duration {
	if s.Operation != nil || !s.eligible(w) {
		return 0
	}
	return min(s.now.Sub(s.VacatedAt), s.now.Sub(w.Owner.HeartbeatAt))
}

func (s *state) absent(w waiter) bool { return s.unheardFor(w) >= turnLimit }

func (s *state) dropWaiters(drop func(waiter) bool) {
	if slices.ContainsFunc(s.Waiters, drop) {
		s.Waiters, s.changed = slices.DeleteFunc(slices.Clone(s.Waiters), drop), true
	}
}
