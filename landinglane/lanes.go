// Package landinglane gives each (repository, target) one owner at a time, across
// processes and hosts. Every grant carries a higher token than the last.
//
// A lane is held in two ways. A claim ([Lanes.Acquire]) belongs to a session and
// outlives the command that made it. An operation ([Lanes.Begin]) is one running
// piece of work, and excludes every other, those of its own session too. Under a
// claim, only the claimant's operations run.
//
// An owner that has lost its lane may still be running: only writes that check
// the token, as [Lanes.VerifyTx] does, are safe from it.
package landinglane

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// Defaults for the zero values in [AcquireRequest] and [Config].
const (
	DefaultStaleAfter  = 30 * time.Minute
	DefaultLease       = 25 * time.Second
	DefaultKeepHistory = 1000
)

const minLease = time.Second

// Config holds the optional settings of New.
type Config struct {
	// Lease is how long an operation may go without a heartbeat before it is
	// replaced. It is at least a second; zero means DefaultLease.
	Lease time.Duration

	// KeepHistory is how many events each lane keeps; zero means DefaultKeepHistory.
	KeepHistory int

	// IsOwnerLive replaces the test of an owner's process. An owner that it calls
	// live can still go stale. It may run inside a transaction, so it must be
	// quick, and must not use the database.
	IsOwnerLive func(Owner) bool
}

// Lanes are the lanes of one database. They are safe for concurrent use.
type Lanes[Tx any] struct {
	driver driver.Driver[Tx]
	config Config
}

// New returns the lanes that d stores. It does not touch the database.
func New[Tx any](d driver.Driver[Tx], config Config) (*Lanes[Tx], error) {
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	config.KeepHistory = cmp.Or(config.KeepHistory, DefaultKeepHistory)
	if config.Lease < minLease || config.KeepHistory < 0 {
		return nil, invalid("Lease must be at least %s, and KeepHistory cannot be negative", minLease)
	}
	return &Lanes[Tx]{driver: d, config: config}, nil
}

// Acquire claims a lane for req.Self's session, until it is released, goes stale,
// is taken over, or req.Self.PID dies. A session that already has the claim keeps
// its token and AcquiredAt. A lane that stays held gives a [*ConflictError].
func (l *Lanes[Tx]) Acquire(ctx context.Context, req AcquireRequest) (Record, error) {
	e, err := newEntrant(req, Claimed, l.config)
	if err != nil {
		return Record{}, err
	}
	granted, err := l.enter(ctx, e)
	return granted.record, err
}

// Heartbeat keeps a session's claim from going stale, and reports whether the
// session has the claim. If not, nothing changes.
func (l *Lanes[Tx]) Heartbeat(ctx context.Context, repository, target string, session SessionID) (held bool, err error) {
	err = l.update(ctx, nameOf(repository, target), func(s *state) { held = s.heartbeat(session) })
	return held && err == nil, err
}

// Release ends a session's claim, and reports whether the session had it. If not,
// nothing changes. An operation that runs under the claim goes on.
func (l *Lanes[Tx]) Release(ctx context.Context, repository, target string, session SessionID) (held bool, err error) {
	err = l.update(ctx, nameOf(repository, target), func(s *state) { held = s.release(session) })
	return held && err == nil, err
}

// VerifyTx returns an error that matches [ErrLost] unless token is that of the
// lane's claim or running operation. The lane then cannot change hands until tx
// ends. Keep tx short, since heartbeats wait for it too.
func (l *Lanes[Tx]) VerifyTx(ctx context.Context, tx Tx, repository, target string, token Token) error {
	s, err := lock(ctx, l.driver.Writer(tx), nameOf(repository, target))
	if err != nil {
		return err
	}
	return s.verify(token)
}

// Read returns who holds a lane and who waits for it. It never waits for a writer.
func (l *Lanes[Tx]) Read(ctx context.Context, repository, target string) (Status, error) {
	s, err := l.read(ctx, nameOf(repository, target))
	if err != nil {
		return Status{}, err
	}
	return l.status(ctx, s)
}

// status calls an owner dead or stale only if the lane has not changed since s was
// read. Otherwise a slow reader could show as free a lane that never was.
func (l *Lanes[Tx]) status(ctx context.Context, s *state) (Status, error) {
	for {
		status := s.status(l.config.isDead)
		if (s.Claim == nil) == (status.Claim == nil) && (s.Operation == nil) == (status.Operation == nil) {
			return status, nil
		}
		latest, err := l.reread(ctx, s)
		if err != nil {
			return Status{}, err
		}
		if latest.revision == s.revision {
			return status, nil
		}
		s = latest
	}
}

// List returns every lane that was ever held, in the order of their IDs.
func (l *Lanes[Tx]) List(ctx context.Context) ([]Status, error) {
	rows, err := l.driver.Lanes(ctx)
	if err != nil {
		return nil, fmt.Errorf("list lanes: %w", err)
	}
	all := make([]Status, len(rows))
	for i, row := range rows {
		if s := decode(Name{Lane: row.ID}, row); s.corrupt != nil {
			all[i] = Status{Name: s.Name, Token: s.token, Now: s.now, Corrupt: s.corrupt.Error()}
		} else if all[i], err = l.status(ctx, s); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// History returns a lane's latest events, oldest first: at most limit, or with
// limit 0 all that Config.KeepHistory has kept.
func (l *Lanes[Tx]) History(ctx context.Context, repository, target string, limit int) ([]Event, error) {
	name := nameOf(repository, target)
	if err := name.validate(); err != nil {
		return nil, err
	}
	if limit < 0 {
		return nil, invalid("the limit cannot be negative")
	}
	stored, err := l.driver.LaneEvents(ctx, name.Lane, cmp.Or(limit, math.MaxInt32))
	if err != nil {
		return nil, fmt.Errorf("read the history of %s: %w", name, err)
	}
	events := make([]Event, len(stored))
	for i, event := range stored {
		if err := json.Unmarshal(event, &events[len(stored)-1-i]); err != nil {
			return nil, fmt.Errorf("read the history of %s: %w", name, err)
		}
	}
	return events, nil
}
