package fakegithub

import (
	"cmp"
	"slices"
	"time"
)

// ActionsAppID is the app that reports a check run unless the Check names another.
const ActionsAppID int64 = 15368

// Check is what a check run is created with.
type Check struct {
	Name       string
	Conclusion string // empty means in progress
	App        int64  // zero means ActionsAppID
	Workflow   string // for Actions; empty means "ci"
	// NewSuite starts another suite, as a second run of a workflow does. Then
	// filter=latest still shows the runs of the same name in the older suite.
	NewSuite bool
}

// CheckRun is one run of a check on a commit.
type CheckRun struct {
	ID int64

	suite             *suite
	name, conclusion  string
	started, finished time.Time
}

// suite is a check suite and, if it is of Actions, its workflow run.
type suite struct {
	id, app, workflowID int64
	workflow            string
	repo                *Repo
	head                *commit
	created             time.Time
	runs                []*CheckRun
}

type status struct {
	id             int64
	context, state string
	at             time.Time
}

// Check reports a check run on a commit or a branch's tip. The same name again is a re-run.
func (r *Repo) Check(at string, check Check) *CheckRun {
	defer r.hub.lock()()
	run := &CheckRun{suite: r.suiteFor(r.mustResolve(at), check), ID: r.hub.newID(), name: check.Name, started: r.hub.now()}
	run.suite.runs = append(run.suite.runs, run)
	run.conclude(check.Conclusion)
	return run
}

// Pass reports a successful check run for each name.
func (r *Repo) Pass(at string, names ...string) {
	for _, name := range names {
		r.Check(at, Check{Name: name, Conclusion: "success"})
	}
}

// Finish completes the run.
func (run *CheckRun) Finish(conclusion string) {
	defer run.suite.repo.hub.lock()()
	run.conclude(conclusion)
}

// Vanish removes the run without a webhook, as happens for a moment before a re-run.
func (run *CheckRun) Vanish() {
	defer run.suite.repo.hub.lock()()
	run.suite.runs = filter(run.suite.runs, func(other *CheckRun) bool { return other != run })
}

// Status sets a commit status: success, pending, failure or error.
func (r *Repo) Status(at, context, state string) {
	defer r.hub.lock()()
	on := r.mustResolve(at)
	others := filter(r.statuses[on], func(s *status) bool { return s.context != context })
	r.statuses[on] = append(others, &status{r.hub.newID(), context, state, r.hub.now()})
	r.emit("status", func() object { return object{"sha": on.sha, "context": context, "state": state} })
}

func (r *Repo) suiteFor(head *commit, check Check) *suite {
	app, workflow := cmp.Or(check.App, ActionsAppID), ""
	if app == ActionsAppID {
		workflow = cmp.Or(check.Workflow, "ci")
	}
	for _, s := range slices.Backward(r.suites[head]) {
		if s.app == app && s.workflow == workflow && !check.NewSuite {
			return s
		}
	}
	if r.workflows[workflow] == 0 {
		r.workflows[workflow] = r.hub.newID()
	}
	s := &suite{id: r.hub.newID(), app: app, workflowID: r.workflows[workflow], workflow: workflow, repo: r, head: head, created: r.hub.now()}
	r.suites[head] = append(r.suites[head], s)
	return s
}

func (run *CheckRun) conclude(conclusion string) {
	repo, action := run.suite.repo, "created"
	if run.conclusion = conclusion; conclusion != "" {
		run.finished, action = repo.hub.now(), "completed"
	}
	repo.emit("check_run", func() object { return object{"action": action, "check_run": run.json()} })
	if run.suite.conclusion() != "" {
		repo.emit("check_suite", func() object { return object{"action": "completed", "check_suite": run.suite.json()} })
	}
}

func (run *CheckRun) passed() bool {
	return slices.Contains([]string{"success", "neutral", "skipped"}, run.conclusion)
}

// latest drops the runs that a later one in this suite has superseded.
func (s *suite) latest() []*CheckRun {
	return filter(s.runs, func(run *CheckRun) bool {
		return !slices.ContainsFunc(s.runs, func(other *CheckRun) bool { return other.name == run.name && other.ID > run.ID })
	})
}

func (s *suite) conclusion() string {
	conclusion := "success"
	for _, run := range s.latest() {
		if run.conclusion == "" {
			return ""
		}
		if !run.passed() {
			conclusion = "failure"
		}
	}
	return conclusion
}

// result is what a rule sees of a check run or a status.
type result struct {
	name   string
	app    int64 // zero for a status
	passed bool
}

func (r *Repo) results(of *commit) []result {
	results := each(r.statuses[of], func(s *status) result { return result{s.context, 0, s.state == "success"} })
	type job struct {
		app            int64
		workflow, name string
	}
	newest := map[job]*CheckRun{}
	for _, s := range r.suites[of] {
		for _, run := range s.runs {
			newest[job{s.app, s.workflow, run.name}] = run
		}
	}
	for job, run := range newest {
		results = append(results, result{job.name, job.app, run.passed()})
	}
	return results
}
