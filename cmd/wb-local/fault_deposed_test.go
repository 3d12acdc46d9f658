package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// deposedGit numbers its calls, and holds each until the test lets it, or all, go on.
const deposedGit = `#!/bin/sh
PATH=${PATH#*:}
if test "$CALLS"; then
	set -C
	n=1
	until true 2>/dev/null >"$CALLS/$n"; do n=$((n+1)); done
	until test -e "$CALLS/go-$n" || test -e "$CALLS/go" || ! test -d "$CALLS"; do sleep 0.02; done
	unset CALLS
fi
exec git "$@"
`

// A deposedLanding is a land that advances one git call at a time.
type deposedLanding struct {
	*crashSite
	lanes  *landinglane.Lanes[store.Tx]
	land   *process
	exited chan struct{}
	calls  string
}

// The long form stops a landing at every step that it takes under the lane.
func TestFaultDeposedLandStartsNothingNew(t *testing.T) {
	t.Parallel()
	for _, remote := range faulttest.Size([]bool{false}, []bool{false, true}) {
		t.Run(fmt.Sprint("remote=", remote), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				c, random := newCrashSite(s, "", remote), faulttest.Rand(t)
				c.script("stepped/git", deposedGit)
				landings, lapsed, swaps := 0, 0, 0
				for _, state := range faulttest.Size([]string{"checking", "publishing"}, []string{"queued", "checking", "publishing"}) {
					for step := range faulttest.Size(1, 100) {
						branch := fmt.Sprint(state, step)
						before := c.branch(branch)
						d := deposedStart(c, branch)
						reached := d.stepTo(state, step)
						if reached {
							landings++
							lapse := faulttest.Size(false, random.IntN(5) == 0)
							if lapse {
								lapsed++
							}
							if d.deposeAndWake(before, lapse) {
								swaps++
							}
						}
						require.Zero(t, d.finish(), d.land.stderr.String())
						c.requireLandedOnce(branch, before)
						c.requireNothingLeft()
						if !reached {
							require.NotZero(t, step, "no git call was made while %s", state)
							break
						}
					}
				}
				t.Logf("%d landings were deposed, %d of them by their lease; %d finished a recorded swap", landings, lapsed, swaps)
			})
		})
	}
}

func TestFaultDeposedLandWakesAfterItsSuccessor(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		c := newCrashSite(s, "", false)
		c.script("stepped/git", deposedGit)
		before := c.branch("feature")
		d := deposedStart(c, "feature")
		require.True(t, d.stepTo("checking", 0))
		d.depose(false)
		d.vacate()
		c.repo.run("wb-local", "drain")
		landed := c.repo.run("wb-local", "status", "--json")

		d.signal(syscall.SIGCONT)
		require.Zero(t, d.finish(), d.land.stderr.String())
		c.requireLandedOnce("feature", before)
		c.requireNothingLeft()
		const receipt = "entries.0.receipt.token"
		require.EqualValues(t, 3, gjson.Get(landed, receipt).Int(), "the third owner landed it")
		require.EqualValues(t, 3, gjson.Get(c.repo.run("wb-local", "status", "--json"), receipt).Int())
	})
}

func deposedStart(c *crashSite, branch string) *deposedLanding {
	lanes, err := landinglane.New(c.store.Driver, landinglane.Config{})
	require.NoError(c.t, err)
	d := &deposedLanding{crashSite: c, lanes: lanes, calls: c.t.TempDir(), exited: make(chan struct{})}
	d.land = c.repo.start("env", "PATH="+c.path("stepped")+":"+os.Getenv("PATH"), "CALLS="+d.calls, "wb-local", "land", branch)
	go func() {
		defer close(d.exited)
		d.land.wait()
	}()
	c.t.Cleanup(func() {
		_ = d.land.Process.Kill()
		d.finish()
	})
	return d
}

func (d *deposedLanding) allow(name string) {
	require.NoError(d.t, os.WriteFile(d.calls+"/"+name, nil, 0o600))
}

func (d *deposedLanding) signal(signal syscall.Signal) {
	require.NoError(d.t, d.land.Process.Signal(signal))
}

func (d *deposedLanding) finish() (code int) {
	d.allow("go")
	<-d.exited
	return d.land.ProcessState.ExitCode()
}

// until is false if the land exits first, as it does when its time is up.
func (d *deposedLanding) until(met func() bool) bool {
	for !met() {
		select {
		case <-d.exited:
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}

func (d *deposedLanding) lane() landinglane.Status {
	all, err := d.lanes.List(d.t.Context())
	require.NoError(d.t, err)
	if len(all) == 0 {
		return landinglane.Status{}
	}
	return all[0]
}

func (d *deposedLanding) openState() (state string) {
	err := d.store.QueryRow(d.t.Context(), `SELECT state FROM wb.entries WHERE state IN ('queued', 'checking', 'publishing')`).Scan(&state)
	if !errors.Is(err, store.ErrNoRows) {
		require.NoError(d.t, err)
	}
	return state
}

// stepTo holds a git call that is made under the lane and in a state, after letting skip of them go.
func (d *deposedLanding) stepTo(state string, skip int) (reached bool) {
	for n := 1; d.until(func() bool { _, err := os.Stat(fmt.Sprint(d.calls, "/", n)); return err == nil }); n++ {
		if d.openState() == state && d.lane().Operation != nil {
			if skip--; skip < 0 {
				return true
			}
		}
		d.allow(fmt.Sprint("go-", n))
	}
	return false
}

// depose stops the land and claims its lane, by force or once its lease has run out.
func (d *deposedLanding) depose(lapse bool) {
	lane := d.lane()
	req := landinglane.AcquireRequest{
		Repository: lane.Repository, Target: lane.Target, Self: landinglane.Owner{WBSessionID: "heir"},
		TakeOver: !lapse, TakeoverReason: "it hangs", Wait: landinglane.Forever,
	}
	patience := 2 * time.Second
	if lapse {
		patience += landinglane.DefaultLease
	}
	for deadline := time.Now().Add(2 * hung); ; time.Sleep(50 * time.Millisecond) {
		d.signal(syscall.SIGSTOP)
		ctx, cancel := context.WithTimeout(d.t.Context(), patience)
		_, err := d.lanes.Acquire(ctx, req)
		cancel()
		if err == nil {
			return
		}
		require.True(d.t, time.Now().Before(deadline), err)
		d.signal(syscall.SIGCONT) // it was stopped in the middle of a write
	}
}

func (d *deposedLanding) vacate() {
	lane := d.lane()
	held, err := d.lanes.Release(d.t.Context(), lane.Repository, lane.Target, "heir")
	require.NoError(d.t, err)
	require.True(d.t, held)
}

// deposeAndWake lets the land do all that it can without its lane, and reports whether the target moved.
func (d *deposedLanding) deposeAndWake(before string, lapse bool) (moved bool) {
	target := d.repo
	if d.remote {
		target = d.in("origin.git")
	}
	d.depose(lapse)
	state := d.openState()
	d.signal(syscall.SIGCONT)
	d.allow("go")
	require.True(d.t, d.until(func() bool { return len(d.lane().Waiters) > 0 }), "it did not get back in line")

	require.Equal(d.t, state, d.openState(), "it wrote without the lane")
	tip := strings.Fields(target.run("git", "rev-parse", "main", "main^{tree}"))
	if moved = tip[0] != before; moved {
		require.Equal(d.t, "publishing", state, "it began a swap without the lane")
		require.Contains(d.t, d.await("passed"), tip[1])
	}
	d.vacate()
	return moved
}
