package doctor

import (
	"context"
	"os"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/home"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/store"
)

// examineStore does not bind the clone to the store, so a wrong one is easy to put right.
func (e *examination) examineStore(ctx context.Context, asked home.Place) {
	place, err := home.Find(asked, e.repo.CommonDir)
	if e.failed(Store, err, "") || e.failed(Store, place.Admit(e.repo.CommonDir), "") {
		return
	}
	if e.repo.Surrounds(place.Dir) {
		e.notef(Store, Problem, "set WB_LOCAL_HOME to a directory outside it", "checks would run inside your checkout, under %s", place.Dir)
		return
	}
	if e.failed(Store, place.Create(), "") || e.failed(Store, tryWriting(place.Dir), "set WB_LOCAL_HOME to a directory that you can write") {
		return
	}
	s, err := store.Open(ctx, place.DB)
	if e.failed(Store, err, "see that WB_LOCAL_DB, or else WB_LOCAL_HOME, names a store that you can reach and write") {
		return
	}
	defer s.Close()
	e.failed(Settings, e.destination.Admit(e.settings, s), "")
	e.otherwisef(Store, "%s; logs and check worktrees are in %s", place.DB, place.Dir)
	e.examineQueues(ctx, s)
}

func tryWriting(dir string) error {
	probe, err := os.MkdirTemp(dir, "probe-")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

func (e *examination) examineQueues(ctx context.Context, s *store.Store) {
	ledger, err := landing.OpenLedger(s, e.repo)
	if e.failed(Queue, err, "") {
		return
	}
	overview, err := ledger.Overview(ctx, 0)
	if e.failed(Queue, err, "") {
		return
	}
	for _, lane := range overview.Lanes {
		if lane.Corrupt != "" {
			e.notef(Queue, Problem, "run: wb-local land --take-over-lane --lane-reason REASON", "%s", lane.Corrupt)
		} else if claim := lane.Claim; claim != nil {
			e.notef(Queue, Warning, "wait for that session to run `wb-local lane release`, or land with --take-over-lane --lane-reason REASON",
				"%s has been claimed for %s by %s, so only that session lands", lane.Name, lane.Now.Sub(claim.Owner.AcquiredAt).Round(time.Second), claim.Owner)
		}
	}
	const drain = "run: wb-local drain"
	for _, queue := range overview.Queues {
		if !queue.ThisClone {
			continue
		}
		if queue.Unattended() {
			e.notef(Queue, Warning, drain, "no command is landing what is queued for %s", queue.Target)
		}
		switch status := queue.AfterLand; {
		case status == nil || status.State == engine.Running:
		case status.State == engine.Parked:
			e.notef(Queue, Warning, "put that right, then "+drain, "after_land failed for %s: %s", queue.Target, status.Error)
		default:
			e.notef(Queue, Warning, drain, "after_land is still to run for %s", queue.Target)
		}
	}
	e.otherwisef(Queue, "nothing is stuck")
}
