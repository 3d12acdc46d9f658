package broken

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/wb-local/wb-local/driver"
)

func savingLanes(alter func(*driver.LaneRow)) func(*process, driver.Writer) driver.Writer {
	return func(_ *process, w driver.Writer) driver.Writer { return laneWriter{Writer: w, saving: alter} }
}

func lockingLanes(alter func(*driver.LaneRow)) func(*process, driver.Writer) driver.Writer {
	return func(_ *process, w driver.Writer) driver.Writer { return laneWriter{Writer: w, locked: alter} }
}

func laneFlaws() []flaw {
	return []flaw{
		{name: "a lane's lock ends at once", concurrent: true, dropsLocks: true, caughtBy: []string{"OneOwner/one of many"}},
		{
			name: "reads come from a cache", caughtBy: []string{"OneOwner/one of many"},
			reader: func(p *process, r driver.Reader) driver.Reader {
				return laneReader{r, func(row *driver.LaneRow) {
					first, _ := p.lanes.LoadOrStore(row.ID, *row)
					*row = first.(driver.LaneRow)
				}}
			},
		},
		{
			name: "each process has its own lanes", caughtBy: []string{"Durable/a session re-enters"},
			writer: func(p *process, w driver.Writer) driver.Writer {
				return laneWriter{Writer: w, storedAs: func(id driver.LaneID) driver.LaneID { return driver.LaneID(fmt.Sprint(id, p.number)) }}
			},
		},
		{
			name: "time is the caller's", writer: lockingLanes(func(row *driver.LaneRow) { row.Now = time.Now() }),
			caughtBy: []string{"NamedRefusal/names the owner", "TakesOverAbandoned/silent", "HonestLiveness/an operation elsewhere"},
		},
		{
			name: "a reason is lost", caughtBy: []string{"ReasonRequired/the reason reaches"},
			writer: savingLanes(func(row *driver.LaneRow) { row.Record = forget(row.Record, "takeover_reason") }),
		},
		{
			name: "the line is lost", caughtBy: []string{"OneOperation/waiters are served in order"},
			writer: savingLanes(func(row *driver.LaneRow) { row.Record = forget(row.Record, "waiters") }),
		},
		{
			name: "a damaged record reads as none", caughtBy: []string{"FailsClosed/only a forced takeover"},
			writer: lockingLanes(func(row *driver.LaneRow) {
				if !json.Valid(row.Record) {
					row.Revision = 0
				}
			}),
		},
		{
			name: "a token restarts after a release", caughtBy: []string{"Fenced/tokens rise"},
			writer: savingLanes(func(row *driver.LaneRow) {
				if !bytes.Contains(row.Record, []byte(`"token":`)) {
					row.Token = 0
				}
			}),
		},
		{
			name: "long names are cut off", caughtBy: []string{"OneName/spellings"},
			writer: func(_ *process, w driver.Writer) driver.Writer {
				return laneWriter{Writer: w, storedAs: func(id driver.LaneID) driver.LaneID { return id[:16] }}
			},
		},
		{name: "a lock writes", writer: wrapped[writingLock], caughtBy: []string{"QuietAfterLoss/a non-owner"}},
		{name: "history is never trimmed", writer: wrapped[endlessHistory], caughtBy: []string{"History/is bounded"}},
	}
}

type writingLock struct{ driver.Writer }

func (w writingLock) LockLane(ctx context.Context, id driver.LaneID) (driver.LaneRow, error) {
	row, err := w.Writer.LockLane(ctx, id)
	if err != nil || row.Revision == 0 {
		return row, err
	}
	return row, w.SaveLane(ctx, id, row.Token, row.Record)
}

type endlessHistory struct{ driver.Writer }

func (w endlessHistory) AppendLaneEvent(ctx context.Context, id driver.LaneID, event []byte, _ int) error {
	return w.Writer.AppendLaneEvent(ctx, id, event, math.MaxInt32)
}
