package mirror

import (
	"context"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/store"
)

// The kinds that work on one repository, whose name is their key.
const (
	kindSweep engine.Kind = "sweep_repository"
	kindDrift engine.Kind = "sample_drift"
)

// A timer is a key that signals itself again. It makes no request, and leaves
// those to the keys that it signals: were it to park in an outage, nothing
// would wake it.
type timer struct {
	kind  engine.Kind
	queue engine.Queue
	every time.Duration
	tick  func(context.Context, *run) error
}

func (t timer) signalAt(when time.Time) engine.Signal {
	return engine.Signal{Kind: t.kind, Key: "all", Queue: t.queue, ScheduledAt: when}
}

func (m *Mirror) timers() (sweeps, installation, drift, pruning timer) {
	return timer{"plan_sweeps", engine.QueueReconcile, m.sweepEvery(), m.planSweeps},
		timer{"plan_installation", engine.QueueReconcile, m.config.RulesAge * 3 / 4, m.planInstallation},
		timer{"plan_drift", engine.QueueDrift, m.config.DriftEvery, m.planDrift},
		timer{"prune_mirror", engine.QueuePruner, m.config.PruneEvery, m.prune}
}

func (m *Mirror) handleUpkeep() {
	sweeps, installation, drift, pruning := m.timers()
	for _, t := range []timer{sweeps, installation, drift, pruning} {
		m.engine.Handle(t.kind, func(ctx context.Context, r *run) error {
			r.Signal(t.signalAt(time.Now().Add(t.every)))
			return t.tick(ctx, r)
		})
	}
	for kind, handle := range map[engine.Kind]func(context.Context, *run, refresh.Repo) error{kindSweep: m.sweep, kindDrift: m.sampleDrift} {
		m.engine.Handle(kind, func(ctx context.Context, r *run) error { return metered(handle)(ctx, r, refresh.Repo(r.Key)) })
	}
}

// Keep backfills repos, and starts the sweeps, drift samples and pruning of all
// that the mirror holds. With no repos, an App also takes its installation's.
// It returns at once: the work is done by any started engine on the store.
func (m *Mirror) Keep(ctx context.Context, repos ...refresh.Repo) error {
	now := time.Now()
	sweeps, installation, drift, pruning := m.timers()
	signals := []engine.Signal{sweeps.signalAt(now), drift.signalAt(now.Add(drift.every)), pruning.signalAt(now)}
	if len(repos) == 0 && m.client.IsApp() {
		signals = append(signals, installation.signalAt(now))
	}
	// A cursor from the start lets sweeps retry a backfill that parks on its first page.
	return m.store.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
		all := signals
		for _, repo := range repos {
			_, err := tx.Exec(ctx, `
				INSERT INTO wb.backfills (name, version, phase, progress) VALUES ($1, 0, '', '{}') ON CONFLICT (name) DO NOTHING`, string(repo))
			if err != nil {
				return err
			}
			all = append(all, m.firstPage(repo))
		}
		_, err := m.engine.SignalTx(ctx, tx, all...)
		return err
	})
}

// planSweeps signals a sweep of each repository, and wakes unfinished backfills.
func (m *Mirror) planSweeps(ctx context.Context, r *run) error {
	unfinished, err := store.Column[refresh.Repo](ctx, m.store, `
		SELECT name FROM wb.backfills WHERE phase <> 'done' OR name NOT IN (SELECT name FROM wb.repository_names)`)
	if err != nil {
		return err
	}
	for _, repo := range unfinished {
		r.Signal(m.firstPage(repo).On(engine.QueueSweep))
	}
	// A first backfill lists the same pages as a sweep would.
	return m.forRepositories(ctx, `listed_at > 0 OR lower(full_name) NOT IN (SELECT name FROM wb.backfills WHERE phase <> 'done')`, func(repo refresh.Repo) {
		s := sweepSignal(repo)
		s.Deadline = time.Now().Add(m.config.OpenAge - m.sweepEvery())
		r.Signal(s)
	})
}

func (m *Mirror) planInstallation(_ context.Context, r *run) error {
	page := refresh.BackfillInstallationPageArgs{InstallationID: m.client.InstallationID, Phase: FirstInstallationPhase, Page: 1}
	r.Signal(page.Signal().On(engine.QueueSweep))
	return nil
}

func (m *Mirror) planDrift(ctx context.Context, r *run) error {
	return m.forRepositories(ctx, `listed_at > 0 AND NOT gone`, func(repo refresh.Repo) {
		r.Signal(engine.Signal{Kind: kindDrift, Key: string(repo)})
	})
}

// forRepositories leaves out a repository whose name another has taken.
func (m *Mirror) forRepositories(ctx context.Context, condition string, each func(refresh.Repo)) error {
	repos, err := store.Column[refresh.Repo](ctx, m.store, `
		SELECT n.name FROM wb.repositories JOIN wb.repository_names n ON n.name = lower(full_name) AND n.repository = id
		WHERE `+condition)
	for _, repo := range repos {
		each(repo)
	}
	return err
}
