package main

import (
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/proc"
)

// startStuckWorker returns a worker in the middle of a run, and a child of its
// command.
func startStuckWorker(t *testing.T, s *sandbox) (*process, proc.Identity) {
	s.run("wb-local", "signal", "page", "home")
	worker := s.start("wb-local", "work", "page", "--", "sh", "-c", "sleep 600 & echo $! >child; wait")
	pid, err := strconv.Atoi(s.await("child"))
	require.NoError(t, err)
	child, err := proc.Identify(pid)
	require.NoError(t, err)
	return worker, child
}

func TestAKilledWorkersKeyRunsAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		worker, child := startStuckWorker(t, s)
		require.NoError(t, worker.Process.Kill())
		killed := time.Now()

		s.run("wb-local", "work", "page", "--until-idle", "--", "touch", "ran-again")
		ran, err := os.Stat(s.path("ran-again"))
		require.NoError(t, err)
		require.Less(t, ran.ModTime().Sub(killed), 15*time.Second)
		require.Equal(t, proc.Dead, child.Liveness())
	})
}

func TestAStoppedWorkerHandsItsKeyBack(t *testing.T) {
	for signal, exitCode := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 0} {
		t.Run(signal.String(), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				worker, child := startStuckWorker(t, s)
				require.NoError(t, worker.Process.Signal(signal))
				require.Equal(t, exitCode, worker.wait())
				require.Equal(t, proc.Dead, child.Liveness())
				require.Equal(t, "waiting", gjson.Get(s.run("wb-local", "jobs", "list", "--json"), "keys.0.state").String())
			})
		})
	}
}
