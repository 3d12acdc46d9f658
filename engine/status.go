package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// State is where a key stands.
type State = driver.State

// The states of a key.
const (
	Idle    = driver.Idle    // every signal has been served
	Waiting = driver.Waiting // for a worker, for its time, or for a back-off to end
	Running = driver.Running
	Parked  = driver.Parked // its last attempt failed; signal or retry it
)

// Status describes a key. Flags and times are those still outstanding.
type Status struct {
	KeyID
	Queue       Queue      `json:"queue"`
	State       State      `json:"state"`
	Generation  Generation `json:"generation"`
	Completed   Generation `json:"completed_generation"`
	Failures    int        `json:"failures"` // in a row
	Error       string     `json:"error"`    // of the last failure, until a success
	Flags       Flags      `json:"flags,omitempty"`
	ScheduledAt time.Time  `json:"scheduled_at,omitzero"` // the next run is not before this
	Deadline    time.Time  `json:"deadline,omitzero"`
	EventAt     time.Time  `json:"event_at,omitzero"`
}

func (r *record) status() Status {
	outstanding := r.Run.merge(r.Next)
	return Status{
		KeyID: r.id, Queue: cmp.Or(r.Run.Queue, r.Next.Queue, r.LastQueue), State: r.state,
		Generation: r.generation, Completed: r.completed, Failures: r.Failures, Error: r.Error,
		Flags: outstanding.Flags, ScheduledAt: r.startsAt().time(),
		Deadline: outstanding.Deadline.time(), EventAt: outstanding.EventAt.time(),
	}
}

// unused is true of a row that only a lock created.
func (r *record) unused() bool { return r.generation == 0 }

// Get describes a key. It finds none that was never signalled, or was pruned.
func (e *Engine[Tx]) Get(ctx context.Context, id KeyID) (status Status, found bool, err error) {
	records, err := e.read(ctx, []KeyID{id})
	if r := records[id]; r != nil && !r.unused() {
		return r.status(), true, nil
	}
	return Status{}, false, err
}

func (e *Engine[Tx]) read(ctx context.Context, ids []KeyID) (map[KeyID]*record, error) {
	found := keySet[Tx]{records: map[KeyID]*record{}}
	err := found.add(e.driver.Keys(ctx, ids))
	return found.records, err
}

// List yields the keys of a kind (empty means any) in the given states (none
// means any), state by state. It is no snapshot: a key that changes state
// meanwhile may appear twice or not at all.
func (e *Engine[Tx]) List(ctx context.Context, kind Kind, states ...State) iter.Seq2[Status, error] {
	if len(states) == 0 {
		states = []State{Running, Waiting, Parked, Idle}
	}
	return func(yield func(Status, error) bool) {
	nextState:
		for _, state := range states {
			for records, err := range e.scan(ctx, driver.KeyScan{State: state, After: KeyID{Kind: kind}}) {
				if err != nil {
					yield(Status{}, err)
					return
				}
				for _, r := range records {
					if kind != "" && r.id.Kind != kind {
						continue nextState
					}
					if !r.unused() && !yield(r.status(), nil) {
						return
					}
				}
			}
		}
	}
}

// scan yields the matching records a batch at a time, with no read left open between.
func (e *Engine[Tx]) scan(ctx context.Context, scan driver.KeyScan) iter.Seq2[[]*record, error] {
	scan.Limit = cmp.Or(scan.Limit, groupKeys)
	return func(yield func([]*record, error) bool) {
		for {
			found := keySet[Tx]{records: map[KeyID]*record{}}
			if err := found.add(e.driver.ScanKeys(ctx, scan)); err != nil {
				yield(nil, err)
				return
			}
			n := len(found.inOrder)
			if n == 0 || !yield(found.inOrder, nil) || n < scan.Limit {
				return
			}
			scan.After = found.inOrder[n-1].id
		}
	}
}

// Retry gives parked keys a full set of attempts, and ends the back-off of
// failing ones. It returns the keys that it changed.
func (e *Engine[Tx]) Retry(ctx context.Context, keys ...KeyID) ([]KeyID, error) {
	var retried []KeyID
	for batch := range slices.Chunk(keys, groupKeys) {
		var changed []KeyID
		err := e.change(ctx, func(ctx context.Context, keys *keySet[Tx]) error {
			changed = nil
			err := keys.lock(ctx, batch, driver.NoLimit)
			for _, r := range keys.inOrder {
				if r.state == Parked || (r.state == Waiting && r.HeldUntil.inFuture()) {
					r.unpark()
					r.HeldUntil, r.Job = 0, 0
					changed = append(changed, r.id)
				}
			}
			return err
		})
		if err != nil {
			return retried, err
		}
		retried = append(retried, changed...)
	}
	return retried, nil
}
