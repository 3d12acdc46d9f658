package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// A batch of writes is a loop here: a compiled statement costs no round trip.

// keysPerRead bounds the number of shapes that Keys compiles. Reads are not a
// loop, because database/sql starts a goroutine for each one in a transaction.
const keysPerRead = 32

func scanKey(rows *sql.Rows, row *driver.KeyRow) error {
	return rows.Scan((*string)(&row.Kind), &row.Key, (*int64)(&row.Generation), (*int64)(&row.Completed), (*string)(&row.State), &row.Detail)
}

// Keys implements [driver.GenerationReader].
func (r reader) Keys(ctx context.Context, keys []driver.KeyID) ([]driver.KeyRow, error) {
	rows := make([]driver.KeyRow, 0, len(keys))
	for batch := range slices.Chunk(keys, keysPerRead) {
		args := make([]any, 0, 2*len(batch))
		for _, key := range batch {
			args = append(args, string(key.Kind), key.Key)
		}
		found, err := collect(ctx, r.q, scanKey, `
			SELECT kind, key, generation, completed, state, detail
			FROM (VALUES (?, ?)`+strings.Repeat(`, (?, ?)`, len(batch)-1)+`) CROSS JOIN wb_keys ON kind = column1 AND key = column2`, args...)
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	return rows, nil
}

// ScanKeys implements [driver.GenerationReader].
func (r reader) ScanKeys(ctx context.Context, scan driver.KeyScan) ([]driver.KeyRow, error) {
	from := `wb_keys INDEXED BY wb_keys_outstanding WHERE state <> 'idle' AND`
	if scan.State == driver.Idle {
		from = `wb_keys WHERE`
	}
	return collect(ctx, r.q, scanKey, `SELECT kind, key, generation, completed, state, detail FROM `+from+`
			state = ?1 AND (kind, key) > (?2, ?3) AND (?4 = 0 OR saved_at <= ?5 - ?4)
		ORDER BY kind, key LIMIT +?6`,
		scan.State, scan.After.Kind, scan.After.Key, scan.UnsavedFor.Microseconds(), r.clock.now().UnixMicro(), scan.Limit)
}

// Busy implements [driver.GenerationReader].
func (r reader) Busy(ctx context.Context, kind driver.Kind) (busy bool, err error) {
	err = r.q.QueryRowContext(ctx, `
		SELECT EXISTS (SELECT 1 FROM wb_keys INDEXED BY wb_keys_outstanding
			WHERE state <> 'idle' AND state IN ('waiting', 'running') AND kind = ?)`, kind).Scan(&busy)
	return busy, err
}

// Floor implements [driver.GenerationReader].
func (r reader) Floor(ctx context.Context) (floor driver.Generation, err error) {
	err = r.q.QueryRowContext(ctx, `SELECT generation FROM wb_floor`).Scan(&floor)
	return floor, err
}

// LiveWorkers implements [driver.GenerationReader].
func (r reader) LiveWorkers(ctx context.Context) ([]driver.WorkerID, error) {
	return collect(ctx, r.q, func(rows *sql.Rows, id *driver.WorkerID) error { return rows.Scan(id) },
		`SELECT id FROM wb_workers WHERE expires_at > ?`, r.clock.now().UnixMicro())
}

// NextJobDue implements [driver.GenerationReader].
func (r reader) NextJobDue(ctx context.Context, queue string, kinds []string) (time.Duration, bool, error) {
	kindList, err := json.Marshal(kinds)
	if err != nil {
		return 0, false, err
	}
	var seconds float64
	err = r.q.QueryRowContext(ctx, `
		SELECT unixepoch(scheduled_at, 'subsec') - unixepoch('now', 'subsec') FROM river_job
		WHERE state = 'available' AND queue = ? AND priority = 1 AND +kind IN (SELECT value FROM json_each(?))
		ORDER BY scheduled_at LIMIT 1`, queue, string(kindList)).Scan(&seconds)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, false, nil
	}
	return time.Duration(seconds * float64(time.Second)), err == nil, err
}

func (w writer) LockKeys(ctx context.Context, keys []driver.KeyID, step driver.Generation, _ time.Duration) ([]driver.KeyRow, error) {
	// RETURNING would build a temporary table for each key, which costs more than reading first.
	found, err := w.Keys(ctx, keys)
	if err != nil {
		return nil, err
	}
	stored := make(map[driver.KeyID]driver.KeyRow, len(found))
	for _, row := range found {
		stored[row.KeyID] = row
	}
	rows := make([]driver.KeyRow, len(keys))
	for i, key := range keys {
		row, exists := stored[key]
		switch row.Generation += step; {
		case !exists:
			row.KeyID, row.State = key, driver.Idle
			_, err = w.q.ExecContext(ctx, `INSERT INTO wb_keys (kind, key, generation) VALUES (?, ?, ?)`, string(key.Kind), key.Key, int64(step))
		case step != 0:
			_, err = w.q.ExecContext(ctx, `UPDATE wb_keys SET generation = ? WHERE kind = ? AND key = ?`, int64(row.Generation), string(key.Kind), key.Key)
		}
		if rows[i] = row; err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (w writer) LockFreeKeys(ctx context.Context, keys []driver.KeyID) ([]driver.KeyRow, error) {
	return w.Keys(ctx, keys)
}

func (w writer) SaveKeys(ctx context.Context, rows []driver.KeyRow) error {
	now := w.clock.now().UnixMicro()
	for _, row := range rows {
		_, err := w.q.ExecContext(ctx, `
			UPDATE wb_keys SET generation = ?, completed = ?, state = ?, detail = ?, saved_at = ? WHERE kind = ? AND key = ?`,
			int64(row.Generation), int64(row.Completed), string(row.State), string(row.Detail), now, string(row.Kind), row.Key)
		if err != nil {
			return err
		}
	}
	return nil
}

func (w writer) DeleteKeys(ctx context.Context, keys []driver.KeyID, floor driver.Generation) error {
	for _, key := range keys {
		if _, err := w.q.ExecContext(ctx, `DELETE FROM wb_keys WHERE kind = ? AND key = ?`, key.Kind, key.Key); err != nil {
			return err
		}
	}
	_, err := w.q.ExecContext(ctx, `UPDATE wb_floor SET generation = max(generation, ?)`, floor)
	return err
}

func (w writer) RenewWorker(ctx context.Context, id driver.WorkerID, lease time.Duration) (wasLive bool, err error) {
	now := w.clock.now()
	if _, err := w.q.ExecContext(ctx, `DELETE FROM wb_workers WHERE expires_at <= ?`, now.UnixMicro()); err != nil {
		return false, err
	}
	if err := w.q.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM wb_workers WHERE id = ?)`, id).Scan(&wasLive); err != nil {
		return false, err
	}
	_, err = w.q.ExecContext(ctx, `REPLACE INTO wb_workers (id, expires_at) VALUES (?, ?)`, id, now.Add(lease).UnixMicro())
	return wasLive, err
}
