package mirror

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing/gate"
)

func (m *Mirror) refreshChecks(ctx context.Context, r *run, args refresh.ChecksArgs) error {
	v, err := m.visit(ctx, args.Repo)
	if err != nil {
		return err
	}
	checks, err := v.fetchChecks(ctx, args.SHA)
	if err != nil {
		return err
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		_, _, err := saveSnapshot(ctx, w, args.SHA, checks, refresh.ChecksArgs{Repo: w.key(), SHA: args.SHA})
		return err
	})
}

// fetchChecks gives nil where GitHub does not find the commit.
func (v *visit) fetchChecks(ctx context.Context, sha string) (*checkList, error) {
	results, err := v.fetchResults(ctx, sha)
	if github.IsNotFound(err) || github.Status(err) == http.StatusUnprocessableEntity {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var checks checkList
	for _, result := range gate.Latest(results) {
		outcome := [...]Outcome{gate.Passed: Passing, gate.Pending: Pending, gate.Missing: Pending, gate.Failed: Failing}[result.State]
		checks = append(checks, Check{result.Name, outcome, result.Detail, result.URL})
	}
	slices.SortFunc(checks, func(a, b Check) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.URL, b.URL), cmp.Compare(a.Detail, b.Detail))
	})
	return &checks, nil
}

func (v *visit) fetchResults(ctx context.Context, sha string) ([]gate.Result, error) {
	api := v.client.API
	runs, err := allPages(ctx, func(page *gogithub.ListOptions) ([]*gogithub.CheckRun, *gogithub.Response, error) {
		list, response, err := api.Checks.ListCheckRunsForRef(ctx, v.owner, v.name, sha, &gogithub.ListCheckRunsOptions{ListOptions: *page})
		return list.GetCheckRuns(), response, err
	})
	if err != nil {
		return nil, err
	}
	workflows, err := v.fetchWorkflows(ctx, sha, runs)
	if err != nil {
		return nil, err
	}
	statuses, err := allPages(ctx, func(page *gogithub.ListOptions) ([]*gogithub.RepoStatus, *gogithub.Response, error) {
		combined, response, err := api.Repositories.GetCombinedStatus(ctx, v.owner, v.name, sha, page)
		return combined.GetStatuses(), response, err
	})
	var results []gate.Result
	for _, r := range runs {
		results = append(results, gate.Result{
			Name: r.GetName(), State: gate.RunState(r.GetStatus(), r.GetConclusion()), Detail: cmp.Or(r.GetConclusion(), r.GetStatus()),
			URL: r.GetHTMLURL(), ID: r.GetID(), App: gate.AppID(r.GetApp().GetID()), Workflow: workflows[r.GetCheckSuite().GetID()],
		})
	}
	for _, s := range statuses {
		results = append(results, gate.Result{Name: s.GetContext(), State: gate.StatusState(s.GetState()), Detail: s.GetState(), URL: s.GetTargetURL()})
	}
	return results, err
}

// fetchWorkflows maps check suites to workflows. That tells a re-run from another
// workflow's job of the same name, so it is asked only where a name repeats.
func (v *visit) fetchWorkflows(ctx context.Context, sha string, runs []*gogithub.CheckRun) (map[int64]string, error) {
	names := map[string]bool{}
	for _, r := range runs {
		names[r.GetName()] = true
	}
	if len(names) == len(runs) {
		return nil, nil
	}
	workflowRuns, err := allPages(ctx, func(page *gogithub.ListOptions) ([]*gogithub.WorkflowRun, *gogithub.Response, error) {
		list, response, err := v.client.API.Actions.ListRepositoryWorkflowRuns(ctx, v.owner, v.name,
			&gogithub.ListWorkflowRunsOptions{HeadSHA: sha, ListOptions: *page})
		return list.GetWorkflowRuns(), response, err
	})
	hidden := github.IsNotFound(err) || github.Status(err) == http.StatusForbidden
	if hidden {
		err = nil
	}
	// A suite whose workflow is unknown counts as its own, which can hide no failure.
	workflows := map[int64]string{}
	for _, r := range runs {
		if suite := r.GetCheckSuite().GetID(); hidden || r.GetApp().GetSlug() == "github-actions" {
			workflows[suite] = fmt.Sprint("suite ", suite)
		}
	}
	for _, r := range workflowRuns {
		workflows[r.GetCheckSuiteID()] = fmt.Sprint("workflow ", r.GetWorkflowID())
	}
	return workflows, err
}

func (c checkList) outcome() Outcome {
	for _, outcome := range []Outcome{Failing, Pending, Passing} {
		if slices.ContainsFunc(c, func(check Check) bool { return check.Outcome == outcome }) {
			return outcome
		}
	}
	return NoChecks
}
