package engine

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// A record is one key. Its methods are the engine's rules, and touch no database.
//
//	        signal            claim             succeed
//	Idle ----------> Waiting -------> Running ----------> Idle
//	                  ^   ^------------'   |
//	    signal, retry |   fail, put off,   | fail on the last attempt
//	                  |   or newer signal  v
//	                  '---------------- Parked
type record struct {
	id KeyID
	facts
	stored facts // as the database has them
}

type facts struct {
	generation, completed Generation
	state                 State
	detail
}

// detail is the stored JSON. A waiting key has either Job or PagedBy; with
// neither, saving it issues a job.
type detail struct {
	Next      demand  `json:"next,omitzero"` // of the signals that no run is serving
	Run       claim   `json:"run,omitzero"`
	Job       jobID   `json:"job,omitempty"`
	PagedBy   token   `json:"paged_by,omitempty"`
	Page      *page   `json:"page,omitempty"` // set where this key is itself a page
	Failures  int     `json:"failures,omitempty"`
	HeldUntil instant `json:"held_until,omitempty"` // the end of a back-off
	Error     string  `json:"error,omitempty"`
	LastQueue Queue   `json:"last_queue,omitempty"` // of an idle key
}

type (
	jobID int64
	token int64 // random, and never zero
)

// A claim is a key's current run.
type claim struct {
	demand
	Generation Generation      `json:"generation"`
	Worker     driver.WorkerID `json:"worker"`
	Token      token           `json:"token"`
}

const maxErrorBytes = 2000

// errorText is err as any database can store it. Postgres refuses a NUL in River's
// JSON, and with it every completion in the same batch.
func errorText(err error) string {
	text := err.Error()
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
}

func decode(row driver.KeyRow) (*record, error) {
	r := &record{id: row.KeyID, facts: facts{generation: row.Generation, completed: row.Completed, state: row.State}}
	if len(row.Detail) > 0 {
		if err := json.Unmarshal(row.Detail, &r.detail); err != nil {
			return nil, fmt.Errorf("the row of %s %q is damaged: %w", row.Kind, row.Key, err)
		}
	}
	r.stored = r.facts
	return r, nil
}

func (r *record) encode() (driver.KeyRow, error) {
	detail, err := json.Marshal(&r.detail)
	return driver.KeyRow{KeyID: r.id, Generation: r.generation, Completed: r.completed, State: r.state, Detail: detail}, err
}

func (r *record) needsJob() bool { return r.state == Waiting && r.Job == 0 && r.PagedBy == 0 }

// startsAt is the earliest time for the next run.
func (r *record) startsAt() instant { return max(r.Next.Due, r.HeldUntil) }

// next is what the signals since a run's start ask for. The usual demand, the
// same again, is left unsaid, so that such a signal stores only its generation.
func (r *record) next() demand {
	if r.Next.none() && r.generation > r.Run.Generation {
		return r.sameAgain()
	}
	return r.Next
}

func (r *record) sameAgain() demand { return demand{Queue: r.Run.Queue} }

func (r *record) signal(d demand) {
	r.ask(d)
	r.generation++
}

// ask adds to what the key's newest generation demands.
func (r *record) ask(d demand) {
	if r.state == Running {
		if r.Next = r.next().merge(d); r.Next == r.sameAgain() {
			r.Next = demand{}
		}
		return
	}
	if r.state == Parked {
		r.unpark()
		r.Next.Queue, r.Next.Due = d.Queue, d.Due
	}
	queue, startsAt := r.Next.Queue, r.startsAt()
	r.Next = r.Next.merge(d)
	r.state, r.PagedBy, r.LastQueue = Waiting, 0, ""
	if d.Queue == QueueInteractive {
		r.HeldUntil = min(r.HeldUntil, d.Due)
	}
	if r.Next.Queue != queue || (r.startsAt() < startsAt && startsAt.inFuture()) {
		r.Job = 0
	}
}

func (r *record) unpark() {
	r.state, r.Failures, r.Error = Waiting, 0, ""
}

func (r *record) claim(worker driver.WorkerID, t token) {
	r.state = Running
	r.Run = claim{demand: r.Next, Generation: r.generation, Worker: worker, Token: t}
	r.Next, r.Job, r.PagedBy, r.HeldUntil = demand{}, 0, 0, 0
}

func (r *record) runningAs(t token) bool { return r.state == Running && r.Run.Token == t }

func (r *record) succeed() {
	r.completed = r.Run.Generation
	if r.generation > r.completed {
		r.state, r.detail = Waiting, detail{Next: r.next()}
	} else {
		r.state, r.detail = Idle, detail{LastQueue: r.Run.Queue}
	}
}

// putOff ends a run that did not succeed, and gives its demand to the next.
func (r *record) putOff(until instant) {
	next := r.next()
	if next.Queue == QueueInteractive {
		until = min(until, next.Due) // as if that signal had come just after
	}
	r.state, r.HeldUntil = Waiting, until
	r.Next, r.Run = r.Run.merge(next), claim{}
}

func (r *record) fail(cause error, backoff time.Duration, maxAttempts int) {
	newerSignal := r.generation > r.Run.Generation
	r.putOff(at(time.Now().Add(backoff)))
	r.Error = errorText(cause)
	if r.Failures++; r.Failures < maxAttempts {
		return
	}
	if newerSignal {
		r.Failures = 0
	} else {
		r.state, r.HeldUntil = Parked, 0
	}
}
