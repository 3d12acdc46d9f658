package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/wb-local/wb-local/driver"
)

// laneQuery gives one row, with the time, even for a lane that has none.
const laneQuery = `
	SELECT id, coalesce(revision, 0), coalesce(token, 0), record, clock_timestamp() + $2::interval
	FROM (SELECT $1::text COLLATE "C" AS id) AS wanted LEFT JOIN wb.lanes USING (id)`

func scanLane(from pgx.Row) (row driver.LaneRow, err error) {
	err = from.Scan((*string)(&row.ID), &row.Revision, (*int64)(&row.Token), &row.Record, &row.Now)
	return row, err
}

// Lane implements [driver.LaneReader].
func (r reader) Lane(ctx context.Context, id driver.LaneID) (driver.LaneRow, error) {
	return scanLane(r.q.QueryRow(ctx, r.sql(laneQuery), string(id), r.offset()))
}

// LaneVersion implements [driver.LaneReader].
func (r reader) LaneVersion(ctx context.Context, id driver.LaneID) (version driver.LaneVersion, err error) {
	err = r.q.QueryRow(ctx, r.sql(`
		SELECT coalesce((SELECT revision FROM wb.lanes WHERE id = $1), 0), clock_timestamp() + $2::interval`),
		string(id), r.offset()).Scan(&version.Revision, &version.Now)
	return version, err
}

// Lanes implements [driver.LaneReader].
func (r reader) Lanes(ctx context.Context) ([]driver.LaneRow, error) {
	return collect(ctx, r, func(row pgx.CollectableRow) (driver.LaneRow, error) { return scanLane(row) }, `
		SELECT id, revision, token, record, clock_timestamp() + $1::interval
		FROM wb.lanes WHERE revision > 0 ORDER BY id`, r.offset())
}

// LaneEvents implements [driver.LaneReader].
func (r reader) LaneEvents(ctx context.Context, id driver.LaneID, limit int) ([][]byte, error) {
	return collect(ctx, r, pgx.RowTo[[]byte],
		`SELECT event FROM wb.lane_events WHERE lane = $1 ORDER BY position DESC LIMIT $2`, string(id), limit)
}

func (w writer) LockLane(ctx context.Context, id driver.LaneID) (driver.LaneRow, error) {
	// A conflict locks the row even though the condition spares it an update.
	_, err := w.q.Exec(ctx, w.sql(`
		INSERT INTO wb.lanes AS l (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET token = l.token WHERE false`), string(id))
	if err != nil {
		return driver.LaneRow{}, err
	}
	return w.Lane(ctx, id)
}

func (w writer) SaveLane(ctx context.Context, id driver.LaneID, token driver.Token, record []byte) error {
	_, err := w.q.Exec(ctx, w.sql(`UPDATE wb.lanes SET revision = revision + 1, token = $2, record = $3 WHERE id = $1`),
		string(id), int64(token), record)
	return err
}

func (w writer) AppendLaneEvent(ctx context.Context, id driver.LaneID, event []byte, keep int) error {
	_, err := w.q.Exec(ctx, w.sql(`
		WITH added AS (
			INSERT INTO wb.lane_events (lane, position, event)
			VALUES ($1, (SELECT coalesce(max(position), 0) + 1 FROM wb.lane_events WHERE lane = $1), $2)
			RETURNING position
		)
		DELETE FROM wb.lane_events WHERE lane = $1 AND position <= (SELECT position FROM added) - $3`), string(id), event, keep)
	return err
}
