package landinglane_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/store/storetest"
	"github.com/wb-local/wb-local/landinglane"
)

// hung ends a wait for something that will never happen.
const hung = time.Minute

func TestFaultLanesAreLinearizable(t *testing.T) {
	storetest.EachLocation(t, func(t *testing.T, location string) {
		s := &storm{t: t, random: faulttest.Rand(t), epoch: time.Now(), grants: make(chan *process)}
		processes := make([]*process, 4)
		var rounds, answered, unanswered int
		for ; answered < faulttest.Size(300, 20_000) || s.stale.Load() == 0 || s.dead.Load() == 0; rounds++ {
			require.Less(t, rounds, faulttest.Size(40, 2000), "too few calls, or no stale or no dead owner was replaced")
			for i, p := range processes {
				if p == nil || p.killedAt != open {
					processes[i] = startProcess(t, location, landinglane.SessionID(fmt.Sprint("session-", i)))
				}
			}
			history := s.round(fmt.Sprint("lane-", rounds), processes)
			if result := check(history); result != porcupine.Ok {
				for _, c := range history {
					t.Logf("%d..%d unsure=%t %+v %+v", c.start, c.end, c.unsure, c.question, c.answer)
				}
				require.FailNow(t, "the history is not linearizable", result)
			}
			for _, c := range history {
				if c.end == open {
					unanswered++
				} else if !c.unsure {
					answered++
				}
			}
			if i := slices.IndexFunc(history, func(c call) bool { return !c.unsure && c.OK && c.Verb == acquire }); i >= 0 {
				history[i].answer.Token = 0
				require.Equal(t, porcupine.Illegal, check(history), "a forged answer went unnoticed")
			}
		}
		t.Logf("%d answered and %d open calls checked, with %d pauses and %[3]d kills; %d stale and %d dead owners were replaced",
			answered, unanswered, rounds, s.stale.Load(), s.dead.Load())
	})
}

// A process is a client, seen from outside.
type process struct {
	*exec.Cmd
	session   landinglane.SessionID
	questions *json.Encoder
	replies   *json.Decoder
	killedAt  time.Duration
}

func startProcess(t *testing.T, location string, session landinglane.SessionID) *process {
	ctx, kill := context.WithCancel(t.Context())
	p := &process{Cmd: exec.CommandContext(ctx, os.Args[0]), session: session, killedAt: open}
	p.Env, p.Stderr = append(os.Environ(), clientVariable+"="+location, "GORACE=halt_on_error=1"), os.Stderr
	stdin, err := p.StdinPipe()
	require.NoError(t, err)
	stdout, err := p.StdoutPipe()
	require.NoError(t, err)
	p.questions, p.replies = json.NewEncoder(stdin), json.NewDecoder(stdout)
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		kill()
		_ = p.Wait()
	})
	require.NoError(t, p.replies.Decode(new(reply)))
	return p
}

type storm struct {
	t           *testing.T
	random      *rand.Rand
	epoch       time.Time
	grants      chan *process // names a process that has just begun an operation, if anyone listens
	stale, dead atomic.Int64  // owners that were replaced
	polite      atomic.Bool   // nobody forces a takeover, so that a lease can run out
}

func (s *storm) now() time.Duration { return time.Since(s.epoch) }

// round pauses one process and kills one. Each round has a lane of its own, because
// every open call doubles the checker's work on the rest of its lane's history.
func (s *storm) round(target string, processes []*process) []call {
	ctx, stop := context.WithCancel(s.t.Context())
	histories := make([][]call, len(processes))
	var talking sync.WaitGroup
	for i, p := range processes {
		random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
		talking.Go(func() { histories[i] = s.talk(ctx, p, target, random) })
	}

	paused := s.victim(processes)
	assert.NoError(s.t, paused.Process.Signal(syscall.SIGSTOP))
	s.polite.Store(s.random.IntN(4) > 0)
	time.Sleep(lease + lease/4)
	assert.NoError(s.t, paused.Process.Signal(syscall.SIGCONT))
	s.polite.Store(false)

	killed := s.victim(processes)
	killed.killedAt = s.now()
	assert.NoError(s.t, killed.Process.Kill())
	time.Sleep(lease / 5)
	stop()
	talking.Wait()
	_ = killed.Wait()

	for i, p := range processes {
		for j := range histories[i] {
			c := &histories[i][j]
			c.killedAt = p.killedAt
			assert.False(s.t, c.end == open && p != killed, "%+v got no answer", c.question)
		}
	}
	return slices.Concat(histories...)
}

// victim picks the next process to begin an operation, or sometimes any, and lets it get on a little.
func (s *storm) victim(processes []*process) *process {
	victim, patience := processes[s.random.IntN(len(processes))], []time.Duration{lease / 10, lease, lease}[s.random.IntN(3)]
	select {
	case victim = <-s.grants:
	case <-time.After(patience):
	}
	time.Sleep(time.Duration(s.random.Int64N(int64(10 * time.Millisecond))))
	return victim
}

// talk has a process make random calls until ctx ends or the process does.
func (s *storm) talk(ctx context.Context, p *process, target string, random *rand.Rand) (history []call) {
	verbs := []verb{acquire, acquire, begin, begin, heartbeat, release, release, verify, read, read}
	var latest, operation landinglane.Token
	for ctx.Err() == nil || operation != 0 {
		q := question{Verb: verbs[random.IntN(len(verbs))], Target: target, Session: p.session, Token: latest}
		q.TakeOver = random.IntN(5) == 0 && !s.polite.Load()
		if operation != 0 && (q.Verb == begin || ctx.Err() != nil) {
			q.Verb, q.Token, operation = end, operation, 0
		}
		c, r := call{question: q, start: s.now()}, reply{}
		gone := p.questions.Encode(q) != nil || p.replies.Decode(&r) != nil
		c.answer, c.end = r.answer, s.now()
		// A Begin that has used up a third of its lease asks again, and each try may be granted.
		tries := r.Commits
		if gone {
			tries, c.end = 1+int64((c.end-c.start)/(lease/3)), open
		}
		// End stops waiting for the store after a while, and may then have freed the lane or not.
		c.unsure = gone || q.Verb == end && !r.OK
		assert.True(s.t, r.Error == "" || q.Verb == end, "%+v: %s", q, r.Error)
		history = append(history, c)
		for c.unsure = true; q.Verb == begin && tries > 1; tries-- {
			history = append(history, c)
		}
		if gone {
			break
		}

		if r.OK && r.Token != 0 {
			latest = r.Token
			s.count(r.Note)
		}
		if r.OK && q.Verb == begin {
			operation = r.Token
			select {
			case s.grants <- p:
			default:
			}
		}
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
	}
	return history
}

func (s *storm) count(takeoverNote string) {
	if strings.Contains(takeoverNote, "stale") {
		s.stale.Add(1)
	} else if strings.Contains(takeoverNote, "dead") {
		s.dead.Add(1)
	}
}

// A reader can be paused between fetching a lane and judging its owner.
func TestFaultSlowReadNeverShowsAHeldLaneAsFree(t *testing.T) {
	storetest.EachLocation(t, func(t *testing.T, location string) {
		db := storetest.Open(t, location).Driver
		others, err := landinglane.New(db, landinglane.Config{})
		require.NoError(t, err)
		takeOver := func(session landinglane.SessionID) {
			req := request("main")
			req.Self.WBSessionID, req.TakeOver, req.TakeoverReason = session, true, "a test"
			require.NoError(t, errorOf(others.Acquire(t.Context(), req)))
		}
		reader, err := landinglane.New(db, landinglane.Config{IsOwnerLive: func(o landinglane.Owner) bool {
			if o.WBSessionID == "ana" {
				takeOver("bob") // and only then does she die
			}
			return o.WBSessionID != "ana"
		}})
		require.NoError(t, err)

		takeOver("ana")
		status, err := reader.Read(t.Context(), "r", "main")
		require.NoError(t, err)
		require.EqualValues(t, 2, tokenOf(status.Claim))

		takeOver("ana")
		all, err := reader.List(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, 4, tokenOf(all[0].Claim))
	})
}
