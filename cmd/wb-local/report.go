package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing"
)

const logTailLines = 30

type entriesDocument struct {
	Entries          []landing.Listing  `json:"entries"`
	AfterLandFailure []afterLandFailure `json:"after_land_failures,omitempty"`
	Error            map[string]string  `json:"error,omitempty"`
}

type afterLandFailure struct {
	Target  string `json:"target"`
	Problem string `json:"problem"`
	Log     string `json:"log"`
}

// report prints each entry's verdict, and under it what its owner should know and do.
func (d *desk) report(ctx context.Context, ids []landing.EntryID, stopped error) ([]landing.Listing, error) {
	entries, err := d.ledger.Entries(ctx, ids)
	if err != nil {
		return nil, errors.Join(stopped, err)
	}
	document := entriesDocument{Entries: entries}
	for _, f := range d.followers {
		if failed := f.afterLand; failed != nil {
			document.AfterLandFailure = append(document.AfterLandFailure, afterLandFailure{f.target, display.Redact(failed.Problem), failed.Log})
		}
	}
	if stopped != nil {
		document.Error = map[string]string{"code": classify(stopped).name, "message": display.Redact(stopped.Error())}
	}
	if err := d.print(document, func(w io.Writer) {
		if len(entries) == 0 && stopped == nil {
			fmt.Fprintln(w, "Nothing is queued.")
		}
	}); err != nil {
		return nil, err
	}

	// Under --json a verdict still heads its advice, so that a log is not taken for another entry's.
	verdicts := d.stdout
	if d.json {
		verdicts = d.stderr
	}
	var branches git.Branches
	if d.repo != nil {
		branches, _ = d.repo.Branches(ctx) // only for advice
	}
	shown := map[string]bool{}
	for _, entry := range entries {
		if _, err := fmt.Fprintln(verdicts, safeLine(verdict(entry))); err != nil {
			return nil, err
		}
		if entry.ThisClone {
			d.advise(entry, branches, shown)
		}
	}
	for _, failed := range document.AfterLandFailure {
		d.progressf("after_land failed on %s: %s", failed.Target, strings.TrimSuffix(failed.Problem, " (log: "+failed.Log+")"))
		d.printLog(d.stderr, failed.Log)
		d.progressf("next: what landed stays; to run after_land again, run: wb-local drain")
	}
	return entries, nil
}

func verdict(e landing.Listing) string {
	switch {
	case e.State == landing.Landed && e.Reason == "":
		return fmt.Sprintf("%s: landed on %s as %s", e.Name(), destinationName(e.QueueInfo), e.LandedCommit.Short())
	case e.Reason == "":
		return fmt.Sprintf("%s: %s (entry %s)", e.Name(), e.State, e.ID)
	}
	return fmt.Sprintf("%s: %s: %s", e.Name(), e.State, e.Reason)
}

// advise prints a log that entries share only once, and notes it in shown.
func (d *desk) advise(e landing.Listing, branches git.Branches, shown map[string]bool) {
	movedByLanding := e.Branch == e.Target && e.Receipt.Local == landing.Followed
	if now, err := branches.Find(git.BranchRef(e.Branch)); err == nil && e.Pull == 0 && now.Tip.ID != e.Commit && e.State == landing.Landed && !movedByLanding {
		d.progressf("%s has moved to %s since it was queued, and that commit did not land", e.Branch, now.Tip.ID.Short())
	}
	switch run := lastCheck(e.Entry); {
	case run.Log == "":
	case !run.Passed() && shown[run.Log]:
		d.progressf("full log: %s", run.Log)
	case !run.Passed():
		d.printLog(d.stderr, run.Log)
	case len(run.Retried) > 0 && !shown[run.Log]:
		d.progressf("the check is flaky: it first failed (log: %s)", run.Retried[0])
	}
	shown[lastCheck(e.Entry).Log] = true
	if e.Receipt.Local == landing.Followed || e.Receipt.Local == landing.Absent { // otherwise a warning says why
		d.progressf("%s", localFate(e))
	}
	for _, warning := range e.Receipt.Warnings {
		d.progressf("warning: %s", warning)
	}
	if next := nextStep(e); next != "" {
		d.progressf("next: %s", next)
	}
}

func localFate(e landing.Listing) string {
	switch e.Receipt.Local {
	case landing.Followed:
		return fmt.Sprintf("the local %s has the landing too", e.Target)
	case landing.Stayed:
		return fmt.Sprintf("the local %s stayed where it was", e.Target)
	case landing.Absent:
		return fmt.Sprintf("this clone has no local %s, and none was made", e.Target)
	}
	return ""
}

func lastCheck(e landing.Entry) (run landing.CheckRun) {
	if checks := e.Receipt.Checks; len(checks) > 0 {
		run = checks[len(checks)-1]
	}
	return run
}

// printLog writes the end of a log, and its path.
func (d *desk) printLog(w io.Writer, path string) {
	if path == "" {
		return
	}
	for line := range strings.Lines(landing.LogTail(d.home, path, logTailLines)) {
		fmt.Fprintln(w, "  |", strings.TrimSuffix(line, "\n"))
	}
	fmt.Fprintln(w, "full log:", safeLine(path))
}

func nextStep(e landing.Listing) string {
	switch {
	case e.Receipt.UncheckedTree != "":
		return fmt.Sprintf("see that the checks pass on %s, and revert %s if they do not", e.Target, e.LandedCommit.Short())
	case e.Pull != 0 && e.State == landing.Failed:
		return fmt.Sprintf("push a fix to %s or re-run the check, then run: %s", e.Branch, landAgain(e))
	case e.Pull != 0 && e.State == landing.Conflict:
		return fmt.Sprintf("merge %s into %s, resolve and push, then run: %s", e.Target, e.Branch, landAgain(e))
	}
	switch e.State {
	case landing.Landed, landing.Cancelled:
		return ""
	case landing.Failed:
		return fmt.Sprintf("commit a fix on %s, then run: %s", e.Branch, landAgain(e))
	case landing.Conflict:
		merge := "git merge " + shellWord(e.Target)
		if e.Remote != "" {
			merge = fmt.Sprintf("git pull --no-rebase %s %s", shellWord(e.Remote), shellWord(e.Target))
		}
		return fmt.Sprintf("run `%s` on %s, resolve and commit, then run: %s", merge, e.Branch, landAgain(e))
	case landing.Blocked:
		return "once that is put right, run: " + landAgain(e)
	default:
		return "it is still in the queue; to wait for it, run: wb-local wait " + shellWord(string(e.ID))
	}
}

// landAgain is the command that queues the entry's branch on the same terms.
func landAgain(e landing.Listing) string {
	if e.Pull != 0 {
		remote, _ := github.ParseRemote(e.Repository)
		return strings.Join(append([]string{"wb-local", "pr", "land", strconv.Itoa(e.Pull), "--repo", remote.Name.String()}, termFlags(e)...), " ")
	}
	words := append([]string{"wb-local", "land", "--target", shellWord(e.Target)}, termFlags(e)...)
	if strings.HasPrefix(e.Branch, "-") {
		words = append(words, "--")
	}
	return strings.Join(slices.Concat(words, []string{shellWord(e.Branch)}), " ")
}

func termFlags(e landing.Listing) (words []string) {
	add := func(given bool, flag, value string) {
		if given {
			words = append(words, flag, shellWord(value))
		}
	}
	add(e.Remote != "", "--remote", e.Remote)
	add(e.Terms.Strategy != "", "--strategy", string(e.Terms.Strategy))
	add(e.Terms.Parallel != 0, "--parallel", strconv.Itoa(e.Terms.Parallel))
	for _, command := range e.Terms.Checks {
		add(true, "--check", command)
	}
	if e.Terms.NoCheck {
		words = append(words, "--no-check")
	}
	add(e.Terms.CheckTimeout != 0, "--check-timeout", e.Terms.CheckTimeout.String())
	return words
}
