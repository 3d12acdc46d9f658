package broken

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/driver"
)

// forget renames a JSON field, so that nobody finds it again.
func forget(stored []byte, field string) []byte {
	return bytes.ReplaceAll(stored, []byte(`"`+field+`":`), []byte(`"lost":`))
}

func savingKeys(alter func(*driver.KeyRow)) func(*process, driver.Writer) driver.Writer {
	return func(_ *process, w driver.Writer) driver.Writer { return keyWriter{Writer: w, saving: alter} }
}

func losing(field string) func(*process, driver.Writer) driver.Writer {
	return savingKeys(func(row *driver.KeyRow) { row.Detail = forget(row.Detail, field) })
}

func scanning(alter func(*driver.KeyScan)) func(*process, driver.Reader) driver.Reader {
	return func(_ *process, r driver.Reader) driver.Reader { return keyReader{Reader: r, scan: alter} }
}

func engineFlaws() []flaw {
	return []flaw{
		{name: "a signal ignores rollback", ignoresRollback: true, caughtBy: []string{"NoLostSignal/FollowsTheCallersTransaction", "Fenced/CommitsAllOrNothing"}},
		{name: "a flag is lost", writer: losing("flags"), caughtBy: []string{"Coalesces/FlagsStayUntilSuccess", "StaysRiver/PointerJobIsASignal"}},
		{name: "a key forgets its job", writer: losing("job"), caughtBy: []string{"Pages/UniqueAndResumed"}},
		{name: "a delay is lost", writer: losing("due"), caughtBy: []string{"OnTime/LongAfterARun"}},
		{name: "a deadline is lost", writer: losing("deadline"), caughtBy: []string{"Observed/AttemptsAndDeadlines"}},
		{name: "failures are not counted", writer: losing("failures"), caughtBy: []string{"BacksOff/ParksInTheEnd"}},
		{
			name: "two queues are stored as one", caughtBy: []string{"Isolated/EachQueueHasItsWorkers", "Promotes/OnlyUpwards"},
			writer: savingKeys(func(row *driver.KeyRow) {
				row.Detail = bytes.ReplaceAll(row.Detail, []byte(`"sweep"`), []byte(`"interactive"`))
			}),
		},
		{
			name: "a running key is stored as idle", caughtBy: []string{"OneRunPerKey/AcrossQueuesAndProcesses"},
			writer: savingKeys(func(row *driver.KeyRow) {
				if row.State == driver.Running {
					row.State, row.Detail = driver.Idle, []byte("{}")
				}
			}),
		},
		{
			name: "a fence always passes", caughtBy: []string{"Fenced/ReplacedRunWritesNothing"},
			writer: func(p *process, w driver.Writer) driver.Writer {
				return keyWriter{Writer: w, locked: p.recall, saving: func(row *driver.KeyRow) {
					if row.State == driver.Running {
						p.remember([]driver.KeyRow{*row})
					}
				}}
			},
		},
		{
			name: "a lock returns what was last read", caughtBy: []string{"PageFence/DirectRefreshWins"},
			writer: func(p *process, w driver.Writer) driver.Writer { return keyWriter{Writer: w, locked: p.recall} },
			reader: func(p *process, r driver.Reader) driver.Reader {
				return keyReader{Reader: r, read: func(row *driver.KeyRow) { p.remember([]driver.KeyRow{*row}) }}
			},
		},
		{
			name: "every generation reads as completed", caughtBy: []string{"Waits/InAnotherProcess"},
			reader: func(_ *process, r driver.Reader) driver.Reader {
				return keyReader{Reader: r, read: func(row *driver.KeyRow) { row.Completed = row.Generation }}
			},
		},
		{name: "a scan ignores age", reader: scanning(func(s *driver.KeyScan) { s.UnsavedFor = 0 }), caughtBy: []string{"RepairsOrphans/EachTerminalState"}},
		{name: "a lease is cut short", writer: wrapped[shortLease], caughtBy: []string{"Recovers/SlowHandlerIsLeftAlone"}},
		{name: "the floor forgets", writer: wrapped[forgetfulFloor], caughtBy: []string{"Bounded/PrunesOnlyWhatIsFinished"}},
		{name: "a signal ignores case", writer: wrapped[caseBlind], caughtBy: []string{"RefusesBadKeys/StoresNoneOfTheBatch"}},
		{name: "a key's lock ends at once", concurrent: true, dropsLocks: true, caughtBy: []string{"LocksInOrder/OpenTransaction"}},
		{
			name: "processes lock in different orders", concurrent: true, caughtBy: []string{"LocksInOrder/OverlappingBatches"},
			writer: func(p *process, w driver.Writer) driver.Writer { return ownOrder{w, p.number%2 == 0} },
		},
	}
}

func wrapped[W interface {
	~struct{ driver.Writer }
	driver.Writer
}](_ *process, w driver.Writer) driver.Writer {
	return W{w}
}

type shortLease struct{ driver.Writer }

func (w shortLease) RenewWorker(ctx context.Context, id driver.WorkerID, lease time.Duration) (bool, error) {
	return w.Writer.RenewWorker(ctx, id, lease/4)
}

type forgetfulFloor struct{ driver.Writer }

func (w forgetfulFloor) DeleteKeys(ctx context.Context, keys []driver.KeyID, _ driver.Generation) error {
	return w.Writer.DeleteKeys(ctx, keys, 0)
}

// caseBlind also counts a signal for the key's twin in lower case.
type caseBlind struct{ driver.Writer }

func (w caseBlind) LockKeys(ctx context.Context, keys []driver.KeyID, step driver.Generation, patience time.Duration) ([]driver.KeyRow, error) {
	for _, id := range keys {
		if twin := (driver.KeyID{Kind: id.Kind, Key: strings.ToLower(id.Key)}); twin != id {
			if _, err := w.Writer.LockKeys(ctx, []driver.KeyID{twin}, step, patience); err != nil {
				return nil, err
			}
		}
	}
	return w.Writer.LockKeys(ctx, keys, step, patience)
}

type ownOrder struct {
	driver.Writer
	backwards bool
}

func (w ownOrder) LockKeys(ctx context.Context, keys []driver.KeyID, step driver.Generation, patience time.Duration) (all []driver.KeyRow, err error) {
	chunks := slices.Collect(slices.Chunk(keys, 25))
	if w.backwards {
		slices.Reverse(chunks)
	}
	for _, chunk := range chunks {
		rows, err := w.Writer.LockKeys(ctx, chunk, step, patience)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}
