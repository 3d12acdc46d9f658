package landing

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/store"
)

// A fence fails unless its holder may still write. Only a turn needs one.
type fence func(context.Context, store.Tx) error

// change runs fn with the queue locked.
func (q *Queue) change(ctx context.Context, verify fence, fn func(context.Context, store.Tx) error) error {
	return q.store.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
		if verify != nil {
			if err := verify(ctx, tx); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(ctx, `
			INSERT INTO wb.queues AS q (id, clone, repository, target, remote, github, version) VALUES ($1, $2, $3, $4, $5, $6, 1)
			ON CONFLICT (id) DO UPDATE SET version = q.version + 1, repository = excluded.repository`,
			q.id, q.clone, q.destination.Repository, q.destination.Target.Short(), q.destination.Remote, string(q.destination.GitHub)); err != nil {
			return err
		}
		return fn(ctx, tx)
	})
}

func (q *Queue) version(ctx context.Context) (version int64, err error) {
	err = q.store.QueryRow(ctx, `SELECT version FROM wb.queues WHERE id = $1`, q.id).Scan(&version)
	return version, err
}

// inheritance returns what the last turn left. The intent is sealed, and its type is the lander's.
func (q *Queue) inheritance(ctx context.Context) (pending string, _ sealed[[]verdict], err error) {
	var handover string
	err = q.store.QueryRow(ctx, `SELECT intent, handover FROM wb.queues WHERE id = $1`, q.id).Scan(&pending, &handover)
	return pending, sealed[[]verdict](handover), err
}

func (q *Queue) saveIntent(ctx context.Context, tx store.Tx, pending string) error {
	_, err := tx.Exec(ctx, `UPDATE wb.queues SET intent = $2 WHERE id = $1`, q.id, pending)
	return err
}

func (q *Queue) saveHandover(ctx context.Context, tx store.Tx, handover sealed[[]verdict]) error {
	_, err := tx.Exec(ctx, `UPDATE wb.queues SET handover = $2 WHERE id = $1`, q.id, string(handover))
	return err
}

func (q *Queue) insert(ctx context.Context, tx store.Tx, entry Entry) error {
	request, err := seal(q.key, entry.Request)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO wb.entries (id, queue, session, request, state, queued_at)
		VALUES ($1, $2, $3, $4, 'queued', {{now}})`, string(entry.ID), q.id, string(entry.Session), string(request))
	return err
}

// update stores an entry's new state, unless it has ended or is publishing.
func update(ctx context.Context, tx store.Tx, entry Entry) (bool, error) {
	return updateFrom(ctx, tx, entry, Queued, Checking)
}

// updateFrom stores an entry's new state if the present one is either of two.
func updateFrom(ctx context.Context, tx store.Tx, entry Entry, either, or State) (bool, error) {
	receipt, err := json.Marshal(entry.Receipt)
	if err != nil {
		return false, err
	}
	// Reasons quote paths and git's output, and Postgres stores only valid text.
	reason := strings.ToValidUTF8(strings.ReplaceAll(entry.Reason, "\x00", ""), "\uFFFD")
	changed, err := tx.Exec(ctx, `
		UPDATE wb.entries
		SET state = $2, reason = $3, landed_commit = $4, receipt = $5, ended_at = CASE WHEN $6 THEN {{now}} END
		WHERE id = $1 AND state IN ($7, $8)`,
		string(entry.ID), string(entry.State), reason, string(entry.LandedCommit), string(receipt),
		entry.State.Final(), string(either), string(or))
	return changed == 1, err
}

func (q *Queue) openEntries(ctx context.Context, db store.Querier) ([]Entry, error) {
	return q.selectEntries(ctx, db, `queue = $1 AND ended_at IS NULL`, q.id)
}

// Entries returns the entries with these ids, in that order.
func (q *Queue) Entries(ctx context.Context, ids []EntryID) ([]Entry, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	args, parameters := make([]any, len(ids)), make([]string, len(ids))
	for i, id := range ids {
		args[i], parameters[i] = string(id), fmt.Sprintf("$%d", i+1)
	}
	found, err := q.selectEntries(ctx, q.store, `id IN (`+strings.Join(parameters, ", ")+`)`, args...)
	if err != nil {
		return nil, err
	}
	byID := make(map[EntryID]Entry, len(found))
	for _, entry := range found {
		byID[entry.ID] = entry
	}
	entries := make([]Entry, len(ids))
	for i, id := range ids {
		var ok bool
		if entries[i], ok = byID[id]; !ok {
			return nil, fmt.Errorf("there is no entry %s in this store", id)
		}
	}
	return entries, nil
}

func (q *Queue) selectEntries(ctx context.Context, db store.Querier, condition string, args ...any) ([]Entry, error) {
	return readEntries(ctx, db, q.key, condition, args...)
}

// readEntries returns entries in the order of their queueing. Those that k sealed are authentic.
func readEntries(ctx context.Context, db store.Querier, k key, condition string, args ...any) ([]Entry, error) {
	rows, err := db.Query(ctx, `
		SELECT id, session, request, state, reason, landed_commit, receipt, queued_at, coalesce(ended_at, 0)
		FROM wb.entries WHERE `+condition+` ORDER BY position`, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var entries []Entry
	for rows.Next() {
		var (
			e                 Entry
			id                EntryID
			request           sealed[Request]
			receipt           string
			queuedAt, endedAt int64
		)
		if err := rows.Scan(&id, &e.Session, &request, &e.State, &e.Reason, &e.LandedCommit, &receipt, &queuedAt, &endedAt); err != nil {
			return nil, err
		}
		e.Request, e.authentic = request.open(k)
		// A request that was copied into another row is not authentic there.
		if e.ID != id || json.Unmarshal([]byte(receipt), &e.Receipt) != nil {
			e.ID, e.authentic = id, false
		}
		e.QueuedAt = time.UnixMilli(queuedAt).UTC()
		if endedAt != 0 {
			e.EndedAt = time.UnixMilli(endedAt).UTC()
		}
		entries = append(entries, e)
	}
	return entries, rows.Err()
}
