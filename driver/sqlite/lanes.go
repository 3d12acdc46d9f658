package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/wb-local/wb-local/driver"
)

// Lane implements [driver.LaneReader].
func (r reader) Lane(ctx context.Context, id driver.LaneID) (driver.LaneRow, error) {
	row := driver.LaneRow{ID: id}
	err := r.q.QueryRowContext(ctx, `SELECT revision, token, record FROM wb_lanes WHERE id = ?`, string(id)).
		Scan(&row.Revision, &row.Token, &row.Record)
	row.Now = r.clock.now()
	return row, unlessNoRows(err)
}

// LaneVersion implements [driver.LaneReader].
func (r reader) LaneVersion(ctx context.Context, id driver.LaneID) (version driver.LaneVersion, err error) {
	err = r.q.QueryRowContext(ctx, `SELECT revision FROM wb_lanes WHERE id = ?`, string(id)).Scan(&version.Revision)
	version.Now = r.clock.now()
	return version, unlessNoRows(err)
}

func unlessNoRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// Lanes implements [driver.LaneReader].
func (r reader) Lanes(ctx context.Context) ([]driver.LaneRow, error) {
	return collect(ctx, r.q, func(rows *sql.Rows, row *driver.LaneRow) error {
		row.Now = r.clock.now()
		return rows.Scan(&row.ID, &row.Revision, &row.Token, &row.Record)
	}, `SELECT id, revision, token, record FROM wb_lanes ORDER BY id`)
}

// LaneEvents implements [driver.LaneReader].
func (r reader) LaneEvents(ctx context.Context, id driver.LaneID, limit int) ([][]byte, error) {
	return collect(ctx, r.q, func(rows *sql.Rows, event *[]byte) error { return rows.Scan(event) },
		`SELECT event FROM wb_lane_events WHERE lane = ? ORDER BY position DESC LIMIT ?`, string(id), limit)
}

func (w writer) LockLane(ctx context.Context, id driver.LaneID) (driver.LaneRow, error) {
	return w.Lane(ctx, id)
}

func (w writer) SaveLane(ctx context.Context, id driver.LaneID, token driver.Token, record []byte) error {
	_, err := w.q.ExecContext(ctx, `
		INSERT INTO wb_lanes (id, revision, token, record) VALUES (?1, 1, ?2, ?3)
		ON CONFLICT DO UPDATE SET revision = revision + 1, token = ?2, record = ?3`, string(id), int64(token), record)
	return err
}

func (w writer) AppendLaneEvent(ctx context.Context, id driver.LaneID, event []byte, keep int) error {
	const newest = `(SELECT coalesce(max(position), 0) FROM wb_lane_events WHERE lane = ?1)`
	_, err := w.q.ExecContext(ctx, `INSERT INTO wb_lane_events (lane, position, event) VALUES (?1, `+newest+` + 1, ?2)`, string(id), event)
	if err != nil {
		return err
	}
	_, err = w.q.ExecContext(ctx, `DELETE FROM wb_lane_events WHERE lane = ?1 AND position <= `+newest+` - ?2`, string(id), keep)
	return err
}
