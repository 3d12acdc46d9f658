package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing"
)

const logTailLines = 30

// A landView shows a landing: one plain line for each event, and then the result.
type landView struct {
	*app
	repo   *git.Repo
	target string
	own    []landing.EntryID
}

func (v *landView) progress(event landing.Event) {
	switch e := event.(type) {
	case landing.Submitted:
		v.own = append(v.own, e.Entry.ID)
		if e.Joined {
			v.progressf("%s at %s is already queued for %s, as entry %s", e.Entry.Branch, e.Entry.Commit.Short(), v.target, e.Entry.ID)
		} else {
			v.progressf("queued %s at %s for %s, as entry %s", e.Entry.Branch, e.Entry.Commit.Short(), v.target, e.Entry.ID)
		}
	case landing.InLine:
		v.progressf("waiting at place %d in line: %s", e.Lane.Place, e.Lane.Summary())
	case landing.Waiting:
		v.progressf("waiting: %s", e.For)
	case landing.Changed:
		if e.Entry.State == landing.Checking {
			v.progressf("%s is in the batch that the lane's holder is checking", e.Entry.Branch)
		}
	case landing.CheckStarted:
		requests := make([]landing.Request, len(e.Entries))
		for i, entry := range e.Entries {
			requests[i] = entry.Request
		}
		if len(requests) == 0 {
			v.progressf("checking %s by itself (log: %s)", v.target, e.Log)
		} else {
			v.progressf("checking %s with %s (log: %s)", v.target, branchList(requests), e.Log)
		}
	case landing.CheckEnded:
		took := e.Run.EndedAt.Sub(e.Run.StartedAt).Round(10 * time.Millisecond)
		if e.Run.Passed() {
			v.progressf("the check passed in %s", took)
		} else {
			v.progressf("the check failed in %s: %s", took, e.Run.Problem)
		}
	case landing.Decided:
		if !slices.Contains(v.own, e.Entry.ID) {
			v.progressf("also in the queue, %s: %s", e.Entry.Branch, e.Entry.State)
		}
	case landing.Warning:
		v.progressf("warning: %s", e.Message)
	}
}

// result prints the entries, and then what their owner should know and do.
func (v *landView) result(ctx context.Context, entries []landing.Entry, stopped error) error {
	document := struct {
		Entries []landing.Entry   `json:"entries"`
		Error   map[string]string `json:"error,omitempty"`
	}{Entries: entries}
	if stopped != nil {
		document.Error = map[string]string{"code": classify(stopped).name, "message": display.Redact(stopped.Error())}
	}
	if err := v.print(document, func(w io.Writer) {
		for _, entry := range entries {
			fmt.Fprintln(w, display.Line(display.Redact(v.verdict(entry))))
		}
	}); err != nil {
		return err
	}
	branches, _ := v.repo.Branches(ctx) // only for advice
	var shown []string
	for _, entry := range entries {
		if now, err := branches.Find(git.BranchRef(entry.Branch)); err == nil && now.Tip.ID != entry.Commit && entry.State == landing.Landed {
			v.progressf("%s has moved to %s since it was queued, and that commit did not land", entry.Branch, now.Tip.ID.Short())
		}
		if checks := entry.Receipt.Checks; len(checks) > 0 && !slices.Contains(shown, checks[len(checks)-1].Log) {
			shown = append(shown, checks[len(checks)-1].Log)
			v.showCheck(checks[len(checks)-1])
		}
		for _, warning := range entry.Receipt.Warnings {
			v.progress(landing.Warning{Message: warning})
		}
		if next := v.nextStep(entry); next != "" {
			v.progressf("next: %s", next)
		}
	}
	return nil
}

func (v *landView) verdict(e landing.Entry) string {
	switch {
	case e.State == landing.Landed && e.Reason == "":
		return fmt.Sprintf("%s: landed on %s as %s", e.Branch, v.target, e.LandedCommit.Short())
	case e.Reason == "":
		return fmt.Sprintf("%s: %s (entry %s)", e.Branch, e.State, e.ID)
	}
	return fmt.Sprintf("%s: %s: %s", e.Branch, e.State, e.Reason)
}

func (v *landView) showCheck(run landing.CheckRun) {
	if run.Passed() && len(run.Retried) > 0 {
		v.progressf("the check is flaky: it first failed (log: %s)", run.Retried[0])
	}
	if run.Passed() || run.Log == "" {
		return
	}
	tail, _ := check.Tail(run.Log, logTailLines) // without it, the path still helps
	for line := range strings.Lines(display.Block(display.Redact(tail))) {
		fmt.Fprintln(v.stderr, "  |", strings.TrimSuffix(line, "\n"))
	}
	v.progressf("full log: %s", run.Log)
}

func (v *landView) nextStep(e landing.Entry) string {
	again := []string{"wb-local", "land", "--target", shellWord(v.target)}
	for _, command := range e.Terms.Checks {
		again = append(again, "--check", shellWord(command))
	}
	if e.Terms.NoCheck {
		again = append(again, "--no-check")
	}
	if e.Terms.CheckTimeout != 0 {
		again = append(again, "--check-timeout", e.Terms.CheckTimeout.String())
	}
	if strings.HasPrefix(e.Branch, "-") {
		again = append(again, "--")
	}
	land := strings.Join(append(again, shellWord(e.Branch)), " ")
	switch e.State {
	case landing.Landed, landing.Cancelled:
		return ""
	case landing.Failed:
		return fmt.Sprintf("commit a fix on %s, then run: %s", e.Branch, land)
	case landing.Conflict:
		return fmt.Sprintf("run `git merge %s` on %s, resolve and commit, then run: %s", shellWord(v.target), e.Branch, land)
	case landing.Blocked:
		return "once that is put right, run: " + land
	default:
		return "it is still in the queue; to wait for it, run: " + land
	}
}

func branchList(requests []landing.Request) string {
	names := make([]string, len(requests))
	for i, request := range requests {
		names[i] = request.Branch
	}
	return someOf(names)
}

// someOf lists names within one line.
func someOf(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// shellWord quotes text so that it can be pasted into a shell.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
