package mirror

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

// A visit is one run's reading of one repository: first fetches, then a commit.
type visit struct {
	*Mirror
	Repository
	asked       refresh.Repo // as the key has it
	owner, name string       // as GitHub has it now
	began       int64        // before the first fetch, on the database's clock
	fetched     bool         // Repository is GitHub's answer, and the commit stores it
}

func (v *visit) reader() github.Reader {
	return v.client.Reader(github.Name{Owner: v.owner, Repo: v.name})
}

// errNoRepository means that neither GitHub nor the mirror knows a name, which
// leaves a run nothing to do.
var errNoRepository = errors.New("not found, or no access")

// visit resolves a name from the mirror where it can. An old name is asked of
// GitHub again, since another repository may have taken it.
func (m *Mirror) visit(ctx context.Context, repo refresh.Repo) (*visit, error) {
	return m.resolve(ctx, repo, func(known Repository) bool { return !known.Gone && Repo(known.FullName) == repo })
}

// revisit resolves a name by asking GitHub.
func (m *Mirror) revisit(ctx context.Context, repo refresh.Repo) (*visit, error) {
	return m.resolve(ctx, repo, func(Repository) bool { return false })
}

func (m *Mirror) resolve(ctx context.Context, repo refresh.Repo, trust func(Repository) bool) (*visit, error) {
	began, err := m.now(ctx)
	if err != nil {
		return nil, err
	}
	known, err := findRepository(ctx, m.store, repo)
	if err != nil && !errors.Is(err, ErrNotMirrored) {
		return nil, err
	}
	v := &visit{Mirror: m, Repository: known, asked: repo, began: began}
	if known.ID == 0 || !trust(known) {
		if err := v.fetchRepository(ctx); err != nil {
			return nil, err
		}
	}
	v.owner, v.name, _ = strings.Cut(string(v.key()), "/")
	return v, nil
}

func (v *visit) fetchRepository(ctx context.Context) error {
	owner, name, _ := strings.Cut(string(v.asked), "/")
	answer, _, err := v.client.API.Repositories.Get(ctx, owner, name)
	switch {
	case github.IsNotFound(err) && (v.ID == 0 || Repo(v.FullName) != v.asked):
		return errNoRepository // a lapsed old name says nothing of the repository
	case github.IsNotFound(err):
		v.Gone = true
	case err != nil:
		return err
	default:
		v.Repository = Repository{
			ID: RepositoryID(answer.GetID()), FullName: answer.GetFullName(),
			DefaultBranch: answer.GetDefaultBranch(), Archived: answer.GetArchived(),
		}
	}
	v.fetched = true
	return nil
}

// key is the name that follow-ups carry.
func (v *visit) key() refresh.Repo { return Repo(v.FullName) }

func (m *Mirror) now(ctx context.Context) (millis int64, err error) {
	err = m.store.QueryRow(ctx, `SELECT {{now}}`).Scan(&millis)
	return millis, err
}

// A write is a visit's transaction. It holds the repository's row, so what it
// reads of that repository stays true until it commits.
type write struct {
	*visit
	tx  store.Tx
	run *run
	now int64
}

// commit stores what the visit read, behind r's fence.
func (v *visit) commit(ctx context.Context, r *run, save func(context.Context, *write) error) error {
	return r.Commit(ctx, func(ctx context.Context, tx store.Tx) error {
		w := &write{visit: v, tx: tx, run: r}
		err := tx.QueryRow(ctx, `
			INSERT INTO wb.repositories AS r (id) VALUES ($1)
			ON CONFLICT (id) DO UPDATE SET gone = r.gone RETURNING {{now}}`, int64(v.ID)).Scan(&w.now)
		if err == nil && v.fetched {
			err = w.saveRepository(ctx)
		}
		if err != nil {
			return err
		}
		return save(ctx, w)
	})
}

// follow signals on the run's queue, or on sweep where that queue is for planning.
func (w *write) follow(args refresh.Args) { w.run.Signal(w.queued(args.Signal())) }

// followAfter is follow with a delay.
func (w *write) followAfter(delay time.Duration, s engine.Signal) {
	s.ScheduledAt = time.Now().Add(delay)
	w.run.Signal(w.queued(s))
}

func (w *write) queued(s engine.Signal) engine.Signal {
	if w.run.Queue == engine.QueueReconcile || w.run.Queue == engine.QueueDrift {
		return s.On(engine.QueueSweep)
	}
	return s.On(w.run.Queue)
}

// A span is when a row's read began, and a time by which it had ended.
type span struct{ began, stored int64 }

func (s span) exists() bool { return s.stored != 0 }

// replaces reports whether this visit's read goes on top of a row's. The engine
// orders the reads of one key, but lists, pages and old names write the same rows.
//
// The read that began later wins. If the two overlapped, GitHub may have answered
// them in either order, so where they also differ, again is signalled to settle it.
func (w *write) replaces(row span, differs bool, again refresh.Args) bool {
	if row.stored > w.now {
		return true // the clock was set back, and the row's times mean nothing
	}
	if differs && w.began < row.stored {
		w.follow(again)
	}
	return w.began >= row.began
}
