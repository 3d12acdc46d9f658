package postgres

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wb-local/wb-local/driver"
)

const keyColumns = `k.kind, k.key, k.generation, k.completed, k.state, k.detail`

func scanKey(from pgx.CollectableRow) (row driver.KeyRow, err error) {
	err = from.Scan((*string)(&row.Kind), &row.Key, (*int64)(&row.Generation), (*int64)(&row.Completed), (*string)(&row.State), &row.Detail)
	return row, err
}

func keyArrays(ids []driver.KeyID) (kinds, keys []string) {
	kinds, keys = make([]string, len(ids)), make([]string, len(ids))
	for i, id := range ids {
		kinds[i], keys[i] = string(id.Kind), id.Key
	}
	return kinds, keys
}

// lookUp reads rows by key. As a plain join, a plan cached while the table was
// small would scan all of it once it is large. The arrays are subqueries, or the
// server would plan anew for each length.
func (r reader) lookUp(ctx context.Context, ids []driver.KeyID, locking string) ([]driver.KeyRow, error) {
	kinds, keys := keyArrays(ids)
	return collect(ctx, r, scanKey, `
		SELECT `+keyColumns+` FROM unnest((SELECT $1::text[]), (SELECT $2::text[])) AS wanted (kind, key),
		LATERAL (SELECT * FROM wb.keys WHERE kind = wanted.kind AND key = wanted.key LIMIT 1 `+locking+`) AS k`, kinds, keys)
}

// Keys implements [driver.GenerationReader].
func (r reader) Keys(ctx context.Context, ids []driver.KeyID) ([]driver.KeyRow, error) {
	return r.lookUp(ctx, ids, "")
}

// ScanKeys implements [driver.GenerationReader].
func (r reader) ScanKeys(ctx context.Context, scan driver.KeyScan) ([]driver.KeyRow, error) {
	indexed := `state <> 'idle' AND`
	if scan.State == driver.Idle {
		indexed = ``
	}
	return collect(ctx, r, scanKey, `
		SELECT `+keyColumns+` FROM wb.keys AS k
		WHERE `+indexed+` state = $1 AND (kind, key) > ($2, $3)
			AND ($4::interval = '0' OR saved_at <= now() + $5::interval - $4::interval)
		ORDER BY kind, key LIMIT $6`,
		string(scan.State), string(scan.After.Kind), scan.After.Key, scan.UnsavedFor, r.offset(), scan.Limit)
}

// Busy implements [driver.GenerationReader].
func (r reader) Busy(ctx context.Context, kind driver.Kind) (busy bool, err error) {
	err = r.q.QueryRow(ctx, r.sql(`SELECT EXISTS (SELECT 1 FROM wb.keys WHERE state IN ('waiting', 'running') AND kind = $1)`),
		string(kind)).Scan(&busy)
	return busy, err
}

// Floor implements [driver.GenerationReader].
func (r reader) Floor(ctx context.Context) (floor driver.Generation, err error) {
	err = r.q.QueryRow(ctx, r.sql(`SELECT last_value FROM wb.floor`)).Scan(&floor)
	return floor, err
}

// LiveWorkers implements [driver.GenerationReader].
func (r reader) LiveWorkers(ctx context.Context) ([]driver.WorkerID, error) {
	return collect(ctx, r, pgx.RowTo[driver.WorkerID],
		`SELECT id FROM wb.workers WHERE expires_at > clock_timestamp() + $1::interval`, r.offset())
}

// NextJobDue implements [driver.GenerationReader].
func (r reader) NextJobDue(ctx context.Context, queue string, kinds []string) (wait time.Duration, found bool, err error) {
	err = r.q.QueryRow(ctx, r.sql(`
		SELECT least(scheduled_at, now() + interval '1 day') - clock_timestamp() FROM wb.river_job
		WHERE state = 'available' AND queue = $1 AND priority = 1 AND kind = ANY ($2::text[])
		ORDER BY scheduled_at LIMIT 1`), queue, kinds).Scan(&wait)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, false, nil
	}
	return wait, err == nil, err
}

func (w writer) LockKeys(ctx context.Context, ids []driver.KeyID, step driver.Generation, patience time.Duration) (rows []driver.KeyRow, err error) {
	const (
		insert  = `INSERT INTO wb.keys AS k (kind, key, generation) `
		orRaise = ` ON CONFLICT (kind, key) DO UPDATE SET generation = k.generation + excluded.generation RETURNING ` + keyColumns
	)
	kinds, keys := keyArrays(ids)
	upsert, args := insert+`SELECT *, $3::bigint FROM unnest($1::text[], $2::text[])`+orRaise, []any{kinds, keys, int64(step)}
	if len(ids) == 1 { // the usual signal, for which arrays make the server plan each time
		upsert, args = insert+`VALUES ($1, $2, $3)`+orRaise, []any{kinds[0], keys[0], int64(step)}
	}
	if patience == driver.NoLimit {
		return collect(ctx, w.reader, scanKey, upsert, args...)
	}
	// The transaction may be the caller's, so its own lock_timeout is put back.
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('wb_local.lock_timeout', current_setting('lock_timeout'), true), set_config('lock_timeout', $1, true)`,
		strconv.FormatInt(max(1, patience.Milliseconds()), 10))
	batch.Queue(w.sql(upsert), args...).Query(func(found pgx.Rows) (err error) {
		rows, err = pgx.CollectRows(found, scanKey)
		return err
	})
	batch.Queue(`SELECT set_config('lock_timeout', current_setting('wb_local.lock_timeout'), true)`)
	if err = w.q.SendBatch(ctx, &batch).Close(); sqlState(err) == lockNotAvailable {
		return nil, driver.ErrLocked
	}
	return rows, err
}

func (w writer) LockFreeKeys(ctx context.Context, ids []driver.KeyID) ([]driver.KeyRow, error) {
	return w.lookUp(ctx, ids, "FOR NO KEY UPDATE SKIP LOCKED")
}

func (w writer) SaveKeys(ctx context.Context, rows []driver.KeyRow) error {
	n := len(rows)
	kinds, keys, states, details := make([]string, n), make([]string, n), make([]string, n), make([]string, n)
	generations, completed := make([]int64, n), make([]int64, n)
	for i, row := range rows {
		kinds[i], keys[i], states[i], details[i] = string(row.Kind), row.Key, string(row.State), string(row.Detail)
		generations[i], completed[i] = int64(row.Generation), int64(row.Completed)
	}
	// An upsert, because it finds each row by its index whatever the statistics say.
	_, err := w.q.Exec(ctx, w.sql(`
		INSERT INTO wb.keys (kind, key, generation, completed, state, detail, saved_at)
		SELECT *, now() + $7::interval FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::text[], $6::text[])
		ON CONFLICT (kind, key) DO UPDATE SET generation = excluded.generation, completed = excluded.completed,
			state = excluded.state, detail = excluded.detail, saved_at = excluded.saved_at`),
		kinds, keys, generations, completed, states, details, w.offset())
	return err
}

func (w writer) DeleteKeys(ctx context.Context, ids []driver.KeyID, floor driver.Generation) error {
	kinds, keys := keyArrays(ids)
	var batch pgx.Batch
	// Two pruners must not interleave between reading the floor and setting it.
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, w.sql("wb.floor"))
	batch.Queue(w.sql(`SELECT setval(tableoid, greatest(last_value, $1)) FROM wb.floor`), int64(floor))
	batch.Queue(w.sql(`DELETE FROM wb.keys WHERE (kind, key) IN (SELECT * FROM unnest($1::text[], $2::text[]))`), kinds, keys)
	return w.q.SendBatch(ctx, &batch).Close()
}

func (w writer) RenewWorker(ctx context.Context, id driver.WorkerID, lease time.Duration) (wasLive bool, err error) {
	err = w.q.QueryRow(ctx, w.sql(`
		WITH forgotten AS (
			DELETE FROM wb.workers WHERE id IN (
				SELECT id FROM wb.workers WHERE id <> $1 AND expires_at <= now() + $2::interval FOR UPDATE SKIP LOCKED)
		), renewed AS (
			INSERT INTO wb.workers (id, expires_at) VALUES ($1, clock_timestamp() + $2::interval + $3::interval)
			ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at
		)
		SELECT EXISTS (SELECT 1 FROM wb.workers WHERE id = $1 AND expires_at > clock_timestamp() + $2::interval)`),
		string(id), w.offset(), lease).Scan(&wasLive)
	return wasLive, err
}
