package gate

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func run(id int64, app AppID, workflow string, state State) Result {
	return Result{Name: "ci", ID: id, App: app, Workflow: workflow, State: state}
}

func TestJudge(t *testing.T) {
	status := func(state State) Result { return Result{Name: "ci", State: state} }
	for name, c := range map[string]struct {
		app     AppID
		results []Result
		want    State
	}{
		"missing is not green":               {0, []Result{{Name: "other"}}, Missing},
		"an unrequired failure is ignored":   {0, []Result{status(Passed), {Name: "other", State: Failed}}, Passed},
		"a status cannot outvote a run":      {0, []Result{status(Passed), run(1, 1, "a", Failed)}, Failed},
		"a run cannot outvote a status":      {0, []Result{status(Pending), run(1, 1, "a", Passed)}, Pending},
		"a re-run mends":                     {0, []Result{run(2, 1, "a", Passed), run(1, 1, "a", Failed)}, Passed},
		"a re-run unsettles":                 {0, []Result{run(1, 1, "a", Passed), run(2, 1, "a", Pending)}, Pending},
		"another workflow is no re-run":      {0, []Result{run(1, 1, "a", Failed), run(2, 1, "b", Passed)}, Failed},
		"another app is no re-run":           {0, []Result{run(1, 1, "", Failed), run(2, 2, "", Passed)}, Failed},
		"only the named app can pass a run":  {7, []Result{run(1, 1, "a", Passed)}, Missing},
		"only the named app can fail a run":  {7, []Result{run(1, 1, "a", Failed), run(2, 7, "a", Passed)}, Passed},
		"a named app may report by a status": {7, []Result{status(Passed)}, Passed},
	} {
		require.Equal(t, c.want, Judge([]Requirement{{"ci", c.app}}, c.results).State(), name)
	}
}

func TestGitHubsWords(t *testing.T) {
	for conclusion, want := range map[string]State{
		"success": Passed, "neutral": Passed, "skipped": Passed,
		"failure": Failed, "cancelled": Failed, "timed_out": Failed, "action_required": Failed, "stale": Failed, "": Failed,
	} {
		require.Equal(t, want, RunState("completed", conclusion), conclusion)
		require.Equal(t, Pending, RunState("waiting", conclusion), conclusion)
	}
	for state, want := range map[string]State{"success": Passed, "pending": Pending, "failure": Failed, "error": Failed} {
		require.Equal(t, want, StatusState(state), state)
	}
}

func TestASeenCheckCannotPassByVanishing(t *testing.T) {
	lint := Result{Name: "lint", Detail: "success"}
	expected := Expect(nil, []Result{lint, run(1, 1, "a", Pending)})
	verdict := Judge(Expect(expected, []Result{lint}), []Result{lint})
	require.Equal(t, []string{"ci", "lint"}, verdict.Names())
	require.Equal(t, "ci (not reported)", verdict.Obstacles().String())
}

func TestFailsAlike(t *testing.T) {
	ci, lint := run(1, 1, "a", Failed), Result{Name: "lint", State: Failed}
	require.True(t, Verdict{ci}.FailsAlike([]Result{ci, lint}))
	require.False(t, Verdict{ci, lint}.FailsAlike([]Result{ci}))
	require.False(t, Verdict{ci}.FailsAlike([]Result{ci, run(2, 1, "a", Passed)}))
}
