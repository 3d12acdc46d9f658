package main

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/proc"
)

func laneRunArgs(script string, flags ...string) []string {
	args := append([]string{"lane", "run", "--repo", "app", "--target", "main"}, flags...)
	return append(args, "--", "sh", "-c", script)
}

func TestLaneRunTakesTurnsOnANewDatabase(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		const runs = 24
		require.NoError(t, os.WriteFile(s.path("counter"), []byte("0"), 0o600))
		var all []*process
		var tokens []string
		for i := range runs {
			all = append(all, s.start("wb-local", laneRunArgs(`n=$(cat counter); echo $WB_LOCAL_TOKEN >> tokens; echo $((n+1)) > counter`, "--wait", "3m")...))
			tokens = append(tokens, strconv.Itoa(i+1))
		}
		for _, p := range all {
			require.Zero(t, p.wait(), "%s", &p.stderr)
		}
		require.Equal(t, strconv.Itoa(runs), s.await("counter"))
		require.Equal(t, tokens, strings.Fields(s.await("tokens")))
	})
}

func TestKilledLaneRunLeavesNothingForItsSuccessor(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		owner := s.start("wb-local", laneRunArgs(`trap '' TERM; sleep 600 & echo $! > child; wait`)...)
		pid, err := strconv.Atoi(s.await("child"))
		require.NoError(t, err)
		child, err := proc.Identify(pid)
		require.NoError(t, err)
		self, err := proc.Identify(owner.Process.Pid)
		require.NoError(t, err)

		require.NoError(t, owner.Process.Kill())
		require.Eventually(t, func() bool { return self.Liveness() == proc.Dead }, hung, time.Millisecond)
		// With no --wait, this succeeds only if the lane is free at once.
		require.Contains(t, s.run("wb-local", laneRunArgs("true", "--json")...), "the prior owner is dead")
		require.Equal(t, proc.Dead, child.Liveness())
	})
}

func TestInterruptedLaneRunFreesTheLane(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		owner := s.start("wb-local", laneRunArgs(`trap 'echo > cleaned; exit' TERM; sleep 600 & echo > started; wait`)...)
		s.await("started")
		require.NoError(t, owner.Process.Signal(syscall.SIGINT))
		require.Equal(t, 130, owner.wait())
		require.FileExists(t, s.path("cleaned"))
		require.NotContains(t, s.run("wb-local", laneRunArgs("true", "--json")...), "taken_over")
	})
}
