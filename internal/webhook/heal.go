package webhook

import (
	"context"
	"errors"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

const (
	kindHeal  engine.Kind = "heal_gaps" // the key is a pass's name, and then its cursor if it is under way
	kindPrune engine.Kind = "prune_deliveries"

	day = 24 * time.Hour
	// Ids are kept for longer than any pass looks back, or it would ask for them again.
	retention = 8 * day

	pagesPerRun = 10
	// inFlight is how long a delivery may be on its way.
	inFlight = time.Minute
	// maxTries stops asking for deliveries that cannot reach us.
	maxTries = 3
)

var passes = map[string]struct{ every, back time.Duration }{
	"recent": {5 * time.Minute, 6 * time.Hour},
	"deep":   {day, 3 * day}, // as long as GitHub keeps them
}

// Keep registers and signals the upkeep of deliveries; call it before the engine
// starts. GitHub does not repeat a failed delivery, so an App asks for those that
// it lacks. No other token may, and then sweeps heal the gaps.
func (r *Receiver) Keep(ctx context.Context, client *github.Client) error {
	r.engine.Handle(kindPrune, r.prune)
	upkeep := []engine.Signal{{Kind: kindPrune, Key: "old", Queue: engine.QueuePruner}}
	if client.IsApp() {
		r.engine.Handle(kindHeal, func(ctx context.Context, run *engine.Run[store.Tx]) error {
			err := r.heal(github.WithoutCache(ctx), run, client.AppAPI.Apps)
			if until, limited := github.LimitedUntil(err); limited {
				return engine.RunAgainAt(until)
			}
			return github.Explain(err)
		})
		for name := range passes {
			upkeep = append(upkeep, engine.Signal{Kind: kindHeal, Key: name, Queue: engine.QueueReconcile})
		}
	}
	_, err := r.engine.Signal(ctx, upkeep...)
	return err
}

func (r *Receiver) heal(ctx context.Context, run *engine.Run[store.Tx], apps *gogithub.AppsService) error {
	name, cursor, _ := strings.Cut(run.Key, " ")
	pass := passes[name]
	if cursor == "" {
		// Not a follow-up, which a pass that ends up parked would never commit.
		next := engine.Signal{Kind: kindHeal, Key: name, Queue: run.Queue, ScheduledAt: time.Now().Add(pass.every)}
		if _, err := r.engine.Signal(ctx, next); err != nil {
			return err
		}
	}
	tries := map[string][]*gogithub.HookDelivery{} // by GUID, newest first
	for range pagesPerRun {
		page, resp, err := apps.ListHookDeliveries(ctx, &gogithub.ListCursorOptions{PerPage: 100, Cursor: cursor})
		if err != nil {
			return err
		}
		cursor = resp.Cursor
		for _, try := range page {
			if time.Since(try.GetDeliveredAt().Time) > pass.back {
				cursor = ""
				break
			}
			tries[try.GetGUID()] = append(tries[try.GetGUID()], try)
		}
		if cursor == "" {
			break
		}
	}
	for guid, each := range tries {
		if len(each) < maxTries && time.Since(each[0].GetDeliveredAt().Time) >= inFlight {
			if err := r.askAgainIfMissing(ctx, apps, guid, each[0].GetID()); err != nil {
				return err
			}
		}
	}
	if cursor != "" {
		run.Signal(engine.Signal{Kind: kindHeal, Key: name + " " + cursor})
	}
	return nil
}

func (r *Receiver) askAgainIfMissing(ctx context.Context, apps *gogithub.AppsService, guid string, id int64) error {
	var stored bool
	err := r.store.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM wb.deliveries WHERE id = $1)`, guid).Scan(&stored)
	if err != nil || stored {
		return err
	}
	_, _, err = apps.RedeliverHookDelivery(ctx, id)
	if _, accepted := errors.AsType[*gogithub.AcceptedError](err); accepted {
		return nil
	}
	return err
}

func (r *Receiver) prune(ctx context.Context, run *engine.Run[store.Tx]) error {
	const batch = 1000
	return run.Commit(ctx, func(ctx context.Context, tx store.Tx) error {
		deleted, err := tx.Exec(ctx, `
			DELETE FROM wb.deliveries WHERE id IN (SELECT id FROM wb.deliveries WHERE received_at < {{now}} - $1 LIMIT $2)`,
			retention.Milliseconds(), batch)
		next := engine.Signal{Kind: kindPrune, Key: run.Key}
		if deleted < batch {
			next.ScheduledAt = time.Now().Add(time.Hour)
		}
		run.Signal(next)
		return err
	})
}
