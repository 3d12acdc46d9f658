package landing

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func (b *bench) configure(settings string, args ...any) {
	b.main.Commit(files{".wb-local.toml": fmt.Sprintf(settings, args...)})
}

// sixteen queues that many branches, with a broken one at a position, if it is one of theirs.
func (b *bench) sixteen(broken int) ([]EntryID, []State) {
	var names []string
	var want []State
	for i := range 16 {
		names, want = append(names, fmt.Sprint("good", i)), append(want, Landed)
		if i == broken {
			names[i], want[i] = "broken", Failed
		}
	}
	return b.add(names...), want
}

func TestSixteenBranchesCostFewChecks(t *testing.T) {
	for broken, most := range map[int]int{-1: 1, 0: 7, 8: 7} { // the planner's tests try every position
		t.Run(fmt.Sprint(broken), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, b *bench) {
				own, want := b.sixteen(broken)
				b.await(own, want...)
				require.LessOrEqual(t, b.checks, most)
			})
		})
	}
}

func TestParallelChecksRunAtOnceAndUselessOnesAreStopped(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		// No check ends until three have begun, and one with both late files never would.
		b.configure(`parallel = 3
check = """
mktemp '%s/XXXXXX'
until test $(ls '%[1]s' | wc -l) -ge 3; do sleep 0.02; done
if test -e broken && test -e late; then sleep 600; fi
test ! -e broken"""`, t.TempDir())
		b.await(b.add("early", "broken", "late"), Landed, Failed, Landed)

		var stopped, running int
		require.NoError(t, b.store.QueryRow(t.Context(), `
			SELECT count(*) FILTER (WHERE outcome = 'stopped'), count(*) FILTER (WHERE ended_at IS NULL) FROM wb.checks`).Scan(&stopped, &running))
		require.Equal(t, [2]int{1, 0}, [2]int{stopped, running})
	})
}

func TestSeveralCulpritsAndAPairThatFailsTogether(t *testing.T) {
	for _, parallel := range []int{1, 4} {
		t.Run(fmt.Sprint("parallel ", parallel), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, b *bench) {
				b.configure("parallel = %d\ncheck = '! ls bad* && ! (test -e left && test -e right)'", parallel)
				b.await(b.add("bad1", "left", "good", "bad2", "right", "last"), Failed, Landed, Landed, Failed, Failed, Landed)
			})
		})
	}
}

func TestARedTargetBlamesNobodyAndLetsItsFixThrough(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.configure(`check = "test -e fix && test ! -e broken"`)
		require.Contains(t, b.await(b.add("innocent"), Blocked)[0].Reason, "fails by itself")
		b.await(append(b.submit("innocent"), b.add("broken", "fix")...), Landed, Failed, Landed)
	})
}

func TestAConflictIsFinalOnlyAgainstWhatLanded(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.main.Branch("doomed", files{"shared": "doomed", "broken": ""})
		b.main.Branch("first", files{"shared": "first"})
		b.main.Branch("second", files{"shared": "second"})
		entries := b.await(b.submit("doomed", "first", "second"), Failed, Landed, Conflict)
		require.Equal(t, []string{"shared"}, entries[2].Receipt.Conflicts)
		require.Contains(t, entries[2].Reason, "first")
	})
}

func TestAFlakyCheckLandsAndTheReceiptSaysSo(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.configure(`check_retries = 1
check = "test ! -e broken && ! mkdir '%s'"`, filepath.Join(t.TempDir(), "once"))
		require.Len(t, b.await(b.add("feature"), Landed)[0].Receipt.Checks[0].Retried, 1)

		b.checks = 0
		b.await(b.add("broken"), Failed)
		require.Equal(t, 3, b.checks, "twice with it, and once without")
	})
}

func TestACheckPastItsTimeLimitFails(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.configure("check_timeout = '2s'\ncheck = 'test ! -e hang || sleep 600'")
		require.Contains(t, b.await(b.add("hang"), Failed)[0].Reason, "past its limit")
	})
}

func TestAnOutageAfterALandingBlamesNobody(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		tool := filepath.Join(t.TempDir(), "tool")
		require.NoError(t, os.WriteFile(tool, []byte("#!/bin/sh\nrm \"$0\"\n"), 0o700))
		b.configure("batch = 1\ncheck = %q", "'"+tool+"'")
		b.await(b.add("a", "b", "c"), Landed, Blocked, Blocked)
	})
}

func TestTwoBranchesAtOneCommitKeepTheirOwnEntries(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		a := b.main.Branch("a", files{"shared": ""})
		b.main.Git("branch", "twin", "a")
		own := b.submit("a", "twin")
		a.Git("commit", "--amend", "-m", "reworded")
		b.submit("a")
		b.await(own, Cancelled, Landed)
	})
}
