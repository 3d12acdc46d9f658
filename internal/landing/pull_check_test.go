package landing

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/settings"
)

func TestPullChecks(t *testing.T) {
	red := fake.Check{Name: "ci", Conclusion: "failure"}
	onHub(t, map[string]func(*testing.T, *hubBench){
		"classic protection and rulesets both count": func(t *testing.T, b *hubBench) {
			b.repo.Protect("main", fake.Require("classic"))
			b.repo.AddRuleset("main", fake.Require("ruled"))
			b.repo.Check("feature", fake.Check{Name: "optional", Conclusion: "failure"})
			b.onWait["classic (not reported), ruled (not reported)"] = func() {
				b.repo.Status("feature", "classic", "success")
				b.repo.Check("feature", fake.Check{Name: "ruled", Conclusion: "skipped"})
			}
			require.Equal(t, []string{"classic", "ruled"}, b.lands().Receipt.Checks[0].Commands)
		},
		"a branch with a slash, and rules past the first page": func(t *testing.T, b *hubBench) {
			b.repo.SetBranch("release/1", "main")
			b.pull.Retarget("release/1")
			for range 100 {
				b.repo.AddRuleset("release/1", fake.Require("lint"))
			}
			b.repo.AddRuleset("release/1", fake.Require("ci"))
			b.repo.Check("feature", red)
			b.ends(Failed, "ci (failure)")
		},
		"a free plan has no rulesets": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Configure(func(s *fake.Settings) { s.FreePlan = true })
			b.lands()
		},
		"unreadable rules are not no rules": func(t *testing.T, b *hubBench) {
			b.green()
			own := b.submit(b.pull)
			b.hub.Fail(fake.ListBranchRules, fake.Always, fake.Forbidden("metadata=read"))
			b.await(own, Blocked, "the rules of main")
		},
		"an administrator gets no free pass": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Configure(func(s *fake.Settings) { s.Admin = true })
			b.repo.Status("feature", "ci", "error")
			b.ends(Failed, "ci (error)")
		},
		"results past the first page": func(t *testing.T, b *hubBench) {
			b.repo.Check("feature", red)
			b.repo.Status("feature", "first", "failure")
			for i := range 100 {
				b.repo.Pass("feature", fmt.Sprint("run", i))
				b.repo.Status("feature", fmt.Sprint("status", i), "success")
			}
			b.repo.Check("feature", fake.Check{Name: "last", Conclusion: "cancelled"})
			b.repo.Status("feature", "other", "error")
			b.ends(Failed, "ci (failure), first (failure), last (cancelled), other (error)")
		},
		"only the named app counts, and a silent check is named": func(t *testing.T, b *hubBench) {
			b.repo.AddRuleset("main", fake.Rules{Checks: []fake.Required{{Name: "ci", App: 5}}})
			b.repo.Pass("feature", "ci")
			b.terms.CheckTimeout = brief
			b.ends(Failed, "still waiting after 50ms for ci (not reported)")
		},
		"a re-run in another suite supersedes": func(t *testing.T, b *hubBench) {
			b.repo.Check("feature", red)
			b.repo.Check("feature", fake.Check{Name: "ci", Conclusion: "neutral", NewSuite: true})
			b.lands()
		},
		"a namesake in another workflow does not": func(t *testing.T, b *hubBench) {
			b.repo.Check("feature", red)
			b.repo.Check("feature", fake.Check{Name: "ci", Conclusion: "success", Workflow: "nightly"})
			b.ends(Failed, "ci (failure)")
			b.hub.Fail(fake.ListWorkflowRuns, fake.Always, fake.Forbidden("actions=read"))
			b.ends(Failed, "ci (failure)")
		},
		"a vanished check is awaited": func(t *testing.T, b *hubBench) {
			b.repo.Pass("feature", "lint")
			b.onWait["ci (in_progress)"] = b.repo.Check("feature", fake.Check{Name: "ci"}).Vanish
			b.onWait["ci (not reported)"] = func() { b.repo.Check("feature", red) }
			b.ends(Failed, "ci (failure)")
		},
		"the old head's pass is not the new one's": func(t *testing.T, b *hubBench) {
			b.repo.Pass("feature", "lint", "ci")
			b.repo.Push("main", fake.Files{"b": "b"})
			b.repo.OnPush(func(_, sha string) { b.repo.Pass(sha, "lint") })
			b.onWait["ci (not reported)"] = func() { b.repo.Check("feature", red) }
			b.ends(Failed, "ci (failure)")
		},
		"the trial merge's statuses have the last word": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Status(b.pull.TrialMerge(), "ci", "failure")
			b.ends(Failed, "ci (failure)")
		},
		"a red target blames nobody": func(t *testing.T, b *hubBench) {
			b.repo.Check("main", red)
			b.repo.Check("feature", red)
			b.ends(Blocked, "main fails by itself")
		},
		"no check at all needs leave": func(t *testing.T, b *hubBench) {
			_, err := b.prepare(b.pull)
			require.ErrorIs(t, err, ErrNoCheck)
			unprotect := b.repo.Protect("main", fake.Require("ci"))
			own := b.submit(b.pull)
			unprotect()
			b.await(own, Blocked, "requires no check")
			b.terms.NoCheck = true
			b.lands()
		},
		"that leave skips no check": func(t *testing.T, b *hubBench) {
			b.terms.NoCheck = true
			b.hub.After(fake.ListCheckRuns, func() { b.repo.Check("feature", red) })
			b.ends(Failed, "ci (failure)")
		},
		"outages and rate limits are waited out": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Fail(fake.ListCheckRuns, 2, fake.BadGateway())
			b.hub.Fail(fake.Merge, 1, fake.SecondaryLimit(http.StatusTooManyRequests, time.Second))
			b.lands()
		},
		"a lasting outage blocks": func(t *testing.T, b *hubBench) {
			b.green()
			b.hub.Fail(fake.GetStatus, fake.Always, fake.BadGateway())
			b.ends(Blocked, "502")
		},
	})
}

func TestPullChecksThatAreEasyToMiss(t *testing.T) {
	workflow := func(b *hubBench, status, conclusion string) {
		b.repo.Status(b.pull.Head(), "cla", "success")
		b.hub.Intercept(fake.ListWorkflowRuns, fake.Always, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.FormValue("head_sha") != b.pull.Head() {
				next(w, r)
				return
			}
			fmt.Fprintf(w, `{"total_count": 1, "workflow_runs": [{"id": 1, "workflow_id": 1, "name": "tests", "status": %q, "conclusion": %q}]}`, status, conclusion)
		})
	}
	onHub(t, map[string]func(*testing.T, *hubBench){
		"a workflow that could not start": func(t *testing.T, b *hubBench) {
			workflow(b, "completed", "startup_failure")
			b.ends(Failed, "tests (startup_failure)")
		},
		"a workflow with no job yet": func(t *testing.T, b *hubBench) {
			workflow(b, "queued", "")
			b.terms.CheckTimeout = brief
			b.ends(Failed, "for tests")
		},
		"a check that fails between two merge calls": func(t *testing.T, b *hubBench) {
			b.repo.Status(b.pull.Head(), "ci", "success")
			b.hub.Intercept(fake.Merge, 1, func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
				b.repo.Status(b.pull.Head(), "ci", "failure")
				w.WriteHeader(http.StatusBadGateway)
			})
			b.ends(Failed, "ci (failure)")
		},
		"invalid settings": func(t *testing.T, b *hubBench) {
			b.green()
			b.pull.Push(fake.Files{".wb-local.toml": "[[["})
			b.ends(Failed, "line 1")
		},
		"invalid settings on the tip": func(t *testing.T, b *hubBench) {
			b.green()
			b.repo.Push("main", fake.Files{".wb-local.toml": `batch = "x"`})
			_, err := b.prepare(b.pull)
			require.ErrorAs(t, err, new(*settings.Error))
			b.pull = b.repo.Propose("mend", fake.Files{".wb-local.toml": "batch = 1"})
			b.lands()
		},
	})
}
