package engine

import (
	"context"
	"fmt"
	"slices"
)

// PageSize is the most targets that one page of a fan-out holds.
const PageSize = 25

// A page is a key that stands in for the jobs of its targets. Any direct signal
// takes a target away from its page and gives it a job, so a target that a page
// still holds has no run and no newer signal.
type page struct {
	Token   token    `json:"token"`
	Source  Ticket   `json:"source"` // the run that fanned out
	Number  int      `json:"number"`
	Targets []Ticket `json:"targets"`
}

type fanOut struct {
	pageKind Kind
	targets  []KeyID
}

// FanOut adds a follow-up that signals targets on QueueBulk, and packs those
// that have no job of their own into pages. Each page is a key of pageKind,
// whose handler finds them in [Run.Targets].
//
// A page is not run once this run's key has been signalled again. Its targets
// then join the newer fan-out or get their own jobs.
func (r *Run[Tx]) FanOut(pageKind Kind, targets ...KeyID) {
	r.fanOuts = append(r.fanOuts, fanOut{pageKind, slices.Clone(targets)})
}

type plannedPage struct {
	id      KeyID
	targets []KeyID
}

func (r *Run[Tx]) paginate() ([]plannedPage, error) {
	var pages []plannedPage
	for _, f := range r.fanOuts {
		if err := ValidateKind(f.pageKind); err != nil {
			return nil, err
		}
		for targets := range slices.Chunk(lockOrder(f.targets), PageSize) {
			if err := validateBatch(targets, validateID); err != nil {
				return nil, err
			}
			// A generation completes once, so this name is used once.
			key := fmt.Sprintf("%s %s generation %d page %d", r.Kind, r.Key, r.Generation, len(pages)+1)
			pages = append(pages, plannedPage{KeyID{Kind: f.pageKind, Key: key}, targets})
		}
	}
	return pages, nil
}

func (k *keySet[Tx]) fanOut(ctx context.Context, source Ticket, pages []plannedPage) error {
	if len(pages) == 0 {
		return nil
	}
	if err := k.readFloor(ctx); err != nil {
		return err
	}
	for i, planned := range pages {
		p := &page{Token: newToken(), Source: source, Number: i + 1}
		for _, id := range planned.targets {
			target := k.records[id]
			k.raise(target, demand{Queue: QueueBulk})
			if target.needsJob() && target.Next.Queue == QueueBulk && !target.startsAt().inFuture() {
				target.PagedBy = p.Token
				p.Targets = append(p.Targets, Ticket{id, target.generation})
			}
		}
		if len(p.Targets) > 0 {
			k.raise(k.records[planned.id], demand{Queue: QueueBulk})
			k.records[planned.id].Page = p
		}
	}
	return nil
}

func (p *page) holds(target *record, generation Generation) bool {
	return target != nil && target.state == Waiting && target.PagedBy == p.Token && target.generation == generation
}

func (p *page) targetIDs() []KeyID {
	if p == nil {
		return nil
	}
	ids := make([]KeyID, len(p.Targets))
	for i, target := range p.Targets {
		ids[i] = target.KeyID
	}
	return ids
}

// release gives a job to each target that p still holds.
func (p *page) release(records map[KeyID]*record) {
	for _, id := range p.targetIDs() {
		if records[id].PagedBy == p.Token {
			records[id].PagedBy = 0
		}
	}
}

// loadTargets fills in Targets, and leaves it empty where the page has nothing
// left to do.
func (r *Run[Tx]) loadTargets(ctx context.Context) error {
	records, err := r.engine.read(ctx, append(r.page.targetIDs(), r.page.Source.KeyID))
	if err != nil {
		return err
	}
	if source := records[r.page.Source.KeyID]; source != nil && source.generation > r.page.Source.Generation {
		return nil
	}
	r.Source, r.PageNumber = r.page.Source, r.page.Number
	for _, ticket := range r.page.Targets {
		if held := records[ticket.KeyID]; r.page.holds(held, ticket.Generation) {
			held.claim("", 0) // on our copy only: a direct run must stay free to start
			target := r.engine.newRun(held)
			target.within, target.startedAt = r, r.startedAt
			r.Targets = append(r.Targets, target)
		}
	}
	return nil
}
