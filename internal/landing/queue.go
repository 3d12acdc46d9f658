package landing

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// Config says who uses a queue and where it keeps its files.
type Config struct {
	Home    string                // holds logs and check worktrees
	Session landinglane.SessionID // owns the submitted entries, and the lane while driving; empty means a new one
	Command string                // what others are told that the session is doing
	Report  func(Event)           // called one event at a time; nil discards

	// Only a queue of pull requests uses these.
	GitHub func(context.Context) (*github.Client, error)
	Poll   time.Duration // between looks at GitHub; zero means five seconds
}

// A Queue holds what one clone wants to land on one target: branches, or pull requests.
type Queue struct {
	store       *store.Store
	destination Destination
	lander      lander
	lanes       *landinglane.Lanes[store.Tx]
	session     landinglane.SessionID
	command     string

	id, clone string
	key       key
	logDir    string
	openedAt  time.Time

	created []EntryID // by Submit, as opposed to joined

	reporting sync.Mutex
	listener  func(Event)
}

// A lander is all that differs between a queue of branches and one of pull requests.
type lander interface {
	// laneNames returns the repository's names, sorted. A turn holds the lane of each.
	laneNames(ctx context.Context) ([]string, error)
	// drive lands for the whole queue until the turn's own entries have ended.
	drive(ctx context.Context, t *turn) error
	afterLand(ctx context.Context) error
	pruneWorktrees() error

	// keep saves entries' commits from gc, until release. keepsAny reports whether one is left.
	keep(ctx context.Context, commits map[string]git.ObjectID) error
	release(ctx context.Context, names []string) error
	keepsAny(ctx context.Context) (bool, error)

	stacksOn(ctx context.Context, entries []Entry) (stacks, error)
	stacksOnReplaced(ctx context.Context, requests []Request) (stacks, error)
}

// newQueue returns a queue that still needs its lander.
func newQueue(clone key, s *store.Store, destination Destination, config Config) (*Queue, error) {
	lanes, err := landinglane.New(s.Driver, landinglane.Config{})
	if err != nil {
		return nil, err
	}
	key := clone.forQueue(destination)
	return &Queue{
		store: s, destination: destination, lanes: lanes, command: config.Command, listener: config.Report,
		session:  cmp.Or(config.Session, landinglane.NewSessionID()),
		id:       key.id(),
		clone:    clone.id(),
		key:      key,
		logDir:   filepath.Join(config.Home, "logs", clone.id()),
		openedAt: time.Now(),
	}, nil
}

func (q *Queue) report(event Event) {
	q.reporting.Lock()
	defer q.reporting.Unlock()
	if q.listener != nil {
		q.listener(event)
	}
}

// Submit queues all the requests at once, and returns the entries to wait for.
// A request joins an open entry for the same branch, commit and terms, and otherwise
// replaces the one for its branch.
func (q *Queue) Submit(ctx context.Context, requests []Request) ([]EntryID, error) {
	if err := q.refuseNesting(ctx); err != nil {
		return nil, err
	}
	stacks, err := q.lander.stacksOnReplaced(ctx, requests)
	if err != nil {
		return nil, err
	}
	// An interrupted commit would leave entries that their owner does not know of.
	ctx, cancel := lastWords(ctx)
	defer cancel()
	var submitted []Submitted
	var replaced []Entry
	err = q.change(ctx, nil, func(ctx context.Context, tx store.Tx) error {
		submitted, replaced = nil, nil
		open, err := q.openEntries(ctx, tx)
		if err != nil {
			return err
		}
		if err := requireRoom(open, requests); err != nil {
			return err
		}
		for _, request := range requests {
			same := func(e Entry) bool {
				return e.authentic && !e.State.Final() && e.sameSubject(request) && e.Commit == request.Commit && e.Terms.equal(request.Terms)
			}
			if slices.ContainsFunc(submitted, func(s Submitted) bool { return same(s.Entry) }) {
				continue
			}
			next := Submitted{Entry: Entry{Request: request, Session: q.session, State: Queued, authentic: true}}
			if i := slices.IndexFunc(open, same); i >= 0 {
				next = Submitted{Entry: open[i], Joined: true}
			} else if err := q.insert(ctx, tx, next.Entry); err != nil {
				return err
			}
			submitted = append(submitted, next)
			for i, old := range open {
				if !old.sameSubject(request) || old.ID == next.Entry.ID {
					continue
				}
				open[i] = old.becomes(Cancelled, fmt.Sprintf("replaced by entry %s", next.Entry.ID))
				open[i].Receipt.Successor = next.Entry.ID
				ended, err := stacks.end(ctx, tx, open[i])
				if err != nil {
					return err
				}
				replaced = append(replaced, ended...)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Pinning comes second, so that a pin without an open entry is always safe to remove.
	var own []EntryID
	commits := map[string]git.ObjectID{}
	for _, s := range submitted {
		own = append(own, s.Entry.ID)
		commits[string(s.Entry.ID)] = s.Entry.Commit
		if !s.Joined {
			q.created = append(q.created, s.Entry.ID)
		}
	}
	err = q.lander.keep(ctx, commits)
	_ = q.unpin(ctx, replaced) // the next turn sweeps up what stays
	for _, s := range submitted {
		q.report(s)
	}
	return own, err
}

// maxDepth is how many entries can be open in one queue. Each step of a turn reads them all.
const maxDepth = 5000

// requireRoom lets a request join or replace an entry even in a full queue.
func requireRoom(open []Entry, requests []Request) error {
	subjects := map[subject]bool{}
	for _, entry := range open {
		subjects[entry.subject()] = true
	}
	before := len(subjects)
	for _, request := range requests {
		subjects[request.subject()] = true
	}
	if added := len(subjects) - before; added > 0 && len(open)+added > maxDepth {
		return fmt.Errorf("nothing was queued: a queue holds at most %d entries, and this would make %d; drain it, cancel some, or land fewer at once", maxDepth, len(open)+added)
	}
	return nil
}

// Withdraw cancels the entries that Submit created. Someone else may be waiting
// for those that it only joined.
func (q *Queue) Withdraw(ctx context.Context, reason string) error {
	return q.Cancel(ctx, q.created, reason)
}

// Cancel ends those of the entries that have not begun to publish.
func (q *Queue) Cancel(ctx context.Context, ids []EntryID, reason string) error {
	entries, err := q.Entries(ctx, ids)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.State.Final() })
	for i, entry := range entries {
		entries[i] = entry.becomes(Cancelled, reason)
	}
	ended, err := q.end(ctx, nil, entries...)
	if err != nil {
		return err
	}
	return q.unpin(ctx, ended)
}

func (q *Queue) unpin(ctx context.Context, ended []Entry) error {
	names := make([]string, len(ended))
	for i, entry := range ended {
		names[i] = string(entry.ID)
	}
	return q.lander.release(ctx, names)
}

// end stores final states, blocks what is stacked on entries that did not land, and returns all that ended.
func (q *Queue) end(ctx context.Context, verify fence, entries ...Entry) (ended []Entry, err error) {
	stacks, err := q.lander.stacksOn(ctx, entries)
	if err != nil {
		return nil, err
	}
	err = q.change(ctx, verify, func(ctx context.Context, tx store.Tx) (err error) {
		ended, err = stacks.end(ctx, tx, entries...)
		return err
	})
	return ended, err
}
