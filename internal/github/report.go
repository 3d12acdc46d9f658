package github

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/github/gate"
)

// A Report is what the checks say of a commit.
type Report struct {
	Results []gate.Result
	// Unfinished are workflows that may yet add results: a job that needs another has none until it starts.
	Unfinished []string
}

// Report reads a commit's statuses and check runs, and the workflows behind the runs.
func (r Reader) Report(ctx context.Context, sha string) (Report, error) {
	return r.report(ctx, sha, func([]*gogithub.CheckRun) bool { return true })
}

// Results is a cheaper [Reader.Report]. It asks for workflows only where a name
// repeats, to tell a re-run from another workflow's job of the same name.
func (r Reader) Results(ctx context.Context, sha string) ([]gate.Result, error) {
	report, err := r.report(ctx, sha, nameRepeats)
	return report.Results, err
}

func nameRepeats(runs []*gogithub.CheckRun) bool {
	names := map[string]bool{}
	for _, run := range runs {
		names[run.GetName()] = true
	}
	return len(names) < len(runs)
}

func (r Reader) report(ctx context.Context, sha string, needsWorkflows func([]*gogithub.CheckRun) bool) (Report, error) {
	statuses, err := AllPages(ctx, func(page gogithub.ListOptions) ([]*gogithub.RepoStatus, *gogithub.Response, error) {
		combined, resp, err := r.api.Repositories.GetCombinedStatus(ctx, r.owner, r.repo, sha, &page)
		return combined.GetStatuses(), resp, err
	})
	if err != nil {
		return Report{}, err
	}
	runs, err := AllPages(ctx, func(page gogithub.ListOptions) ([]*gogithub.CheckRun, *gogithub.Response, error) {
		list, resp, err := r.api.Checks.ListCheckRunsForRef(ctx, r.owner, r.repo, sha, &gogithub.ListCheckRunsOptions{ListOptions: page})
		return list.GetCheckRuns(), resp, err
	})
	var known workflows
	if err == nil && needsWorkflows(runs) {
		known, err = r.workflows(ctx, sha)
	}
	if err != nil {
		return Report{}, err
	}

	report := Report{Unfinished: known.unfinished}
	for _, s := range statuses {
		report.Results = append(report.Results, gate.Result{Name: s.GetContext(), State: gate.StatusState(s.GetState()), Detail: s.GetState(), URL: s.GetTargetURL()})
	}
	for _, run := range runs {
		report.Results = append(report.Results, gate.Result{
			Name: run.GetName(), State: gate.RunState(run.GetStatus(), run.GetConclusion()), Detail: cmp.Or(run.GetConclusion(), run.GetStatus()),
			URL: run.GetHTMLURL(), ID: run.GetID(), App: gate.AppID(run.GetApp().GetID()), Workflow: known.of(run),
		})
	}
	// A workflow that cannot start reports no check run, which must not pass for silence.
	for _, id := range slices.Sorted(maps.Keys(known.latest)) {
		w := known.latest[id]
		hasRuns := slices.ContainsFunc(runs, func(run *gogithub.CheckRun) bool { return run.GetCheckSuite().GetID() == w.GetCheckSuiteID() })
		if !hasRuns && gate.RunState(w.GetStatus(), w.GetConclusion()) == gate.Failed {
			report.Results = append(report.Results, gate.Result{Name: w.GetName(), State: gate.Failed, Detail: w.GetConclusion(), URL: w.GetHTMLURL()})
		}
	}
	return report, nil
}

// workflows are those that ran on one commit.
type workflows struct {
	bySuite    map[int64]int64
	latest     map[int64]*gogithub.WorkflowRun // by workflow
	unfinished []string
	hidden     bool // the token may not see them
}

func (r Reader) workflows(ctx context.Context, sha string) (workflows, error) {
	runs, err := AllPages(ctx, func(page gogithub.ListOptions) ([]*gogithub.WorkflowRun, *gogithub.Response, error) {
		list, resp, err := r.api.Actions.ListRepositoryWorkflowRuns(ctx, r.owner, r.repo, &gogithub.ListWorkflowRunsOptions{HeadSHA: sha, ListOptions: page})
		return list.GetWorkflowRuns(), resp, err
	})
	if IsNotFound(err) || Status(err) == http.StatusForbidden {
		return workflows{hidden: true}, nil
	}
	known := workflows{bySuite: map[int64]int64{}, latest: map[int64]*gogithub.WorkflowRun{}}
	for _, run := range runs {
		known.bySuite[run.GetCheckSuiteID()] = run.GetWorkflowID()
		if run.GetID() >= known.latest[run.GetWorkflowID()].GetID() {
			known.latest[run.GetWorkflowID()] = run
		}
		if run.GetStatus() != "completed" {
			known.unfinished = append(known.unfinished, run.GetName())
		}
	}
	return known, err
}

// of names a run's workflow. A suite whose workflow is unknown counts as its own, which can hide no failure.
func (w workflows) of(run *gogithub.CheckRun) string {
	suite := run.GetCheckSuite().GetID()
	if id, ok := w.bySuite[suite]; ok {
		return fmt.Sprint("workflow ", id)
	}
	if w.hidden || run.GetApp().GetSlug() == "github-actions" {
		return fmt.Sprint("suite ", suite)
	}
	return ""
}
