package fakegithub

import (
	"cmp"
	"fmt"
	"slices"
)

// progress is the state of a check run, a suite or a workflow run.
func (s *suite) progress(id int64, conclusion string) object {
	status := "completed"
	if conclusion == "" {
		status = "in_progress"
	}
	// GitHub leaves pull_requests empty for forks, so a client may never rely on it.
	return identity(id).with(object{"head_sha": s.head.sha, "status": status, "conclusion": orNull(conclusion), "pull_requests": []object{}})
}

func (s *suite) appJSON() object {
	slug := fmt.Sprintf("app-%d", s.app)
	if s.app == ActionsAppID {
		slug = "github-actions"
	}
	return identity(s.app).
		with(object{"slug": slug, "name": slug, "owner": s.repo.hub.user(defaultUser), "description": nil, "permissions": object{}, "events": []string{}}).
		fill(s.repo.created, "created_at", "updated_at").urls(s.repo.hub.URL+"/apps/"+slug, "external", "html")
}

func (run *CheckRun) json() object {
	url := fmt.Sprintf("%s/check-runs/%d", run.suite.repo.url(), run.ID)
	return run.suite.progress(run.ID, run.conclusion).with(object{
		"name": run.name, "url": url, "external_id": nil, "started_at": run.started, "completed_at": orNull(run.finished),
		"check_suite": object{"id": run.suite.id}, "app": run.suite.appJSON(),
		"output": object{"annotations_count": 0}.fill(nil, "title", "summary", "text").urls(url, "annotations"),
	}).urls(url, "html", "details")
}

// sharedJSON is what a suite and its workflow run have in common.
func (s *suite) sharedJSON() object {
	head := object{"id": s.head.sha, "tree_id": s.head.tree, "message": s.head.message, "timestamp": s.head.date}.fill(nil, "author", "committer")
	return s.progress(s.id, s.conclusion()).with(object{
		"url": fmt.Sprintf("%s/check-suites/%d", s.repo.url(), s.id), "head_branch": nil, "head_commit": head, "repository": s.repo.cachedJSON(),
	}).fill(s.created, "created_at", "updated_at")
}

func (s *suite) json() object {
	return s.sharedJSON().with(object{"app": s.appJSON(), "latest_check_runs_count": len(s.latest())}).
		fill(nil, "before", "after").urls(s.repo.url(), "check_runs")
}

func (s *suite) workflowRunJSON() object {
	const idOffset = 1_000_000_000 // a client that takes a run's id for its suite's must not get away with it
	return s.sharedJSON().with(identity(s.id+idOffset)).with(object{
		"check_suite_id": s.id, "workflow_id": s.workflowID, "name": s.workflow, "path": ".github/workflows/" + s.workflow + ".yml",
		"run_number": s.id, "event": "pull_request", "display_title": s.head.message, "head_repository": s.repo.cachedJSON(),
	}).urls(s.repo.url(), "html", "jobs", "logs", "check_suite", "artifacts", "cancel", "rerun", "workflow")
}

func listCheckRuns(c *call, of *commit) answer {
	var runs []*CheckRun
	for _, s := range c.repo.suites[of] {
		if c.query("filter") == "all" {
			runs = append(runs, s.runs...)
		} else {
			runs = append(runs, s.latest()...)
		}
	}
	slices.SortFunc(runs, func(a, b *CheckRun) int { return cmp.Compare(b.ID, a.ID) })
	return ok(object{"total_count": len(runs), "check_runs": page(c, runs, (*CheckRun).json)})
}

func listCheckSuites(c *call, of *commit) answer {
	suites := c.repo.suites[of]
	return ok(object{"total_count": len(suites), "check_suites": page(c, suites, (*suite).json)})
}

func listWorkflowRuns(c *call) answer {
	var runs []*suite
	for head, suites := range c.repo.suites {
		if sha := c.query("head_sha"); sha == "" || sha == head.sha {
			runs = append(runs, filter(suites, func(s *suite) bool { return s.app == ActionsAppID })...)
		}
	}
	slices.SortFunc(runs, func(a, b *suite) int { return cmp.Compare(b.id, a.id) })
	return ok(object{"total_count": len(runs), "workflow_runs": page(c, runs, (*suite).workflowRunJSON)})
}

func getStatus(c *call, of *commit) answer {
	statuses, url := c.repo.statuses[of], c.repo.url()+"/commits/"+of.sha
	states := each(statuses, func(s *status) string { return s.state })
	overall := "success"
	switch {
	case slices.Contains(states, "failure") || slices.Contains(states, "error"):
		overall = "failure"
	case len(states) == 0 || slices.Contains(states, "pending"):
		overall = "pending"
	}
	render := func(s *status) object {
		return identity(s.id).with(object{"context": s.context, "state": s.state, "url": url}).
			fill(s.at, "created_at", "updated_at").fill(nil, "description", "target_url", "avatar_url")
	}
	return ok(object{
		"sha": of.sha, "state": overall, "total_count": len(statuses), "statuses": page(c, statuses, render),
		"repository": c.repo.cachedJSON(), "commit_url": url, "url": url + "/status",
	})
}
