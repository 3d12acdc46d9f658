package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// A desk is what the commands about entries work with.
type desk struct {
	*app
	repo   *git.Repo // nil outside a clone
	store  *store.Store
	ledger *landing.Ledger

	screen    *screen // on stderr; nil unless that is a terminal
	followers []*follower

	poll       time.Duration // of GitHub
	connecting sync.Mutex
	client     *github.Client // nil until a pull request needs it
}

// openDesk is for a command that may change or drive the clone's queues.
func (a *app) openDesk(ctx context.Context, repo *git.Repo, conditions ...storeCondition) (*desk, error) {
	if place, err := a.findPlace(repo.CommonDir); err == nil && repo.Surrounds(place.Dir) {
		return nil, fail(codeSettings, fmt.Errorf("checks would run inside your checkout, under %s; set WB_LOCAL_HOME to a directory outside it", place.Dir))
	}
	s, err := a.openCloneStore(ctx, repo.CommonDir, conditions...)
	if err != nil {
		return nil, err
	}
	return a.newDesk(s, repo)
}

// openDeskHere is openDesk for the current clone, or outside one, for the pull requests queued there.
func (a *app) openDeskHere(ctx context.Context) (*desk, error) {
	repo, err := git.Open(ctx, ".")
	if err == nil {
		return a.openDesk(ctx, repo)
	}
	if place, _ := a.findPlace(""); errors.Is(err, git.ErrNotRepository) && landing.UsedAtHome(place.Dir) {
		return a.openReadingDesk(ctx)
	}
	return nil, landMistake(err)
}

// openReadingDesk is for a command that only looks, and so works outside a clone too.
func (a *app) openReadingDesk(ctx context.Context) (*desk, error) {
	repo, _ := git.Open(ctx, ".")
	s, err := a.openStore(ctx)
	if err != nil {
		return nil, err
	}
	return a.newDesk(s, repo)
}

func (a *app) newDesk(s *store.Store, repo *git.Repo) (*desk, error) {
	poll, badPoll := pollFromEnvironment()
	ledger, err := landing.OpenLedger(s, repo)
	if err == nil && repo == nil && landing.UsedAtHome(a.home) {
		err = ledger.AtHome(a.home)
	}
	if err = cmp.Or(err, badPoll); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &desk{app: a, repo: repo, store: s, ledger: ledger, poll: poll, screen: newScreen(a.stderr)}, nil
}

func (d *desk) close() {
	if d.client != nil {
		_ = d.client.Close()
	}
	_ = d.store.Close()
}

func (d *desk) config(command string, f *follower) landing.Config {
	return landing.Config{
		Home: d.home, Session: landinglane.SessionID(d.session), Command: "wb-local " + command, Report: f.observe,
		GitHub: d.connect, Poll: d.poll,
	}
}

// find returns the entries whose ids start with the prefixes, and those ids.
func (d *desk) find(ctx context.Context, prefixes []string) ([]landing.Listing, []landing.EntryID, error) {
	ids := make([]landing.EntryID, len(prefixes))
	for i, prefix := range prefixes {
		var err error
		if ids[i], err = d.ledger.Resolve(ctx, prefix); is[*landing.LookupError](err) {
			return nil, nil, fmt.Errorf("%w; `wb-local status` lists the ids", err)
		} else if err != nil {
			return nil, nil, err
		}
	}
	entries, err := d.ledger.Entries(ctx, ids)
	return entries, ids, err
}

// openByQueue groups the entries that have not ended.
func openByQueue(entries []landing.Listing) map[landing.QueueInfo][]landing.EntryID {
	groups := map[landing.QueueInfo][]landing.EntryID{}
	for _, entry := range entries {
		if !entry.State.Final() {
			groups[entry.QueueInfo] = append(groups[entry.QueueInfo], entry.ID)
		}
	}
	return groups
}

// An errand is a wait at one queue.
type errand struct {
	queue    landing.QueueInfo
	follower *follower
	run      func(context.Context) error
}

// attend runs errands side by side, so that one held lane delays no other, and
// shows how they go. It returns what cut the first of them short.
func (d *desk) attend(ctx context.Context, timeout patience, errands ...errand) error {
	ctx, cancel := timeout.limit(ctx)
	defer cancel()
	if d.screen != nil {
		defer d.showLive(ctx, errands)()
	}
	var running sync.WaitGroup
	errs := make([]error, len(errands))
	for i, e := range errands {
		running.Go(func() {
			if err := e.run(ctx); err != nil {
				errs[i] = cmp.Or(context.Cause(ctx), err)
			}
		})
	}
	running.Wait()
	return waitFailure(cmp.Or(errs...))
}

func waitFailure(err error) error {
	switch {
	case is[*landinglane.CorruptRecordError](err):
		return fail(codeLaneHeld, fmt.Errorf("%w (wb-local land --take-over-lane --lane-reason REASON)", err))
	case is[*landinglane.ConflictError](err):
		return fail(codeLaneHeld, err)
	case is[*git.RemoteError](err), is[*landing.DoubtError](err):
		return fail(codeBlocked, err)
	case is[*failure](err):
		return err
	}
	return githubFailure(err)
}

// afterwards is for what a command still does once it was interrupted or gave up.
func afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// conclude reports the entries that a command waited for, and gives its exit code.
func (d *desk) conclude(ctx context.Context, ids []landing.EntryID, stopped error) error {
	ctx, cancel := afterwards(ctx)
	defer cancel()
	entries, err := d.report(ctx, ids, stopped)
	if err != nil {
		return err
	}
	return cmp.Or(verdictStatus(entries, stopped), stopped)
}

// verdictStatus lets the first entry that did not land decide the exit code.
func verdictStatus(entries []landing.Listing, stopped error) error {
	for _, entry := range entries {
		switch entry.State {
		case landing.Landed:
			if entry.Receipt.UncheckedTree != "" {
				return exitStatus(codeError.exit)
			}
		case landing.Failed:
			return exitStatus(codeCheckFailed.exit)
		case landing.Conflict:
			return exitStatus(codeConflict.exit)
		case landing.Blocked:
			return exitStatus(codeBlocked.exit)
		case landing.Cancelled:
			return exitStatus(codeCancelled.exit)
		default:
			return stopped
		}
	}
	return nil
}

// patience is the value of --timeout. Zero means no limit.
type patience time.Duration

func (p *patience) addFlag(cmd *cobra.Command) {
	cmd.Flags().Var(p, "timeout", "give up waiting after this long, leaving the entries queued (default: no limit)")
}

func (p *patience) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if *p == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(*p), fail(codeTimeout, fmt.Errorf("gave up waiting after %s", p)))
}

func (p *patience) Set(text string) error {
	limit, err := time.ParseDuration(text)
	if limit < 0 {
		return errors.New("it cannot be negative")
	}
	*p = patience(limit)
	return err
}

func (p *patience) String() string {
	if *p == 0 {
		return "0" // which help does not print as a default
	}
	return time.Duration(*p).String()
}

func (p *patience) Type() string { return "duration" }
