package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// The long form makes 1,000 kills on each store: half on a local target, and half on a remote.
func TestFaultKillStormOnLanding(t *testing.T) {
	t.Parallel()
	for _, remote := range []bool{false, true} {
		t.Run(fmt.Sprint("remote=", remote), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				st := newStorm(s, remote)
				for wanted := faulttest.Size(5, 500); st.kills() < wanted; st.rounds++ {
					before := st.repo.run("git", "rev-parse", "main")
					st.startRound()
					st.strike(min(wanted, st.kills()+12))
					st.requireVerdicts()
					st.repo.run("wb-local", "drain")
					st.requireHistory(before)
					st.requireNothingLeft()
				}
				st.repo.run("git", "fsck", "--no-dangling")
				st.repo.run("git", "commit", "--quiet", "--all", "--message=mine")
				t.Logf("%d kills of live landings in %d rounds, %d of them by group: %v", st.kills(), st.rounds, st.groupKills, st.hits)
			})
		})
	}
}

// A stormPhase is what a land command is doing.
type stormPhase string

const (
	stormIdle       stormPhase = "idle" // starting, or with its verdict in; such a kill does not count
	stormWaiting    stormPhase = "waiting"
	stormDriving    stormPhase = "driving"
	stormPublishing stormPhase = "publishing"
)

// A storm lands rounds of branches at once, and kills the commands that do it.
type storm struct {
	*crashSite
	rand   *rand.Rand
	lanes  *landinglane.Lanes[store.Tx]
	agents []*stormAgent

	// spans are how long each phase seems to last, so that kills spread over it on any machine.
	spans              map[stormPhase]float64
	hits               map[stormPhase]int
	rounds, groupKills int
}

// A stormAgent runs land for its branch again after each kill.
type stormAgent struct {
	branch, strategy string
	broken           bool

	cmd    *exec.Cmd
	output bytes.Buffer // of all its runs
	exited chan struct{}
}

func newStorm(s *sandbox, remote bool) *storm {
	const firstGuess = float64(30 * time.Millisecond)
	st := &storm{
		crashSite: newCrashSite(s, "", remote), rand: faulttest.Rand(s.t), hits: map[stormPhase]int{},
		spans: map[stormPhase]float64{stormWaiting: firstGuess, stormDriving: firstGuess, stormPublishing: firstGuess},
	}
	var err error
	st.lanes, err = landinglane.New(st.store.Driver, landinglane.Config{})
	require.NoError(s.t, err)
	if remote {
		s.in("origin.git").run("git", "config", "core.logAllRefUpdates", "true")
	}
	s.t.Cleanup(func() {
		for _, a := range st.agents {
			_ = a.cmd.Process.Kill()
			if <-a.exited; s.t.Failed() {
				s.t.Logf("land %s --strategy %s:\n%s", a.branch, a.strategy, &a.output)
			}
		}
	})
	return st
}

func (st *storm) kills() int {
	return st.hits[stormWaiting] + st.hits[stormDriving] + st.hits[stormPublishing]
}

// startRound lands three good branches and a broken one, each of two commits: the first
// adds a file, and the second changes one. In every other round they share a strategy, and so a batch.
func (st *storm) startRound() {
	const commit = "commit refs/heads/%[1]s\ncommitter A <a@example.com> 1700000000 +0000\ndata <<.\n%[1]s\n.\n%[2]sM 100644 inline %[3]s\ndata <<.\n%[1]s\n.\n"
	strategies := []string{"merge", "squash", "rebase"}
	var script strings.Builder
	st.agents = nil
	for i := range 4 {
		a := &stormAgent{branch: fmt.Sprintf("round%d-%d", st.rounds, i), strategy: strategies[i%3], broken: i == 3}
		if st.rounds%2 == 1 {
			a.strategy = strategies[st.rounds/2%3]
		}
		added := "added/" + a.branch
		if a.broken {
			added = "broken"
		}
		fmt.Fprintf(&script, commit, a.branch, "from refs/heads/main\n", added)
		fmt.Fprintf(&script, commit, a.branch, "", fmt.Sprint("changed-", i))
		st.agents = append(st.agents, a)
	}
	st.repo.run("sh", "-c", `printf %s "$0" | git fast-import --quiet`, script.String())
	for _, i := range st.rand.Perm(len(st.agents)) {
		st.launch(st.agents[i])
	}
}

func (st *storm) launch(a *stormAgent) {
	a.cmd = exec.CommandContext(st.t.Context(), "wb-local", "land", a.branch, "--strategy", a.strategy, "--timeout", (5 * hung).String())
	a.cmd.Dir, a.cmd.Env, a.cmd.Stdout, a.cmd.Stderr = st.repo.dir, st.env, &a.output, &a.output
	a.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(st.t, a.cmd.Start())
	a.exited = make(chan struct{})
	go func() {
		_ = a.cmd.Wait()
		close(a.exited)
	}()
}

func (a *stormAgent) running() bool {
	select {
	case <-a.exited:
		return false
	default:
		return true
	}
}

// strike kills until the storm has made that many kills, or the round is over.
func (st *storm) strike(kills int) {
	aims := []stormPhase{stormDriving, stormWaiting, stormPublishing, stormDriving, stormPublishing}
	for i := 0; st.kills() < kills && slices.ContainsFunc(st.agents, (*stormAgent).running); i++ {
		aim := aims[i%len(aims)]
		victim := st.awaitVictim(aim)
		if victim == nil {
			continue
		}
		time.Sleep(time.Duration(st.rand.Float64() * st.spans[aim]))
		phase := st.phases()[victim]
		if phase != aim {
			st.spans[aim] *= 0.7
		} else if aim != stormWaiting {
			st.spans[aim] *= 1.1
		}
		st.kill(victim, phase)
	}
}

// awaitVictim returns an agent once it is in the phase, or nil once none may reach it.
func (st *storm) awaitVictim(aim stormPhase) *stormAgent {
	order := st.rand.Perm(len(st.agents))
	for {
		phases, running := st.phases(), 0
		for _, i := range order {
			if a := st.agents[i]; phases[a] == aim {
				return a
			} else if a.running() && (!a.broken || aim != stormPublishing) {
				running++
			}
		}
		if running == 0 || running == 1 && aim == stormWaiting {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (st *storm) phases() map[*stormAgent]stormPhase {
	lanes, err := st.lanes.List(st.t.Context())
	require.NoError(st.t, err)
	open := st.entriesWhere(`ended_at IS NULL`)
	phases := map[*stormAgent]stormPhase{}
	for _, a := range st.agents {
		switch drives := len(lanes) > 0 && lanes[0].Operation != nil && lanes[0].Operation.Owner.PID == a.cmd.Process.Pid; {
		case !a.running():
			phases[a] = stormIdle
		case drives && slices.ContainsFunc(open, func(e stormEntry) bool { return e.state == "publishing" }):
			phases[a] = stormPublishing
		case drives:
			phases[a] = stormDriving
		case slices.ContainsFunc(open, func(e stormEntry) bool { return e.branch == a.branch }):
			phases[a] = stormWaiting
		default:
			phases[a] = stormIdle
		}
	}
	return phases
}

func (st *storm) kill(a *stormAgent, phase stormPhase) {
	group := st.rand.IntN(2) == 0
	if !a.running() {
		return
	}
	if group {
		_ = syscall.Kill(-a.cmd.Process.Pid, syscall.SIGKILL)
	} else {
		_ = a.cmd.Process.Kill()
	}
	if <-a.exited; a.cmd.ProcessState.Exited() {
		return // it was quicker
	}
	if st.hits[phase]++; group && phase != stormIdle {
		st.groupKills++
	}
	fmt.Fprintf(&a.output, "[killed while %s]\n", phase)
	st.launch(a)
}

// requireVerdicts lets the commands finish. No kill may cost a branch its fair verdict.
func (st *storm) requireVerdicts() {
	for _, a := range st.agents {
		<-a.exited
		want := 0
		if a.broken {
			want = codeCheckFailed.exit
		}
		require.Equal(st.t, want, a.cmd.ProcessState.ExitCode(), a.branch)
	}
}
