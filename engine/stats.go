package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river/riverdriver"

	"github.com/wb-local/wb-local/driver"
)

// QueueStats is one queue's outstanding keys, across all processes.
type QueueStats struct {
	Queue   Queue `json:"queue"`
	Waiting int   `json:"waiting"` // delayed and retrying keys too
	Running int   `json:"running"`
	Parked  int   `json:"parked"`

	// OldestDue is how long the oldest job has been due with no worker taking
	// it, by the database's clock. It is zero if none is due.
	OldestDue time.Duration `json:"oldest_due_ns"`

	// Approximate means that there were too many keys to read. Waiting is then
	// at least the queue's number of River jobs, and Parked may be too low.
	Approximate bool `json:"approximate,omitempty"`
}

// statsKeys is how many keys of one kind and state Stats is sure to read.
const statsKeys = 2000

// Stats describes each queue, most urgent first. It reads no idle key, and only
// a few thousand of each kind and state; the database counts a longer backlog. It
// is no snapshot: a key that changes state meanwhile may count twice or not at all.
func (e *Engine[Tx]) Stats(ctx context.Context) ([]QueueStats, error) {
	stats := make([]QueueStats, len(queues))
	var kinds []string
	approximate := false
	for _, state := range []State{Waiting, Running, Parked} {
		for scan := (driver.KeyScan{State: state, Limit: statsKeys + 1}); ; {
			rows, err := e.driver.ScanKeys(ctx, scan)
			if err != nil {
				return nil, fmt.Errorf("count keys: %w", err)
			}
			for i, row := range rows {
				r, err := decode(row)
				if err != nil {
					return nil, err
				}
				if rank := r.status().Queue.rank(); rank >= 0 {
					stats[rank].add(state)
				}
				if state == Waiting && (i == 0 || row.Kind != rows[i-1].Kind) {
					kinds = append(kinds, riverKind(row.Kind))
				}
			}
			if len(rows) < scan.Limit {
				break
			}
			if scan.After = rows[statsKeys].KeyID; rows[0].Kind == scan.After.Kind {
				// Skip the rest of this kind: a space sorts before all that a kind may hold.
				scan.After, approximate = KeyID{Kind: scan.After.Kind + " "}, true
			}
		}
	}
	for i, queue := range queues {
		stats[i].Queue, stats[i].Approximate = queue, approximate
		if len(kinds) == 0 {
			continue
		}
		wait, _, err := e.driver.NextJobDue(ctx, string(queue), kinds)
		if err != nil {
			return nil, fmt.Errorf("find the oldest job: %w", err)
		}
		stats[i].OldestDue = max(0, -wait)
	}
	if approximate {
		return stats, e.countJobs(ctx, stats)
	}
	return stats, nil
}

func (s *QueueStats) add(state State) {
	switch state {
	case Waiting:
		s.Waiting++
	case Running:
		s.Running++
	case Parked:
		s.Parked++
	case Idle:
	}
}

// countJobs raises each Waiting to the queue's jobs. Every waiting key has one,
// except the targets of a page.
func (e *Engine[Tx]) countJobs(ctx context.Context, stats []QueueStats) error {
	river := e.driver.River()
	params := &riverdriver.JobCountByQueueAndStateParams{Schema: river.Schema}
	for _, queue := range queues {
		params.QueueNames = append(params.QueueNames, string(queue))
	}
	counts, err := river.Driver.GetExecutor().JobCountByQueueAndState(ctx, params)
	if err != nil {
		return fmt.Errorf("count jobs: %w", err)
	}
	for _, count := range counts {
		s := &stats[Queue(count.Queue).rank()]
		s.Waiting = max(s.Waiting, int(count.CountAvailable))
	}
	return nil
}
