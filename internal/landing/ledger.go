package landing

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing/pulls"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// A Ledger reads every queue in a store, whichever clone it belongs to. It never
// waits for a writer. Anyone can write to a shared store, so what it returns is
// for showing, not for obeying.
type Ledger struct {
	store  *store.Store
	lanes  *landinglane.Lanes[store.Tx]
	engine *engine.Engine[store.Tx]

	repo *git.Repo
	key  key // of the queues that it can open; nil if there are none
}

// QueueInfo says whose a queue is, and where it lands.
type QueueInfo struct {
	Queue      string       `json:"queue"`
	Clone      string       `json:"clone"`
	ThisClone  bool         `json:"this_clone"`
	Repository string       `json:"repository"`
	Target     string       `json:"target"`
	Remote     string       `json:"remote"`
	GitHub     pulls.RepoID `json:"github,omitempty"`
}

// A Listing is an entry together with its queue.
type Listing struct {
	Entry
	QueueInfo
}

// A LookupError means that an id names no entry, or more than one.
type LookupError struct {
	Prefix  string
	Matches []EntryID // some of them
}

func (e *LookupError) Error() string {
	if len(e.Matches) == 0 {
		return fmt.Sprintf("there is no entry %q in this store", e.Prefix)
	}
	return fmt.Sprintf("%q starts the ids of several entries, such as %s and %s", e.Prefix, e.Matches[0], e.Matches[1])
}

// OpenLedger returns the store's ledger as seen from a clone, or from none if repo is nil.
func OpenLedger(s *store.Store, repo *git.Repo) (l *Ledger, err error) {
	l = &Ledger{store: s, repo: repo}
	if repo != nil {
		if l.key, err = loadKey(repo.CommonDir); err != nil {
			return nil, fmt.Errorf("read this clone's key: %w", err)
		}
	}
	if l.lanes, err = landinglane.New(s.Driver, landinglane.Config{}); err != nil {
		return nil, err
	}
	l.engine, err = engine.New(s.Driver, engine.Config{})
	return l, err
}

// AtHome is for a ledger outside any clone. The state directory then stands in
// for one, and owns the pull requests that are queued from nowhere.
func (l *Ledger) AtHome(dir string) (err error) {
	l.key, err = loadKey(dir)
	return err
}

// UsedAtHome reports whether [Ledger.AtHome] was ever called for the directory.
func UsedAtHome(dir string) bool {
	_, err := os.Stat(keyPath(dir))
	return err == nil
}

// Info describes the queue as a ledger does.
func (q *Queue) Info() QueueInfo {
	d := q.destination
	return QueueInfo{Queue: q.id, Clone: q.clone, ThisClone: true, Repository: d.Repository, Target: d.Target.Short(), Remote: d.Remote, GitHub: d.GitHub}
}

// Queues returns every queue that was ever used.
func (l *Ledger) Queues(ctx context.Context) ([]QueueInfo, error) {
	return store.Collect(ctx, l.store, func(row store.Row, q *QueueInfo) error {
		err := row.Scan(&q.Queue, &q.Clone, &q.Repository, &q.Target, &q.Remote, &q.GitHub)
		q.ThisClone = l.key != nil && q.Clone == l.key.id()
		return err
	}, `SELECT id, clone, repository, target, remote, github FROM wb.queues ORDER BY repository, target, remote, id`)
}

// ErrForeignQueue means that only another clone can change or drive a queue.
var ErrForeignQueue = errors.New("it was queued from another clone")

// Open returns one of this clone's queues. Only this clone can derive its id from
// its target and remote, so a row that was forged or altered is an ErrForeignQueue.
func (l *Ledger) Open(ctx context.Context, info QueueInfo, config Config) (*Queue, error) {
	if !info.ThisClone {
		return nil, ErrForeignQueue
	}
	q, err := l.open(ctx, Destination{info.Repository, git.BranchRef(info.Target), info.Remote, info.GitHub}, config)
	if err == nil && q.id != info.Queue {
		return nil, ErrForeignQueue
	}
	return q, err
}

func (l *Ledger) open(ctx context.Context, d Destination, config Config) (*Queue, error) {
	if d.GitHub != "" {
		return l.openPulls(d, config)
	} else if l.repo == nil {
		return nil, ErrForeignQueue
	}
	// The id does not vouch for the repository, and the remote's URL may have changed.
	// If the remote is gone nothing can be published, but the entries must end.
	if repository, err := l.repo.Name(ctx, d.Remote); err == nil {
		d.Repository = repository
	} else if !errors.Is(err, git.ErrUnknownRemote) {
		return nil, err
	}
	return Open(l.repo, l.store, d, config)
}

// Resolve returns the id that starts with prefix, or a [*LookupError].
func (l *Ledger) Resolve(ctx context.Context, prefix string) (EntryID, error) {
	start := strings.ToLower(strings.TrimSpace(prefix))
	if start == "" || strings.ContainsFunc(start, func(r rune) bool { return r <= ' ' || r >= '~' }) {
		return "", &LookupError{Prefix: prefix}
	}
	matches, err := store.Column[EntryID](ctx, l.store,
		`SELECT id FROM wb.entries WHERE id {{bytewise}} >= $1 AND id {{bytewise}} < $2 ORDER BY id {{bytewise}} LIMIT 2`, start, start+"~")
	if err != nil {
		return "", err
	}
	if len(matches) != 1 {
		return "", &LookupError{Prefix: prefix, Matches: matches}
	}
	return matches[0], nil
}

// Entries returns the entries with these ids, in that order.
func (l *Ledger) Entries(ctx context.Context, ids []EntryID) ([]Listing, error) {
	queues, err := l.Queues(ctx)
	if err != nil {
		return nil, err
	}
	listings := make([]Listing, len(ids))
	for i, id := range ids {
		var info QueueInfo
		err := l.store.QueryRow(ctx, `SELECT queue FROM wb.entries WHERE id = $1`, string(id)).Scan(&info.Queue)
		if err != nil && !errors.Is(err, store.ErrNoRows) {
			return nil, err
		}
		if at := slices.IndexFunc(queues, func(q QueueInfo) bool { return q.Queue == info.Queue }); at >= 0 {
			info = queues[at]
		}
		k := l.key.forQueue(Destination{Target: git.BranchRef(info.Target), Remote: info.Remote, GitHub: info.GitHub})
		entries, err := readEntries(ctx, l.store, k, `id = $1`, string(id))
		if err != nil {
			return nil, err
		}
		if len(entries) == 0 {
			return nil, &LookupError{Prefix: string(id)}
		}
		// Or a planted check would be offered to its reader as the next command to type.
		info.ThisClone = info.ThisClone && entries[0].authentic
		listings[i] = Listing{entries[0], info}
	}
	return listings, nil
}

// Rejoin is [Queue.Await] for entries that an earlier command submitted.
func (q *Queue) Rejoin(ctx context.Context, ids []EntryID) error {
	if err := q.refuseNesting(ctx); err != nil {
		return err
	}
	return q.Await(ctx, ids, "")
}

// Await returns once others have ended the entries. Unlike [Queue.Await], it lands nothing.
func (l *Ledger) Await(ctx context.Context, ids []EntryID) error {
	for len(ids) > 0 {
		var state State
		if err := l.store.QueryRow(ctx, `SELECT state FROM wb.entries WHERE id = $1`, string(ids[0])).Scan(&state); errors.Is(err, store.ErrNoRows) {
			return &LookupError{Prefix: string(ids[0])}
		} else if err != nil {
			return err
		}
		if state.Final() {
			ids = ids[1:]
		} else if err := pause(ctx); err != nil {
			return err
		}
	}
	return nil
}
