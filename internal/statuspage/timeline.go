package statuspage

import (
	"context"
	"errors"
	"slices"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/landing"
)

const mostTimelines = 4

// A timeline has a column for each check and a row for each entry, so that a
// search shows as bars that narrow down on the culprit.
type timeline struct {
	landing.QueueInfo
	Checks []landing.PastCheck
	Bare   []check.Outcome // the row of the target alone; nil unless that was checked
	Rows   []row
}

type row struct {
	landing.Entry
	Cells []check.Outcome // empty where a check left the entry out
}

// timelines returns those of the queues that were checked last.
func (p *page) timelines(ctx context.Context, o landing.Overview) ([]timeline, error) {
	var all []timeline
	for _, queue := range o.Queues {
		checks, err := p.ledger.PastChecks(ctx, queue, mostChecks)
		if err != nil {
			return nil, err
		}
		if len(checks) > 0 {
			all = append(all, timeline{QueueInfo: queue.QueueInfo, Checks: checks})
		}
	}
	slices.SortStableFunc(all, func(a, b timeline) int { return b.last().StartedAt.Compare(a.last().StartedAt) })
	all = all[:min(len(all), mostTimelines)]
	for i := range all {
		if err := p.fill(ctx, &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (t *timeline) last() landing.PastCheck { return t.Checks[len(t.Checks)-1] }

func (p *page) fill(ctx context.Context, t *timeline) error {
	var ids []landing.EntryID
	cells := map[landing.EntryID][]check.Outcome{}
	bare := make([]check.Outcome, len(t.Checks))
	for column, c := range t.Checks {
		if len(c.Entries) == 0 {
			bare[column], t.Bare = c.Outcome, bare
		}
		for _, id := range c.Entries {
			if cells[id] == nil {
				ids, cells[id] = append(ids, id), make([]check.Outcome, len(t.Checks))
			}
			cells[id][column] = c.Outcome
		}
	}
	entries, err := p.ledger.Entries(ctx, ids)
	// A check can outlast its entries, which are pruned.
	for pruned := (*landing.LookupError)(nil); errors.As(err, &pruned); {
		ids = slices.DeleteFunc(ids, func(id landing.EntryID) bool { return string(id) == pruned.Prefix })
		entries, err = p.ledger.Entries(ctx, ids)
	}
	for _, entry := range entries {
		t.Rows = append(t.Rows, row{entry.Entry, cells[entry.ID]})
	}
	return err
}
