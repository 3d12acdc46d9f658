package engine

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// pace is how long a busy worker lets fetches and completions gather. Handlers
// that end one by one would otherwise cost two commits each, which producers
// then queue behind. An idle worker never waits.
const pace = 8 * time.Millisecond

// A pacer spaces out the fetches of one queue while it has a backlog.
type pacer struct {
	workers      int
	lastFull     atomic.Pointer[time.Time] // nil unless the last fetch got all that it asked for
	slowSearches atomic.Int32              // in a row
	restsUntil   atomic.Pointer[time.Time]
}

// tooSoon reports whether a fetch for so many free workers should wait for more.
func (p *pacer) tooSoon(free int) bool {
	if p == nil { // a queue that the application added to the started client
		return false
	}
	last := p.lastFull.Load()
	return last != nil && 2*free < p.workers && time.Since(*last) < pace
}

func (p *pacer) fetched(full bool) {
	var last *time.Time
	if full {
		last = new(time.Now())
	}
	if p != nil {
		p.lastFull.Store(last)
	}
}

// searched notes how long a fetch took to find nothing. Beside a large backlog
// of other kinds that is slow, and on some databases holds up every writer.
func (p *pacer) searched(took time.Duration) {
	switch {
	case p == nil:
	case took < 20*time.Millisecond:
		p.slowSearches.Store(0)
	case p.slowSearches.Add(1) >= 3: // fewer may be a busy machine
		p.restsUntil.Store(new(time.Now().Add(min(200*took, time.Minute))))
	}
}

// mayRest reports whether a fetch can be left out after a slow search: no key of
// ours is outstanding, so only a job inserted straight into River could be waiting.
func (w *worker[Tx]) mayRest(ctx context.Context, p *pacer) bool {
	if p == nil || w.config.Workers != nil || len(w.config.PeriodicJobs) > 0 {
		return false
	}
	if until := p.restsUntil.Load(); until == nil || time.Now().After(*until) {
		return false
	}
	for kind := range w.handlers {
		if busy, err := w.driver.Busy(ctx, kind); busy || err != nil {
			return false
		}
	}
	return true
}

// gatherOutcomes waits for more while other runs are under way.
func (w *worker[Tx]) gatherOutcomes(waiting func() int, _ int) {
	if n := waiting(); n > 0 && n < groupKeys/10 && w.runs.len() > n {
		time.Sleep(pace)
	}
}

// gatherSignals gives the callers that the last commit released an instant to
// come back. Otherwise a steady crowd splits into two halves that take turns.
func gatherSignals(waiting func() int, released int) {
	expected := waiting() + released
	for start := time.Now(); expected > 1 && waiting() < expected && time.Since(start) < 50*time.Microsecond; {
		runtime.Gosched()
	}
}
