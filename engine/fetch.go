package engine

import (
	"context"
	"encoding/json"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// fetchTimeout keeps a dead connection from stalling a queue for good.
const fetchTimeout = time.Minute

// fetch is River's fetch with our claims in the same transaction, so that a
// batch of runs starts for one commit.
func (w *worker[Tx]) fetch(ctx context.Context, params riverdriver.JobGetAvailableParams) (*riverdriver.JobGetAvailableResult, error) {
	queue, term, wanted := Queue(params.Queue), w.lease.current(), params.MaxToLock
	fetched := &riverdriver.JobGetAvailableResult{}
	if term.Err() != nil || w.mayRest(ctx, w.pacers[queue]) {
		return fetched, nil
	}
	// Without notifications, nothing but the next poll would bring us back.
	if w.pacers[queue].tooSoon(wanted) && !w.driver.River().PollOnly {
		w.wake(queue) // River asks again after its cooldown
		return fetched, nil
	}
	if params.MaxToLock = w.slots.take(queue, wanted); params.MaxToLock == 0 {
		return fetched, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	var assigned []*rivertype.JobRow
	err := w.change(ctx, func(ctx context.Context, keys *keySet[Tx]) (err error) {
		w.withdraw(assigned) // of a try that deadlocked
		start := time.Now()
		if fetched, err = w.executor(keys.tx).JobGetAvailable(ctx, &params); err != nil {
			return err
		}
		if len(fetched.Jobs) == 0 {
			w.pacers[queue].searched(time.Since(start))
		}
		assigned, err = w.claimFetched(ctx, keys, term, fetched)
		return err
	})
	if err != nil {
		w.withdraw(assigned)
		w.doubt()
		w.slots.give(params.MaxToLock)
		return nil, err
	}
	w.slots.give(params.MaxToLock - len(assigned))
	w.untrimmed.Add(int64(len(assigned)))
	w.pacers[queue].fetched(len(fetched.Jobs) == wanted)
	if len(fetched.Jobs) < wanted { // River will not fetch again by itself
		w.checkDelayed(queue)
	}
	return fetched, nil
}

// claimFetched assigns each of our jobs, before the commit, so that recovery
// never finds a run of ours that we do not know.
func (w *worker[Tx]) claimFetched(ctx context.Context, keys *keySet[Tx], term term, fetched *riverdriver.JobGetAvailableResult) ([]*rivertype.JobRow, error) {
	var jobs []*rivertype.JobRow
	var ids []KeyID
	for _, job := range fetched.Jobs {
		if id, ok := w.issuedFor(job); ok && fetched.DecodeErrors[job.ID] == nil {
			jobs, ids = append(jobs, job), append(ids, id)
		}
	}
	if err := keys.lockFree(ctx, ids); err != nil {
		return nil, err
	}
	for i, job := range jobs {
		w.runs.assign(job, w.claim(keys.records[ids[i]], job, term))
	}
	return jobs, nil
}

// issuedFor returns the key that the engine issued job for, if it did.
func (w *worker[Tx]) issuedFor(job *rivertype.JobRow) (KeyID, bool) {
	var args pointer
	ours := w.handlers[kindOf(job)] != nil && json.Unmarshal(job.EncodedArgs, &args) == nil && args.Issued
	return KeyID{Kind: kindOf(job), Key: args.Key}, ours
}

// claim starts a run if job is the one that r waits for. A nil r was locked.
func (w *worker[Tx]) claim(r *record, job *rivertype.JobRow, term term) *assignment[Tx] {
	a := &assignment[Tx]{term: term}
	if r == nil {
		return a
	}
	if a.stale = r.state != Waiting || r.Job != jobID(job.ID); !a.stale {
		r.claim(w.id, newToken())
		a.run = w.newRun(r)
	}
	return a
}

// withdraw forgets assignments whose transaction did not commit, for all we know.
func (w *worker[Tx]) withdraw(jobs []*rivertype.JobRow) {
	for _, job := range jobs {
		if a := w.runs.unassign(job); a != nil && a.run != nil {
			w.runs.remove(a.run.token)
		}
	}
}
