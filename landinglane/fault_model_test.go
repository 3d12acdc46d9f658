package landinglane_test

import (
	"math"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/landinglane"
)

// open is the end of a call that was never answered: it may take effect at any later time.
const open time.Duration = math.MaxInt64

// A call is one line of a history. Times count from the start of the test.
type call struct {
	question
	answer
	start, end time.Duration
	killedAt   time.Duration // of the caller, or open
	unsure     bool          // it may have had any outcome, or none
}

// A holding is a claim or an operation. The zero one is none.
type holding struct {
	session  landinglane.SessionID
	token    landinglane.Token
	asked    time.Duration // tells one of a session's requests from the next
	safeTill time.Duration // before this it cannot be stale or dead
}

// A model is a lane as one process that does one thing at a time would keep it.
// A holding may lapse once its time is up, and never has to: renewals are unseen.
type model struct {
	now              time.Duration // the earliest that it can be
	token            landinglane.Token
	claim, operation holding
}

type lapses struct{ claim, operation bool }

func (m model) step(c call) (next []any) {
	if c.unsure {
		next = append(next, m)
	}
	for _, lapsed := range []lapses{{}, {claim: true}, {operation: true}, {true, true}} {
		if lapsed.claim && m.claim.token == 0 || lapsed.operation && m.operation.token == 0 {
			continue
		}
		after := m
		after.now = max(m.now, c.start)
		if lapsed.claim {
			after.now = max(after.now, m.claim.safeTill)
		}
		if lapsed.operation {
			after.now = max(after.now, m.operation.safeTill)
		}
		if got := after.apply(c, lapsed); after.now <= c.end && (c.unsure || got == c.answer) {
			next = append(next, after)
		}
	}
	return next
}

func (m *model) apply(c call, lapsed lapses) answer {
	live := *m
	if lapsed.operation {
		live.operation = holding{}
	}
	if lapsed.claim && live.operation.session != live.claim.session {
		live.claim = holding{}
	}
	claimed := m.claim.session == c.Session
	switch asked := c.question.Token; c.Verb {
	case read:
		return answer{Token: m.token, Claim: live.claim.token, Operation: live.operation.token}
	case verify:
		return answer{OK: asked != 0 && (asked == m.claim.token || asked == live.operation.token)}
	case heartbeat:
		m.heartbeat(c)
		return answer{OK: claimed}
	case release:
		if claimed {
			m.claim = holding{}
		}
		return answer{OK: claimed}
	case end:
		held := m.operation.token == asked
		if held {
			m.operation = holding{}
			m.heartbeat(c)
		}
		return answer{OK: held}
	}
	if m.operation.session == c.Session && m.operation.asked == c.start {
		return answer{OK: true, Token: m.operation.token} // a slow Begin asks again
	}
	if m.operation = live.operation; !claimed {
		m.claim = live.claim
	}
	return m.admit(c)
}

func (m *model) admit(c call) answer {
	for _, h := range []*holding{&m.claim, &m.operation} {
		inTheWay := h.token != 0 && (h.session != c.Session || h == &m.operation && c.Verb == begin)
		if inTheWay && !c.TakeOver {
			return answer{Token: h.token}
		} else if inTheWay {
			*h = holding{}
		}
	}
	h, safeTill := &m.claim, c.start+lease
	if c.Verb == begin {
		h, safeTill = &m.operation, min(safeTill, c.killedAt)
	}
	if h.token == 0 {
		m.token++
		*h = holding{session: c.Session, token: m.token, asked: c.start, safeTill: safeTill}
	}
	m.heartbeat(c)
	return answer{OK: true, Token: h.token}
}

func (m *model) heartbeat(c call) {
	if m.claim.session == c.Session {
		m.claim.safeTill = max(m.claim.safeTill, c.start+lease)
	}
}

// check judges the history of one lane.
func check(history []call) porcupine.CheckResult {
	lane := porcupine.NondeterministicModel{
		Init: func() []any { return []any{model{}} },
		Step: func(state, input, _ any) []any { return state.(model).step(input.(call)) },
	}
	operations := make([]porcupine.Operation, len(history))
	for i, c := range history {
		operations[i] = porcupine.Operation{Input: c, Call: int64(c.start), Return: int64(c.end)}
	}
	return porcupine.CheckOperationsTimeout(lane.ToModel(), operations, hung)
}

func TestFaultCheckerRejectsWrongHistories(t *testing.T) {
	const ms = time.Millisecond
	at := func(start time.Duration, session landinglane.SessionID, v verb, a answer) call {
		return call{question: question{Verb: v, Session: session}, answer: a, start: start, end: start + ms, killedAt: open}
	}
	granted := func(token landinglane.Token) answer { return answer{OK: true, Token: token} }
	claim, operation := at(0, "ana", acquire, granted(1)), at(0, "ana", begin, granted(1))
	unanswered, killed, verified, slowRead := claim, operation, at(2*lease, "ana", verify, answer{OK: true}), at(5*ms, "cy", read, answer{Token: 1})
	unanswered.end, unanswered.unsure, killed.killedAt, verified.question.Token, slowRead.end = open, true, 5*ms, 1, lease+100*ms

	// Each history is right, until its last call is replaced.
	for name, h := range map[string]struct {
		right []call
		wrong call
	}{
		"two owners":         {[]call{claim, at(5*ms, "bob", acquire, answer{Token: 1})}, at(5*ms, "bob", acquire, granted(2))},
		"an early takeover":  {[]call{claim, at(lease, "bob", acquire, granted(2))}, at(lease-5*ms, "bob", acquire, granted(2))},
		"a living owner":     {[]call{killed, at(9*ms, "bob", begin, granted(2))}, at(2*ms, "bob", begin, granted(2))},
		"a token used twice": {[]call{claim, at(lease, "bob", acquire, granted(2))}, at(lease, "bob", acquire, granted(1))},
		"a deposed token":    {[]call{claim, at(lease, "bob", acquire, granted(2)), at(2*lease, "ana", release, answer{})}, verified},
		"a claim that comes and goes": {
			[]call{unanswered, at(5*ms, "bob", read, answer{}), at(9*ms, "bob", read, answer{Token: 1, Claim: 1}), at(20*ms, "bob", heartbeat, answer{})},
			at(20*ms, "bob", read, answer{}),
		},
		"an old row by a new clock": {[]call{claim, at(lease/2, "ana", heartbeat, answer{OK: true}), at(2*lease, "cy", read, answer{Token: 1})}, slowRead},
	} {
		require.Equal(t, porcupine.Ok, check(h.right), name)
		h.right[len(h.right)-1] = h.wrong
		require.Equal(t, porcupine.Illegal, check(h.right), name)
	}
}
