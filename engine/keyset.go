package engine

import (
	"context"
	"slices"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// A keySet is the keys that one transaction has locked. Every change to a key
// goes the same way: lock a batch, apply the records' rules, save.
type keySet[Tx any] struct {
	engine   *Engine[Tx]
	tx       Tx
	store    driver.Writer
	records  map[KeyID]*record
	inOrder  []*record
	floor    Generation // see readFloor
	issuedOn []Queue    // where save inserted jobs
}

func (e *Engine[Tx]) in(tx Tx) *keySet[Tx] {
	return &keySet[Tx]{engine: e, tx: tx, store: e.driver.Writer(tx), records: map[KeyID]*record{}}
}

// change runs fn in a transaction, saves its keys and commits.
func (e *Engine[Tx]) change(ctx context.Context, fn func(context.Context, *keySet[Tx]) error) error {
	var keys *keySet[Tx]
	err := e.driver.Transact(ctx, func(ctx context.Context, tx Tx) error {
		keys = e.in(tx)
		if err := fn(ctx, keys); err != nil {
			return err
		}
		return keys.save(ctx)
	})
	if err == nil {
		e.wake(keys.issuedOn)
	}
	return err
}

// lockOrder is the one order in which every transaction takes its keys.
func lockOrder(ids []KeyID) []KeyID {
	return slices.Compact(slices.SortedFunc(slices.Values(ids), KeyID.Compare))
}

func (k *keySet[Tx]) lock(ctx context.Context, ids []KeyID, patience time.Duration) error {
	return k.add(k.store.LockKeys(ctx, lockOrder(ids), 0, patience))
}

// lockFree locks the keys that exist and that nobody else holds.
func (k *keySet[Tx]) lockFree(ctx context.Context, ids []KeyID) error {
	if len(ids) == 0 {
		return nil
	}
	return k.add(k.store.LockFreeKeys(ctx, lockOrder(ids)))
}

func (k *keySet[Tx]) add(rows []driver.KeyRow, err error) error {
	if err != nil {
		return err
	}
	for _, row := range rows {
		r, err := decode(row)
		if err != nil {
			return err
		}
		k.records[r.id] = r
		k.inOrder = append(k.inOrder, r)
	}
	return nil
}

// signal locks the signals' keys and applies them. The lock itself stores the
// new generation, which for a key that already waits is all there is to store.
func (k *keySet[Tx]) signal(ctx context.Context, signals []Signal, patience time.Duration) error {
	if err := k.add(k.store.LockKeys(ctx, lockOrder(idsOf(signals)), 1, patience)); err != nil {
		return err
	}
	for _, r := range k.inOrder {
		r.generation--
	}
	return k.apply(ctx, signals)
}

// apply raises each signalled key, already locked, by one generation.
func (k *keySet[Tx]) apply(ctx context.Context, signals []Signal) error {
	if err := k.readFloor(ctx); err != nil {
		return err
	}
	raised := make(map[KeyID]bool, len(signals))
	for _, s := range signals {
		if r := k.records[s.ID()]; raised[r.id] {
			r.ask(s.demand())
		} else {
			raised[r.id] = true
			k.raise(r, s.demand())
		}
	}
	return nil
}

// readFloor learns the highest generation ever pruned, if any key is new.
func (k *keySet[Tx]) readFloor(ctx context.Context) (err error) {
	if slices.ContainsFunc(k.inOrder, (*record).unused) {
		k.floor, err = k.store.Floor(ctx)
	}
	return err
}

// raise signals r. A new key starts above the floor, so that it cannot repeat a
// generation of its own earlier life.
func (k *keySet[Tx]) raise(r *record, d demand) {
	if r.unused() {
		r.generation, r.completed = k.floor, k.floor
	}
	r.signal(d)
}

func (k *keySet[Tx]) tickets(signals []Signal) []Ticket {
	tickets := make([]Ticket, len(signals))
	for i, s := range signals {
		tickets[i] = Ticket{s.ID(), k.records[s.ID()].generation}
	}
	return tickets
}

// save makes River's jobs and the stored rows agree with the records.
func (k *keySet[Tx]) save(ctx context.Context) error {
	if err := k.deleteReplacedJobs(ctx); err != nil {
		return err
	}
	if err := k.issueJobs(ctx); err != nil {
		return err
	}
	var rows []driver.KeyRow
	for _, r := range k.inOrder {
		if r.facts == r.stored {
			continue
		}
		row, err := r.encode()
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return nil
	}
	slices.SortFunc(rows, func(a, b driver.KeyRow) int { return a.Compare(b.KeyID) })
	return k.store.SaveKeys(ctx, rows)
}

func idsOf(signals []Signal) []KeyID {
	ids := make([]KeyID, len(signals))
	for i, s := range signals {
		ids[i] = s.ID()
	}
	return ids
}
