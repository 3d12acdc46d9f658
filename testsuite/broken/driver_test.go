package broken

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// A flaw is a way to get a driver wrong. Whatever it leaves nil works as it should.
type flaw struct {
	name       string
	caughtBy   []string // cases of the suite, under their promises
	concurrent bool     // it shows only where two writers can run at once

	ignoresRollback bool
	dropsLocks      bool // each lock ends with its statement
	writer          func(*process, driver.Writer) driver.Writer
	reader          func(*process, driver.Reader) driver.Reader
}

// A process is what one opened driver knows, and no other.
type process struct {
	number int
	mu     sync.Mutex
	keys   map[driver.KeyID]driver.KeyRow
	lanes  sync.Map
}

func (p *process) remember(rows []driver.KeyRow) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, row := range rows {
		p.keys[row.KeyID] = row
	}
}

func (p *process) recall(row *driver.KeyRow) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old, found := p.keys[row.KeyID]; found {
		*row = old
	}
}

// flawed is a real driver with one flaw.
type flawed[Tx any] struct {
	driver.Reader
	sound   driver.Driver[Tx]
	flaw    flaw
	process *process
}

func spoil[Tx any](sound driver.Driver[Tx], f flaw, number int) driver.Driver[Tx] {
	d := flawed[Tx]{sound, sound, f, &process{number: number, keys: map[driver.KeyID]driver.KeyRow{}}}
	if f.reader != nil {
		d.Reader = f.reader(d.process, sound)
	}
	return d
}

func (d flawed[Tx]) River() driver.River[Tx] { return d.sound.River() }

func (d flawed[Tx]) Transact(ctx context.Context, fn func(context.Context, Tx) error) (failed error) {
	if !d.flaw.ignoresRollback {
		return d.sound.Transact(ctx, fn)
	}
	if err := d.sound.Transact(ctx, func(ctx context.Context, tx Tx) error { failed = fn(ctx, tx); return nil }); err != nil {
		return err
	}
	return failed
}

func (d flawed[Tx]) Writer(tx Tx) driver.Writer {
	w := d.sound.Writer(tx)
	switch {
	case d.flaw.dropsLocks:
		return autocommitLocks[Tx]{w, d.sound}
	case d.flaw.writer != nil:
		return d.flaw.writer(d.process, w)
	}
	return w
}

type autocommitLocks[Tx any] struct {
	driver.Writer
	db driver.Driver[Tx]
}

func (w autocommitLocks[Tx]) LockKeys(ctx context.Context, keys []driver.KeyID, step driver.Generation, patience time.Duration) (rows []driver.KeyRow, err error) {
	err = w.db.Transact(ctx, func(ctx context.Context, tx Tx) (err error) {
		rows, err = w.db.Writer(tx).LockKeys(ctx, keys, step, patience)
		return err
	})
	return rows, err
}

func (w autocommitLocks[Tx]) LockLane(ctx context.Context, id driver.LaneID) (row driver.LaneRow, err error) {
	err = w.db.Transact(ctx, func(ctx context.Context, tx Tx) (err error) {
		row, err = w.db.Writer(tx).LockLane(ctx, id)
		return err
	})
	return row, err
}

// keyWriter alters keys on their way in and out.
type keyWriter struct {
	driver.Writer
	locked, saving func(*driver.KeyRow)
}

func altered(rows []driver.KeyRow, alter func(*driver.KeyRow)) []driver.KeyRow {
	rows = slices.Clone(rows)
	for i := 0; alter != nil && i < len(rows); i++ {
		alter(&rows[i])
	}
	return rows
}

func (w keyWriter) LockKeys(ctx context.Context, keys []driver.KeyID, step driver.Generation, patience time.Duration) ([]driver.KeyRow, error) {
	rows, err := w.Writer.LockKeys(ctx, keys, step, patience)
	return altered(rows, w.locked), err
}

func (w keyWriter) SaveKeys(ctx context.Context, rows []driver.KeyRow) error {
	return w.Writer.SaveKeys(ctx, altered(rows, w.saving))
}

// keyReader alters the keys that are read, and the scans that are asked for.
type keyReader struct {
	driver.Reader
	read func(*driver.KeyRow)
	scan func(*driver.KeyScan)
}

func (r keyReader) Keys(ctx context.Context, keys []driver.KeyID) ([]driver.KeyRow, error) {
	rows, err := r.Reader.Keys(ctx, keys)
	return altered(rows, r.read), err
}

func (r keyReader) ScanKeys(ctx context.Context, scan driver.KeyScan) ([]driver.KeyRow, error) {
	if r.scan != nil {
		r.scan(&scan)
	}
	return r.Reader.ScanKeys(ctx, scan)
}

// laneWriter alters lanes on their way in and out, and where they are stored.
type laneWriter struct {
	driver.Writer
	locked, saving func(*driver.LaneRow)
	storedAs       func(driver.LaneID) driver.LaneID
}

func (w laneWriter) stored(id driver.LaneID) driver.LaneID {
	if w.storedAs == nil {
		return id
	}
	return w.storedAs(id)
}

func (w laneWriter) LockLane(ctx context.Context, id driver.LaneID) (driver.LaneRow, error) {
	row, err := w.Writer.LockLane(ctx, w.stored(id))
	if row.ID = id; w.locked != nil {
		w.locked(&row)
	}
	return row, err
}

func (w laneWriter) SaveLane(ctx context.Context, id driver.LaneID, token driver.Token, record []byte) error {
	row := driver.LaneRow{Token: token, Record: record}
	if w.saving != nil {
		w.saving(&row)
	}
	return w.Writer.SaveLane(ctx, w.stored(id), row.Token, row.Record)
}

// laneReader alters the lane that is read.
type laneReader struct {
	driver.Reader
	read func(*driver.LaneRow)
}

func (r laneReader) Lane(ctx context.Context, id driver.LaneID) (driver.LaneRow, error) {
	row, err := r.Reader.Lane(ctx, id)
	r.read(&row)
	return row, err
}
