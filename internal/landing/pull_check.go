package landing

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github/gate"
)

// check waits for GitHub's checks on the head, puts them in the receipt, and fails unless they pass.
func (a *approach) check(ctx context.Context, head git.Commit) error {
	if file, err := a.repo.Settings(ctx, head.ID); err != nil {
		return err
	} else if invalid := newRules(file, a.entry.Terms).invalid; invalid != nil {
		return endf(Failed, "%s", invalid)
	}
	if len(a.base.Required) == 0 && head.ID != a.entry.Commit {
		// A new head's checks appear one by one, and the queued commit's say which to wait for.
		queued, err := a.repo.Report(ctx, a.entry.Commit)
		if err != nil {
			return err
		}
		a.expected = gate.Expect(a.expected, queued.Results)
	}
	if err := os.MkdirAll(a.logDir, 0o700); err != nil {
		return err
	}
	var verdict gate.Verdict
	run := CheckRun{Commit: head.ID, Tree: head.Tree, Log: a.newLog(), StartedAt: time.Now().UTC()}
	run, err := a.announced(ctx, []Entry{a.entry}, run, func() (_ CheckRun, err error) {
		verdict, run, err = a.awaitVerdict(ctx, run)
		return run, err
	})
	if err != nil {
		return err
	}
	a.entry.Receipt.Checks = []CheckRun{run}
	switch {
	case run.Passed() && len(verdict) == 0 && !a.entry.Terms.NoCheck:
		a.entry.Receipt.Checks = nil
		return endf(Blocked, "%s requires no check, and none has reported", a.destination.Target.Short())
	case run.Passed():
		return nil
	}
	if bare, err := a.repo.Report(ctx, a.base.Tip); err == nil && verdict.FailsAlike(bare.Results) {
		return endf(Blocked, "%s fails by itself, and this does not mend it: %s", a.destination.Target.Short(), run.Problem)
	}
	return endf(Failed, "%s", run.Problem)
}

// awaitVerdict keeps the run's log up to date with each check's state and address.
func (a *approach) awaitVerdict(ctx context.Context, run CheckRun) (gate.Verdict, CheckRun, error) {
	var previous gate.Verdict
	for first := true; ; first = false {
		report, err := a.repo.ReportOn(ctx, a.pull, run.Tree)
		if err != nil {
			return nil, run, err
		}
		required, awaited := a.base.Required, []string(nil)
		listed := len(required) > 0
		if !listed {
			a.expected = gate.Expect(a.expected, report.Results)
			required, awaited = a.expected, report.Unfinished
		}
		verdict := gate.Judge(required, report.Results)
		run.Commands = verdict.Names()
		if err := os.WriteFile(run.Log, verdictLog(verdict), 0o600); err != nil {
			return nil, run, err
		}
		if verdict.State() != gate.Passed {
			awaited = []string{verdict.Obstacles().String()}
		}
		obstacles := strings.Join(awaited, ", ")

		switch {
		case verdict.State() == gate.Failed:
			return verdict, run.ended(check.Failed, obstacles), nil
		case len(awaited) == 0:
			// With no list to go by, a pass must last for two looks: a slow check may not have appeared yet.
			if listed || !first && slices.Equal(verdict, previous) {
				return verdict, run.ended(check.Passed, ""), nil
			}
		case time.Since(run.StartedAt) > a.limit:
			return verdict, run.ended(check.TimedOut, fmt.Sprintf("still waiting after %s for %s", a.limit, obstacles)), nil
		default:
			a.report(Waiting{For: obstacles})
		}
		previous = verdict
		if err := a.lookAgain(ctx, a.poll); err != nil {
			return nil, run, err
		}
	}
}

func verdictLog(verdict gate.Verdict) (log []byte) {
	for _, r := range verdict {
		log = fmt.Appendln(log, strings.TrimSpace(fmt.Sprintf("%s: %s %s", r.Name, r.Detail, r.URL)))
	}
	return log
}
