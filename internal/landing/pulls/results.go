package pulls

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing/gate"
)

// A Report is what the checks say of a commit.
type Report struct {
	Results []gate.Result
	// Unfinished are workflows that may yet add results: a job that needs another has none until it starts.
	Unfinished []string
}

// Report reads a commit's statuses and check runs.
func (r *Repo) Report(ctx context.Context, commit git.ObjectID) (Report, error) {
	var report Report
	statuses, err := readAll(ctx, r, func(page gogithub.ListOptions) iter.Seq2[*gogithub.RepoStatus, error] {
		return r.api.Repositories.ListCombinedStatusIter(ctx, r.owner, r.name, string(commit), &page)
	})
	if err != nil {
		return report, err
	}
	for _, s := range statuses {
		report.Results = append(report.Results, gate.Result{Name: s.GetContext(), State: gate.StatusState(s.GetState()), Detail: s.GetState(), URL: s.GetTargetURL()})
	}

	runs, err := readAll(ctx, r, func(page gogithub.ListOptions) iter.Seq2[*gogithub.CheckRun, error] {
		return r.api.Checks.ListCheckRunsForRefIter(ctx, r.owner, r.name, string(commit), &gogithub.ListCheckRunsOptions{ListOptions: page})
	})
	if err != nil || len(runs) == 0 {
		return report, err
	}
	workflowRuns, err := readAll(ctx, r, func(page gogithub.ListOptions) iter.Seq2[*gogithub.WorkflowRun, error] {
		return r.api.Actions.ListRepositoryWorkflowRunsIter(ctx, r.owner, r.name, &gogithub.ListWorkflowRunsOptions{HeadSHA: string(commit), ListOptions: page})
	})
	// For a token that may not see workflows, each suite counts as one. That can only make more runs count.
	hidden := github.IsNotFound(err) || github.Status(err) == http.StatusForbidden
	if err != nil && !hidden {
		return report, err
	}
	workflows := map[int64]string{}
	for _, w := range workflowRuns {
		workflows[w.GetCheckSuiteID()] = fmt.Sprint("workflow ", w.GetWorkflowID())
		if w.GetStatus() != "completed" {
			report.Unfinished = append(report.Unfinished, w.GetName())
		}
	}
	for _, run := range runs {
		suite := run.GetCheckSuite().GetID()
		workflow := workflows[suite]
		if workflow == "" && (hidden || run.GetApp().GetSlug() == "github-actions") {
			workflow = fmt.Sprint("suite ", suite)
		}
		report.Results = append(report.Results, gate.Result{
			Name: run.GetName(), State: gate.RunState(run.GetStatus(), run.GetConclusion()), Detail: cmp.Or(run.GetConclusion(), run.GetStatus()),
			URL: run.GetHTMLURL(), ID: run.GetID(), App: gate.AppID(run.GetApp().GetID()), Workflow: workflow,
		})
	}
	return report, nil
}

// ReportOn is the head's report, in which GitHub's trial merge has the last word if it has the same tree.
func (r *Repo) ReportOn(ctx context.Context, p Pull, tree git.ObjectID) (Report, error) {
	report, err := r.Report(ctx, p.Head)
	if err != nil || p.MergeCommit == "" {
		return report, err
	}
	trial, err := r.Report(ctx, p.MergeCommit)
	if err != nil || len(trial.Results) == 0 {
		return report, err
	}
	trialTree, err := r.Tree(ctx, p.MergeCommit)
	if trialTree == tree {
		report.Results = gate.Prefer(trial.Results, report.Results)
	}
	return report, err
}
