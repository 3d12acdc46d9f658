// Package mirror keeps a local copy of GitHub's repositories, pull requests,
// stacks, rules and checks, on the engine's ten kinds and seven queues.
//
// A signal only says what to read again, and the copy holds what the API
// answered. An older read never stays on top of a newer one, whichever keys made
// them, and "not found" erases nothing. The copy can be old, so everything in it
// carries the time of its read: show that, and decide nothing final by it.
package mirror

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

// ErrNotMirrored is what a reader's error matches when the mirror has no such thing.
var ErrNotMirrored = errors.New("not in the mirror")

// Config holds the mirror's intervals and budgets. Its zero value works.
type Config struct {
	// OpenAge is how old open pull requests, their checks and stacks may get.
	// Sweeps run every three quarters of it. Zero means 10 minutes.
	OpenAge time.Duration

	// RulesAge is the same for rules, and for an installation's list of
	// repositories. Zero means an hour.
	RulesAge time.Duration

	// ClosedAge is the same for closed pull requests. Zero means a day.
	ClosedAge time.Duration

	// DriftEvery is the time between samples. Zero means an hour.
	DriftEvery time.Duration

	// PruneEvery is the time between prunings. Zero means a day.
	PruneEvery time.Duration

	// Retention is how long closed pull requests and stacks are kept after
	// their last change. Zero means 30 days.
	Retention time.Duration

	// Batch is for how many of a repository's pull requests one backfill or
	// sweep reads what lists leave out, at four requests each. Zero means 100.
	Batch int

	// Logger hears of drift. Nil discards.
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	const day = 24 * time.Hour
	return Config{
		OpenAge:    cmp.Or(c.OpenAge, 10*time.Minute),
		RulesAge:   cmp.Or(c.RulesAge, time.Hour),
		ClosedAge:  cmp.Or(c.ClosedAge, day),
		DriftEvery: cmp.Or(c.DriftEvery, time.Hour),
		PruneEvery: cmp.Or(c.PruneEvery, day),
		Retention:  cmp.Or(c.Retention, 30*day),
		Batch:      cmp.Or(c.Batch, 100),
		Logger:     cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}
}

// Mirror reads the copy and, on a started engine, keeps it fresh.
type Mirror struct {
	store  *store.Store
	client *github.Client
	engine *engine.Engine[store.Tx]
	config Config
}

type run = engine.Run[store.Tx]

// New registers the mirror's kinds on e, which the caller then starts. To read
// only, pass a nil client and a nil engine.
func New(s *store.Store, client *github.Client, e *engine.Engine[store.Tx], config Config) *Mirror {
	m := &Mirror{store: s, client: client, engine: e, config: config.withDefaults()}
	if client == nil {
		return m
	}
	refresh.Handle(e, metered(m.refreshRepository))
	refresh.Handle(e, metered(m.refreshRules))
	refresh.Handle(e, metered(m.refreshPull))
	refresh.Handle(e, metered(m.resolveStackMembership))
	refresh.Handle(e, metered(m.refreshStack))
	refresh.Handle(e, metered(m.refreshChecks))
	refresh.Handle(e, metered(m.refreshBranch))
	refresh.HandleBranchPages(e, metered(m.reconcileBranchPage))
	refresh.Handle(e, metered(m.backfillRepoPage))
	refresh.Handle(e, metered(m.backfillInstallationPage))
	m.handleUpkeep()
	return m
}
