package landinglane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/wb-local/wb-local/driver"
)

// decode never fails: an unreadable record gives an empty state that is marked corrupt.
func decode(name Name, row driver.LaneRow) *state {
	loaded := state{SchemaVersion: SchemaVersion, Name: name, token: row.Token, revision: row.Revision, now: row.Now.UTC()}
	if row.Revision == 0 {
		return &loaded
	}
	s := state{token: loaded.token, revision: loaded.revision, now: loaded.now}
	err := json.Unmarshal(row.Record, &s)
	if err == nil {
		err = s.check(row.ID)
	}
	if err != nil {
		loaded.corrupt = &CorruptRecordError{Lane: row.ID, Err: err}
		return &loaded
	}
	return &s
}

// check finds damage that leaves the JSON well formed.
func (s *state) check(id ID) error {
	if s.SchemaVersion != SchemaVersion {
		return fmt.Errorf("its schema version is %d, and this release reads %d", s.SchemaVersion, SchemaVersion)
	}
	if s.Lane != id {
		return errors.New("it describes another lane")
	}
	for _, g := range []*grant{s.Operation, s.Claim} {
		if g != nil && (g.Owner.WBSessionID == "" || g.Token <= 0 || g.Token > s.token || g.StaleAfter <= 0 || g.Owner.HeartbeatAt.IsZero()) {
			return errors.New("it names an impossible owner")
		}
	}
	return nil
}

// load reads a lane through get. A corrupt lane comes with its error.
func load(ctx context.Context, name Name, get func(context.Context, ID) (driver.LaneRow, error)) (*state, error) {
	if err := name.validate(); err != nil {
		return nil, err
	}
	row, err := get(ctx, name.Lane)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	s := decode(name, row)
	return s, s.corrupt
}

func lock(ctx context.Context, w driver.LaneWriter, name Name) (*state, error) {
	return load(ctx, name, w.LockLane)
}

func (l *Lanes[Tx]) read(ctx context.Context, name Name) (*state, error) {
	return load(ctx, name, l.driver.Lane)
}

// reread returns the lane as it is now, and fetches it only if it differs from last.
func (l *Lanes[Tx]) reread(ctx context.Context, last *state) (*state, error) {
	version, err := l.driver.LaneVersion(ctx, last.Lane)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", last.Name, err)
	}
	if version.Revision != last.revision {
		return l.read(ctx, last.Name)
	}
	s := *last
	s.now = version.Now.UTC()
	return &s, nil
}

// update applies a rule to a lane, atomically.
func (l *Lanes[Tx]) update(ctx context.Context, name Name, rule func(*state)) error {
	_, err := l.rewrite(ctx, name, false, rule)
	return err
}

// rewrite is update that can replace a corrupt record. It returns the lane as it left it.
func (l *Lanes[Tx]) rewrite(ctx context.Context, name Name, evenCorrupt bool, rule func(*state)) (s *state, err error) {
	err = l.driver.Transact(ctx, func(ctx context.Context, tx Tx) error {
		w := l.driver.Writer(tx)
		if s, err = lock(ctx, w, name); s == nil || err != nil && !evenCorrupt {
			return err
		}
		if rule(s); !s.changed {
			return nil
		}
		return l.save(ctx, w, s)
	})
	return s, err
}

func (l *Lanes[Tx]) save(ctx context.Context, w driver.LaneWriter, s *state) error {
	record, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := w.SaveLane(ctx, s.Lane, s.token, record); err != nil {
		return fmt.Errorf("save %s: %w", s.Name, err)
	}
	for _, event := range s.events {
		encoded, err := json.Marshal(event)
		if err != nil {
			return err
		}
		if err := w.AppendLaneEvent(ctx, s.Lane, encoded, l.config.KeepHistory); err != nil {
			return fmt.Errorf("save the history of %s: %w", s.Name, err)
		}
	}
	s.revision++
	s.changed, s.events = false, nil
	return nil
}
