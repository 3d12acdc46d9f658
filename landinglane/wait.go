package landinglane

import (
	"context"
	"errors"
	"time"
)

const (
	minPoll      = 2 * time.Millisecond
	maxFirstPoll = 125 * time.Millisecond
	maxPoll      = 500 * time.Millisecond
	maxFarPoll   = 1500 * time.Millisecond // in time for a roll call
	pollPerPlace = 10 * time.Millisecond   // less than any command takes
	pollShare    = 16
)

// cleanUpLimit bounds a write that must be tried although its context has ended.
const cleanUpLimit = 5 * time.Second

// pollInterval is short while the lane changes hands and long under a long owner,
// so that a hand-over adds a small share to any owner's time. It grows steeply with
// the place, or a long line would spend the processor on rereading itself.
func pollInterval(place int, unchangedFor time.Duration) time.Duration {
	first := min(max(minPoll, unchangedFor/pollShare), maxFirstPoll)
	longest := min(max(maxPoll, time.Duration(place)*pollPerPlace), maxFarPoll)
	return min(max(time.Duration(place)*first, time.Duration(place*place)*time.Millisecond), longest)
}

// An admission is a grant as its owner first sees it.
type admission struct {
	record Record
	lane   *state
	asked  time.Time // by our clock, and no later than the lease began
}

// enter gets e the lane, or leaves no trace of it.
func (l *Lanes[Tx]) enter(ctx context.Context, e *entrant) (admission, error) {
	if ctx.Err() != nil {
		return admission{}, context.Cause(ctx)
	}
	started := time.Now()
	a, conflict, err := l.try(ctx, e, e.Wait > 0)
	if err == nil && conflict != nil {
		if conflict.Place == 0 {
			return admission{}, conflict
		}
		e.joined = a.lane.now
		a, err = l.wait(ctx, e, a.lane, conflict, e.Wait-time.Since(started))
	}
	if err == nil {
		return a, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	// Even a failed commit may have been applied. If this fails too, what is left
	// ends as a dead owner's would.
	_, _ = l.withdraw(ctx, e)
	return admission{}, err
}

func (l *Lanes[Tx]) withdraw(ctx context.Context, e *entrant) (held bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	err = l.update(ctx, e.name, func(s *state) { held = s.withdraw(e.id) })
	return held, err
}

func (l *Lanes[Tx]) probes() probes { return probes{dead: l.config.isDead, gone: l.config.isGone} }

func (l *Lanes[Tx]) try(ctx context.Context, e *entrant, queue bool) (a admission, conflict *ConflictError, err error) {
	a.asked = time.Now()
	a.lane, err = l.rewrite(ctx, e.name, e.TakeOver, func(s *state) { conflict = s.admit(e, l.probes(), queue) })
	if err == nil && conflict == nil {
		a.record = a.lane.record(e.kind)
	}
	return a, conflict, err
}

// look tries the rules on a copy of the lane, and writes only if they change it.
func (l *Lanes[Tx]) look(ctx context.Context, e *entrant, last *state) (admission, *ConflictError, error) {
	lane, err := l.reread(ctx, last)
	if err != nil {
		return admission{}, nil, err
	}
	trial := *lane
	if conflict := trial.admit(e, l.probes(), true); !trial.changed {
		return admission{lane: lane}, conflict, nil
	}
	return l.try(ctx, e, true)
}

func (l *Lanes[Tx]) wait(ctx context.Context, e *entrant, lane *state, conflict *ConflictError, patience time.Duration) (admission, error) {
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	var told ConflictError
	movedAt, heardAt := time.Now(), time.Now()
	for last := false; !last && !conflict.Nested; {
		if conflict.Place != told.Place || conflict.Record.Token != 0 && conflict.Record.Token != told.Record.Token {
			told, movedAt = *conflict, time.Now()
			if e.OnWait != nil {
				e.OnWait(conflict)
			}
		}
		select {
		case <-ctx.Done():
			return admission{}, context.Cause(ctx)
		case <-deadline.C:
			last = true
		case <-time.After(pollInterval(conflict.Place, time.Since(movedAt))):
		}

		a, latest, err := l.look(ctx, e, lane)
		_, corrupt := errors.AsType[*CorruptRecordError](err)
		switch {
		case err == nil && latest == nil:
			return a, nil
		case err == nil:
			lane, conflict, heardAt = a.lane, latest, time.Now()
		case last || corrupt || time.Since(heardAt) > l.config.Lease: // a restart of the database is waited out
			return admission{}, err
		}
	}
	return admission{}, conflict
}
