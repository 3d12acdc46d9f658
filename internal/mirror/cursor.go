package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/store"
)

// A cursor is where a repository's backfill stands. It commits with each page.
type cursor struct {
	refresh.BackfillRepoPageArgs // the next page; no other does anything
	version                      int64

	StartedAt int64           // on the database's clock
	PassAt    int64           // when this pass over the open pull requests began
	PassAdded int             // how many it has found that the mirror lacked
	Listed    int             // the most that a pass has listed
	Awaited   []engine.Ticket `json:",omitempty"`
	Failure   string          `json:",omitempty"` // why it ended short
}

func (c *cursor) underWay() bool { return c.Phase != "" && c.Phase != PhaseDone }

func (c *cursor) enter(phase refresh.Phase) { c.Phase, c.Page = phase, 1 }

// turn goes to the next page if there may be one, and else to the phase after.
func (c *cursor) turn(more bool, after refresh.Phase) {
	if c.Page++; !more {
		c.enter(after)
	}
}

// next is the signal for the cursor's page. Only a backfill's start is interactive.
func (c *cursor) next() engine.Signal { return c.Signal().On(engine.QueueSweep) }

func loadCursor(ctx context.Context, q store.Querier, repo refresh.Repo) (*cursor, error) {
	var c cursor
	var progress string
	err := q.QueryRow(ctx, `SELECT version, progress FROM wb.backfills WHERE name = $1`, string(repo)).Scan(&c.version, &progress)
	if errors.Is(err, store.ErrNoRows) {
		return &c, nil
	}
	if err != nil {
		return nil, err
	}
	return &c, json.Unmarshal([]byte(progress), &c)
}

// save stores the cursor, unless another run has moved it since it was loaded.
func (c *cursor) save(ctx context.Context, tx store.Tx) error {
	progress, err := json.Marshal(c)
	if err != nil {
		return err
	}
	saved, err := tx.Exec(ctx, `
		INSERT INTO wb.backfills AS b (name, version, phase, progress) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET version = $2, phase = $3, progress = $4 WHERE b.version = $5`,
		string(c.Repo), c.version+1, string(c.Phase), string(progress), c.version)
	if err == nil && saved == 0 {
		return engine.RunAgainAt(time.Now())
	}
	return err
}
