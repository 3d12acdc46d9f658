package engine

import "time"

// An instant is a time in Unix microseconds. Zero means none.
type instant int64

// latest is the end of the year 9999 less a day. Later times do not fit River's
// timestamps.
const latest instant = 253_402_214_400_000_000

func at(t time.Time) instant {
	switch {
	case t.IsZero():
		return 0
	case t.After(latest.time()):
		return latest
	}
	return instant(max(1, t.UnixMicro()))
}

func (i instant) time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(i))
}

func (i instant) inFuture() bool { return i != 0 && i > at(time.Now()) }

func earliest(a, b instant) instant {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// A demand is what any number of signals ask of one run. The zero value asks nothing.
type demand struct {
	Queue    Queue   `json:"queue,omitempty"`
	Flags    Flags   `json:"flags,omitempty"`
	Due      instant `json:"due,omitempty"` // zero means at once
	Deadline instant `json:"deadline,omitempty"`
	EventAt  instant `json:"event_at,omitempty"`
}

func (d demand) none() bool { return d.Queue == "" }

func (d demand) merge(other demand) demand {
	if d.none() {
		return other
	}
	if other.none() {
		return d
	}
	return demand{
		Queue:    queues[min(d.Queue.rank(), other.Queue.rank())],
		Flags:    d.Flags | other.Flags,
		Due:      min(d.Due, other.Due),
		Deadline: earliest(d.Deadline, other.Deadline),
		EventAt:  earliest(d.EventAt, other.EventAt),
	}
}
