package engine

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// Handler refreshes one key. Returning nil completes the run's generation. An
// error or a panic is retried after a back-off, and [RunAgainAt] names a time.
// ctx ends when the engine stops or loses its lease.
type Handler[Tx any] func(ctx context.Context, run *Run[Tx]) error

// ErrSuperseded is Commit's answer to a run whose place newer work has taken.
// Nothing was written, and nothing more is needed.
var ErrSuperseded = errors.New("the run was superseded")

// Run is one attempt at a key. It covers every signal up to its Generation.
// It is not safe for concurrent use, but each of its Targets is a Run of its own.
type Run[Tx any] struct {
	Ticket
	Queue    Queue
	Flags    Flags
	Attempt  int       // 1 for the first since a success
	Deadline time.Time // zero if no signal gave one

	// These are set when the key is a page made by FanOut. Fetch each target,
	// then Commit it. Those left when the page ends get jobs of their own.
	Targets    []*Run[Tx]
	Source     Ticket // the run that fanned out
	PageNumber int    // from 1

	engine  *Engine[Tx]
	token   token
	eventAt time.Time
	covers  int      // signals since the key's last success
	page    *page    // where the key is a page
	within  *Run[Tx] // where the key is a page's target
	followUps

	startedAt, committedAt time.Time
	superseded, skipped    bool // fenced out; a page with nothing left to do
}

type followUps struct {
	signals []Signal
	fanOuts []fanOut
}

func (f followUps) none() bool { return len(f.signals)+len(f.fanOuts) == 0 }

func newToken() token { return token(1 + rand.Int64N(math.MaxInt64)) }

// newRun describes the run that has claimed r.
func (e *Engine[Tx]) newRun(r *record) *Run[Tx] {
	return &Run[Tx]{
		Ticket: Ticket{r.id, r.Run.Generation}, Queue: r.Run.Queue, Flags: r.Run.Flags,
		Attempt: r.Failures + 1, Deadline: r.Run.Deadline.time(),
		engine: e, token: r.Run.Token, eventAt: r.Run.EventAt.time(), page: r.Page,
		covers: int(r.Run.Generation - r.completed),
	}
}

// Signal adds follow-ups, which commit with the run's success or not at all.
// Those without a queue take the run's.
func (r *Run[Tx]) Signal(signals ...Signal) {
	for _, s := range signals {
		if s.Queue == "" {
			s.Queue = r.Queue
		}
		r.signals = append(r.signals, s)
	}
}

// Commit runs write, and commits it together with the run's follow-ups and its
// completion, provided that this is still the key's current run. Otherwise it
// returns ErrSuperseded. A newer signal does not supersede a run, except a
// page's target.
//
// write may be nil, may add follow-ups, and may be run again after a deadlock.
// After a successful Commit the key is done, whatever the handler returns.
func (r *Run[Tx]) Commit(ctx context.Context, write func(ctx context.Context, tx Tx) error) error {
	if !r.committedAt.IsZero() {
		return errors.New("engine: the run has already committed")
	}
	before := r.followUps
	err := r.engine.change(ctx, func(ctx context.Context, keys *keySet[Tx]) error {
		r.followUps = before
		if write != nil {
			if err := write(ctx, keys.tx); err != nil {
				return err
			}
		}
		return r.complete(ctx, keys)
	})
	if err == nil {
		r.followUps, r.committedAt = followUps{}, r.engine.config.Now()
		r.engine.settled.send()
	} else {
		r.followUps, r.superseded = before, errors.Is(err, ErrSuperseded)
	}
	if r.within != nil && (err == nil || r.superseded) {
		r.report(ctx, nil, r.engine.config.Now())
	}
	return err
}

// complete locks the run's key and all that it touches as one batch, so that
// two completions that signal each other cannot deadlock.
func (r *Run[Tx]) complete(ctx context.Context, keys *keySet[Tx]) error {
	for _, s := range r.signals {
		if err := s.Validate(); err != nil {
			return err
		}
	}
	pages, err := r.paginate()
	if err != nil {
		return err
	}
	ids := append(r.touches(), idsOf(r.signals)...)
	for _, p := range pages {
		ids = append(append(ids, p.id), p.targets...)
	}
	if err := keys.lock(ctx, ids, driver.NoLimit); err != nil {
		return err
	}
	if !r.current(keys.records) {
		return ErrSuperseded
	}
	own := keys.records[r.KeyID]
	if r.within != nil {
		own.claim("", 0)
	}
	own.succeed()
	r.page.release(keys.records)
	if err := keys.fanOut(ctx, r.Ticket, pages); err != nil {
		return err
	}
	return keys.apply(ctx, r.signals)
}

// touches lists the keys that the end of the run reads or changes.
func (r *Run[Tx]) touches() []KeyID {
	ids := append(r.page.targetIDs(), r.KeyID)
	if r.within != nil {
		ids = append(ids, r.within.KeyID)
	}
	return ids
}

// current is the fence.
func (r *Run[Tx]) current(records map[KeyID]*record) bool {
	if r.within != nil {
		return r.within.current(records) && r.within.page.holds(records[r.KeyID], r.Generation)
	}
	return records[r.KeyID].runningAs(r.token)
}

func (r *Run[Tx]) report(ctx context.Context, err error, endedAt time.Time) {
	r.engine.observe(ctx, Attempt{
		Ticket: r.Ticket, Queue: r.Queue, Number: r.Attempt, Signals: r.covers, Superseded: r.superseded || r.skipped, Err: err,
		EventAt: r.eventAt, StartedAt: r.startedAt, CommittedAt: r.committedAt, EndedAt: endedAt,
	}, r.Deadline)
}

// RunAgainAt returns what a handler returns to be run again at t, without using
// an attempt. Like a back-off, only an interactive signal cuts the wait short.
func RunAgainAt(t time.Time) error { return &runAgainError{at: t} }

type runAgainError struct{ at time.Time }

func (e *runAgainError) Error() string { return "asked to run again at " + e.at.Format(time.RFC3339) }
