package engine

import (
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/wb-local/wb-local/driver"
)

// doubt is for a claim that failed. It may have committed all the same, or be
// about to, so the next few passes of recoverDead look at our own runs too.
func (w *worker[Tx]) doubt() { w.doubtfulPasses.Store(20) }

// recoverDead takes back what dead workers held, and what this one claimed
// without learning of it. A mistake here is safe: it only fences out a run.
func (w *worker[Tx]) recoverDead(ctx context.Context) (err error) {
	inDoubt := w.doubtfulPasses.Load() > 0
	defer func() {
		if inDoubt && err == nil {
			w.doubtfulPasses.Add(-1)
		}
	}()
	var running []*record
	for records, err := range w.scan(ctx, driver.KeyScan{State: Running}) {
		if err != nil {
			return err
		}
		running = append(running, records...)
	}
	jobs, err := w.issuer.JobList(ctx, river.NewJobListParams().States(rivertype.JobStateRunning).First(10_000))
	if err != nil {
		return err
	}
	// Read last, or a worker that started in between would pass for dead.
	live, err := w.driver.LiveWorkers(ctx)
	if err != nil {
		return err
	}
	lost := func(holder driver.WorkerID, known bool) bool {
		if holder == w.id {
			return inDoubt && !known
		}
		return !slices.Contains(live, holder)
	}

	for _, r := range running {
		if lost(r.Run.Worker, w.runs.has(r.Run.Token)) {
			w.settleLost(r)
		}
	}
	stranded := slices.DeleteFunc(jobs.Jobs, func(job *rivertype.JobRow) bool {
		return w.handlers[kindOf(job)] == nil || len(job.AttemptedBy) == 0 ||
			!lost(driver.WorkerID(job.AttemptedBy[len(job.AttemptedBy)-1]), w.runs.hasJob(job.ID))
	})
	return w.putBack(ctx, stranded)
}

func (w *worker[Tx]) settleLost(r *record) {
	if w.runs.adopt(r.Run.Token) {
		w.settle(&outcome[Tx]{run: w.newRun(r), err: errWorkerLost, handBack: r.Run.Worker == w.id, endedAt: w.config.Now()})
	}
}

// putBack makes jobs available again. One whose key was claimed is then stale,
// and finishes at once; any other still has its work to do.
func (w *worker[Tx]) putBack(ctx context.Context, jobs []*rivertype.JobRow) error {
	if len(jobs) == 0 {
		return nil
	}
	n := len(jobs)
	params := &riverdriver.JobSetStateIfRunningManyParams{
		Schema: w.driver.River().Schema, State: slices.Repeat([]rivertype.JobState{rivertype.JobStateAvailable}, n),
		Attempt: make([]*int, n), ErrData: make([][]byte, n), FinalizedAt: make([]*time.Time, n),
		MetadataDoMerge: make([]bool, n), MetadataUpdates: make([][]byte, n), ScheduledAt: make([]*time.Time, n),
	}
	var queues []Queue
	for _, job := range jobs {
		params.ID = append(params.ID, job.ID)
		if !slices.Contains(queues, Queue(job.Queue)) {
			queues = append(queues, Queue(job.Queue))
		}
	}
	return w.driver.Transact(ctx, func(ctx context.Context, tx Tx) error {
		if _, err := w.executor(tx).JobSetStateIfRunningMany(ctx, params); err != nil {
			return err
		}
		return w.notify(ctx, w.executor(tx), queues)
	})
}
