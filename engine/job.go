package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// A pointer is the arguments of a River job. Its River kind is the key's kind,
// so that River leaves it for a process that has the handler.
type pointer struct {
	kind Kind
	Key  string `json:"key"`

	// Issued marks a job that the engine made for one attempt. Any other job is
	// a signal, and may carry the rest of these fields.
	Issued      bool      `json:"wb_issued,omitempty"`
	Flags       Flags     `json:"flags,omitempty"`
	ScheduledAt time.Time `json:"scheduled_at,omitzero"`
	Deadline    time.Time `json:"deadline,omitzero"`
	EventAt     time.Time `json:"event_at,omitzero"`
}

func (p pointer) Kind() string { return riverKind(p.kind) }

// riverKind pads a kind of one letter, which River refuses, with a sign that no kind holds.
func riverKind(kind Kind) string {
	if len(kind) == 1 {
		return string(kind) + "+"
	}
	return string(kind)
}

func kindOf(job *rivertype.JobRow) Kind { return Kind(strings.TrimSuffix(job.Kind, "+")) }

func (p pointer) signal(kind Kind, queue Queue) Signal {
	if queue.rank() < 0 {
		queue = QueueEvent
	}
	return Signal{Kind: kind, Key: p.Key, Queue: queue, Flags: p.Flags, ScheduledAt: p.ScheduledAt, Deadline: p.Deadline, EventAt: p.EventAt}
}

// Job returns s as a River job, for a periodic job or for code that has only a
// River client. It becomes a signal when a worker takes it.
func (s Signal) Job() (river.JobArgs, *river.InsertOpts) {
	if s.Validate() != nil {
		return refusedJob{s}, nil
	}
	args := pointer{kind: s.Kind, Key: s.Key, Flags: s.Flags, ScheduledAt: s.ScheduledAt, Deadline: s.Deadline, EventAt: s.EventAt}
	return args, &river.InsertOpts{Queue: string(s.demand().Queue)}
}

// refusedJob makes River's insert fail with the reason, since Job has the shape
// of a periodic job's constructor and cannot return it.
type refusedJob struct{ signal Signal }

func (refusedJob) Kind() string                   { return "refused" }
func (j refusedJob) MarshalJSON() ([]byte, error) { return nil, j.signal.Validate() }

// jobsPerCall keeps a statement within River's limits.
const jobsPerCall = 5000

// deleteReplacedJobs only tidies up: a job that it misses finds that its key
// names another, and does nothing.
func (k *keySet[Tx]) deleteReplacedJobs(ctx context.Context) error {
	var replaced []int64
	for _, r := range k.inOrder {
		if r.state == Waiting && r.stored.Job != 0 && r.Job != r.stored.Job {
			replaced = append(replaced, int64(r.stored.Job))
		}
	}
	for ids := range slices.Chunk(replaced, jobsPerCall) {
		if _, err := k.engine.issuer.JobDeleteManyTx(ctx, k.tx, river.NewJobDeleteManyParams().IDs(ids...).First(len(ids))); err != nil {
			return fmt.Errorf("delete replaced jobs: %w", err)
		}
	}
	return nil
}

func (k *keySet[Tx]) issueJobs(ctx context.Context) error {
	var wanted []river.InsertManyParams
	for _, r := range k.inOrder {
		if !r.needsJob() {
			continue
		}
		opts := &river.InsertOpts{Queue: string(r.Next.Queue), MaxAttempts: 1} // the key counts attempts
		if r.startsAt().inFuture() {
			opts.ScheduledAt = r.startsAt().time().Add(time.Millisecond) // River may round down to one
		}
		wanted = append(wanted, river.InsertManyParams{Args: pointer{kind: r.id.Kind, Key: r.id.Key, Issued: true}, InsertOpts: opts})
		if !slices.Contains(k.issuedOn, r.Next.Queue) {
			k.issuedOn = append(k.issuedOn, r.Next.Queue)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	for batch := range slices.Chunk(wanted, jobsPerCall) {
		inserted, err := k.engine.issuer.InsertManyTx(ctx, k.tx, batch)
		if err != nil {
			return fmt.Errorf("insert jobs: %w", err)
		}
		for _, result := range inserted { // in no promised order
			var args pointer
			if err := json.Unmarshal(result.Job.EncodedArgs, &args); err != nil {
				return fmt.Errorf("read an inserted job: %w", err)
			}
			r := k.records[KeyID{Kind: kindOf(result.Job), Key: args.Key}]
			if r == nil {
				return fmt.Errorf("a River plugin changed the kind or key of job %d; plugins must leave both alone", result.Job.ID)
			}
			r.Job = jobID(result.Job.ID)
		}
	}
	return k.engine.notify(ctx, k.engine.executor(k.tx), k.issuedOn)
}

func (e *Engine[Tx]) executor(tx Tx) riverdriver.Executor {
	return e.driver.River().Driver.UnwrapExecutor(tx)
}

// notify tells the workers of every process that queues have new jobs.
func (e *Engine[Tx]) notify(ctx context.Context, db riverdriver.Executor, queues []Queue) error {
	payloads := make([]string, len(queues))
	for i, queue := range queues {
		payloads[i] = insertNotice(queue)
	}
	return db.NotifyMany(ctx, &riverdriver.NotifyManyParams{Topic: insertTopic, Payload: payloads, Schema: e.driver.River().Schema})
}
