package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/wb-local/wb-local/driver"
)

// repairInterval is how often a started engine makes a pass.
const repairInterval = time.Minute

// repairCursor is the row where passes keep their place, for every process. No
// key has an empty kind.
var repairCursor = KeyID{Key: "repair cursor"}

// RepairOptions bound a pass of Repair.
type RepairOptions struct {
	Limit        int           // keys to look at; zero means 1,000, and the most is MaxBatch
	UnchangedFor time.Duration // look only at keys that have waited this long
	Queue        Queue         // where the new jobs go; empty means each key's own
}

// RepairResult reports one pass.
type RepairResult struct {
	Scanned int      `json:"scanned"`
	Delayed int      `json:"delayed"` // keys that have a job, and are only waiting
	Orphans []Orphan `json:"orphans"`
	More    bool     `json:"more"` // the next pass goes on from here, not from the start
}

// Orphan is a key that had lost its job, and now has a new one.
type Orphan struct {
	Ticket
	// TerminalState is how the old job ended, or JobDeleted.
	TerminalState rivertype.JobState `json:"terminal_state"`
}

// JobDeleted is the TerminalState of a job that is gone.
const JobDeleted rivertype.JobState = "unknown"

// Repair gives a new job to each waiting key whose job was cancelled, discarded
// or deleted behind the engine's back. It completes nothing, leaves parked keys
// alone, and is safe beside other passes. A started engine calls it by itself.
func (e *Engine[Tx]) Repair(ctx context.Context, options RepairOptions) (RepairResult, error) {
	if options.Queue != "" && options.Queue.rank() < 0 {
		return RepairResult{}, unknownQueue(options.Queue)
	}
	scan := driver.KeyScan{State: Waiting, UnsavedFor: options.UnchangedFor, Limit: min(cmp.Or(max(options.Limit, 0), groupKeys), MaxBatch)}
	cursor, err := e.driver.Keys(ctx, []KeyID{repairCursor})
	if err != nil {
		return RepairResult{}, err
	}
	if len(cursor) > 0 {
		_ = json.Unmarshal(cursor[0].Detail, &scan.After) // without a cursor, from the start
	}
	rows, err := e.driver.ScanKeys(ctx, scan)
	if err != nil || (len(rows) == 0 && scan.After == KeyID{}) {
		return RepairResult{Orphans: []Orphan{}}, err
	}
	ids := make([]KeyID, len(rows))
	for i, row := range rows {
		ids[i] = row.KeyID
	}
	result := RepairResult{Scanned: len(ids), More: len(ids) == scan.Limit}
	var next KeyID
	if result.More {
		next = ids[len(ids)-1]
	}
	err = e.change(ctx, func(ctx context.Context, keys *keySet[Tx]) (err error) {
		if next != scan.After {
			if err := saveCursor(ctx, keys.store, next); err != nil {
				return err
			}
		}
		result.Orphans, err = keys.repair(ctx, ids, options.Queue)
		return err
	})
	if err != nil {
		return RepairResult{}, err
	}
	result.Delayed = result.Scanned - len(result.Orphans)
	return result, nil
}

func saveCursor(ctx context.Context, store driver.Writer, after KeyID) error {
	rows, err := store.LockKeys(ctx, []KeyID{repairCursor}, 0, driver.NoLimit)
	if err != nil {
		return err
	}
	if rows[0].Detail, err = json.Marshal(after); err != nil {
		return err
	}
	return store.SaveKeys(ctx, rows)
}

func (k *keySet[Tx]) repair(ctx context.Context, ids []KeyID, queue Queue) ([]Orphan, error) {
	if err := k.lockFree(ctx, ids); err != nil {
		return nil, err
	}
	var waiting []*record
	var jobIDs []int64
	for _, r := range k.inOrder {
		if r.state == Waiting && r.PagedBy == 0 { // a page answers for its targets
			waiting, jobIDs = append(waiting, r), append(jobIDs, int64(r.Job))
		}
	}
	orphans := []Orphan{}
	if len(waiting) == 0 {
		return orphans, nil
	}
	jobs, err := k.engine.executor(k.tx).JobGetByIDMany(ctx, &riverdriver.JobGetByIDManyParams{ID: jobIDs, Schema: k.engine.driver.River().Schema})
	if err != nil {
		return nil, err
	}
	states := make(map[jobID]rivertype.JobState, len(jobs))
	for _, job := range jobs {
		states[jobID(job.ID)] = job.State
	}
	for _, r := range waiting {
		switch state := cmp.Or(states[r.Job], JobDeleted); state {
		case JobDeleted, rivertype.JobStateCancelled, rivertype.JobStateDiscarded, rivertype.JobStateCompleted:
			r.Job, r.Next.Queue = 0, cmp.Or(queue, r.Next.Queue)
			orphans = append(orphans, Orphan{Ticket{r.id, r.generation}, state})
		}
	}
	return orphans, nil
}
