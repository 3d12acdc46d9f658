package statuspage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/mirror"
)

// How much the page shows.
const (
	mostReceipts = 20
	mostChecks   = 16 // of each queue
	mostParked   = 20
	mostPulls    = 30 // of each repository
	logLines     = 40
)

// A view is all that the template shows.
type view struct {
	landing.Overview
	Busy         []landing.QueueStatus
	Timelines    []timeline
	Engine       []engine.QueueStats
	Parked       []engine.Status
	MoreParked   bool
	Repositories []repository

	home string
}

type repository struct {
	mirror.Repository
	Pulls []mirror.PullRequest
	Open  int
}

// Since is the time since t, by the database's clock.
func (v view) Since(t time.Time) string { return took(v.Now.Sub(t)) }

// Log is the end of a log, if this host has it.
func (v view) Log(path string) string { return landing.LogTail(v.home, path, logLines) }

// Batch names the entries that a check covers.
func (view) Batch(queue landing.QueueStatus, c landing.CheckUnderWay) (names []string) {
	for _, entry := range queue.Open {
		if slices.Contains(c.Entries, entry.ID) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (p *page) read(ctx context.Context) (v view, err error) {
	v.home = p.home
	if v.Overview, err = p.ledger.Overview(ctx, mostReceipts); err != nil {
		return v, err
	}
	for _, queue := range v.Queues {
		if len(queue.Open) > 0 || queue.AfterLand != nil {
			v.Busy = append(v.Busy, queue)
		}
	}
	if v.Timelines, err = p.timelines(ctx, v.Overview); err != nil {
		return v, err
	}
	if err := p.readEngine(ctx, &v); err != nil {
		return v, err
	}
	v.Repositories, err = p.repositories(ctx)
	return v, err
}

func (p *page) readEngine(ctx context.Context, v *view) (err error) {
	for key, err := range p.engine.List(ctx, "", engine.Parked) {
		if err != nil {
			return err
		}
		if v.MoreParked = len(v.Parked) == mostParked; v.MoreParked {
			break
		}
		v.Parked = append(v.Parked, key)
	}
	v.Engine, err = p.engine.Stats(ctx)
	return err
}

func (p *page) repositories(ctx context.Context) ([]repository, error) {
	names, err := p.mirror.Names(ctx)
	if err != nil {
		return nil, err
	}
	var all []repository
	for _, name := range names {
		r, err := p.mirror.Repository(ctx, mirror.Repo(name))
		if errors.Is(err, mirror.ErrNotMirrored) {
			continue
		} else if err != nil {
			return nil, err
		}
		pulls, err := p.mirror.PullRequests(ctx, r.ID, false)
		if err != nil {
			return nil, err
		}
		all = append(all, repository{r, pulls[:min(len(pulls), mostPulls)], len(pulls)})
	}
	return all, nil
}
