package landing

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// An Overview is what is going on in a store. It is not one snapshot, but no entry appears twice.
type Overview struct {
	Now    time.Time // the database's clock, for ages
	Lanes  []landinglane.Status
	Queues []QueueStatus
	Recent []Listing // ended entries, newest first
}

// A QueueStatus is a queue at one moment.
type QueueStatus struct {
	QueueInfo
	Lane       landinglane.Status `json:"-"`
	Open       []Entry            `json:"-"` // in queue order
	Checks     []CheckUnderWay    `json:"checks"`
	UsualCheck time.Duration      `json:"usual_check_ns"`       // zero until one has passed
	AfterLand  *engine.Status     `json:"after_land,omitempty"` // nil unless outstanding; parked if it failed

	version int64
}

// A CheckUnderWay is a check that some process is running.
type CheckUnderWay struct {
	Entries   []EntryID `json:"entries"` // none for the bare target
	Log       string    `json:"log"`
	StartedAt time.Time `json:"started_at"`
}

// Unattended reports whether entries wait with no command at the lane to land them.
func (s QueueStatus) Unattended() bool {
	return len(s.Open) > 0 && s.Lane.Operation == nil && len(s.Lane.Waiters) == 0
}

// Overview returns the lanes and queues of the repositories that this clone lands
// in, or from no clone those of all, with at most recent ended entries.
func (l *Ledger) Overview(ctx context.Context, recent int) (Overview, error) {
	o := Overview{Queues: []QueueStatus{}}
	queues, err := l.Queues(ctx)
	if err != nil {
		return o, err
	}
	concerns, err := l.scope(ctx, queues)
	if err != nil {
		return o, err
	}
	if o.Lanes, err = l.lanes.List(ctx); err != nil {
		return o, err
	}
	// An unreadable lane does not say whose it is.
	o.Lanes = slices.DeleteFunc(o.Lanes, func(s landinglane.Status) bool { return s.Corrupt == "" && !concerns(s.Lane, s.Target) })

	for _, info := range queues {
		if !concerns(landinglane.LaneID(info.Repository, info.Target), info.Target) {
			continue
		}
		status, ended, err := l.survey(ctx, info, recent)
		if err != nil {
			return o, err
		}
		o.Queues = append(o.Queues, status)
		for _, entry := range slices.Backward(ended) {
			o.Recent = append(o.Recent, Listing{entry, info})
		}
	}
	slices.SortStableFunc(o.Recent, func(a, b Listing) int { return b.EndedAt.Compare(a.EndedAt) })
	o.Recent = o.Recent[:min(recent, len(o.Recent))]

	var now int64
	err = l.store.QueryRow(ctx, `SELECT {{now}}`).Scan(&now)
	o.Now = time.UnixMilli(now).UTC()
	return o, err
}

// scope returns a test for the lanes of this clone's repositories, however they are spelt.
func (l *Ledger) scope(ctx context.Context, queues []QueueInfo) (func(lane landinglane.ID, target string) bool, error) {
	if l.repo == nil {
		return func(landinglane.ID, string) bool { return true }, nil
	}
	name, err := l.repo.Name(ctx, "")
	repositories := []string{name}
	if d, err := Locate(ctx, l.repo, ""); err == nil { // bad settings must not hide the queue
		repositories = append(repositories, d.Repository)
	}
	for _, q := range queues {
		if q.ThisClone {
			repositories = append(repositories, q.Repository)
		}
	}
	return func(lane landinglane.ID, target string) bool {
		return slices.ContainsFunc(repositories, func(r string) bool { return landinglane.LaneID(r, target) == lane })
	}, err
}

// survey returns a queue's status and its last ended entries.
func (l *Ledger) survey(ctx context.Context, info QueueInfo, recent int) (QueueStatus, []Entry, error) {
	status := QueueStatus{QueueInfo: info}
	if err := l.Refresh(ctx, &status); err != nil {
		return status, nil, err
	}
	afterLand, found, err := l.engine.Get(ctx, afterLandKey(info.Queue))
	if err != nil {
		return status, nil, err
	}
	if found && afterLand.State != engine.Idle {
		status.AfterLand = &afterLand
	}
	ended, err := readEntries(ctx, l.store, nil, `position IN (
		SELECT position FROM wb.entries WHERE queue = $1 AND ended_at IS NOT NULL
		ORDER BY ended_at DESC, position DESC LIMIT $2)`, info.Queue, recent)
	endedSince := ids(ended)
	status.Open = slices.DeleteFunc(status.Open, func(e Entry) bool { return slices.Contains(endedSince, e.ID) })
	return status, ended, err
}

// Refresh brings all of a status up to date but AfterLand. While the queue does
// not change, it reads two rows.
func (l *Ledger) Refresh(ctx context.Context, s *QueueStatus) error {
	var version int64
	err := l.store.QueryRow(ctx, `SELECT version FROM wb.queues WHERE id = $1`, s.Queue).Scan(&version)
	if err != nil {
		return err
	}
	if version != s.version {
		if s.Open, err = readEntries(ctx, l.store, nil, `queue = $1 AND ended_at IS NULL`, s.Queue); err != nil {
			return err
		}
		if s.Checks, err = l.checksUnderWay(ctx, s.Queue); err != nil {
			return err
		}
		if s.UsualCheck, err = l.usualCheck(ctx, s.Queue); err != nil {
			return err
		}
		s.version = version
	}
	if s.Lane, err = l.lanes.Read(ctx, s.Repository, s.Target); is[*landinglane.CorruptRecordError](err) {
		s.Lane.Corrupt, err = err.Error(), nil
	}
	if err != nil {
		return err
	}
	// A killed turn's checks stay in the table until the next turn closes them.
	s.Checks = slices.DeleteFunc(s.Checks, func(c CheckUnderWay) bool {
		return s.Lane.Operation == nil || c.StartedAt.UnixMilli() < s.Lane.Operation.Owner.AcquiredAt.UnixMilli()
	})
	return nil
}

func (l *Ledger) checksUnderWay(ctx context.Context, queue string) ([]CheckUnderWay, error) {
	return store.Collect(ctx, l.store, func(row store.Row, c *CheckUnderWay) error {
		var entries string
		var startedAt int64
		err := row.Scan(&entries, &c.Log, &startedAt)
		_ = json.Unmarshal([]byte(entries), &c.Entries) // a damaged row must not hide the rest
		c.StartedAt = time.UnixMilli(startedAt).UTC()
		return err
	}, `SELECT entries, log, started_at FROM wb.checks WHERE queue = $1 AND ended_at IS NULL ORDER BY started_at, log`, queue)
}

// usualCheck is the median time of the latest passes. Failures end early, or at the time limit.
func (l *Ledger) usualCheck(ctx context.Context, queue string) (time.Duration, error) {
	times, err := store.Column[int64](ctx, l.store, `
		SELECT ended_at - started_at FROM wb.checks
		WHERE queue = $1 AND outcome = 'passed' AND ended_at IS NOT NULL ORDER BY position DESC LIMIT 9`, queue)
	if len(times) == 0 {
		return 0, err
	}
	slices.Sort(times)
	return time.Duration(times[len(times)/2]) * time.Millisecond, err
}
