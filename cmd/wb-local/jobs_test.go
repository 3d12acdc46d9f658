package main

import (
	"testing"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestRepairReplacesADeletedJob(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		s.run("wb-local", "signal", "page", "home")
		e, err := engine.New(storetest.Open(t, s.db).Driver, engine.Config{})
		require.NoError(t, err)
		client, err := e.River()
		require.NoError(t, err)
		_, err = client.JobDeleteMany(t.Context(), river.NewJobDeleteManyParams().UnsafeAll())
		require.NoError(t, err)

		require.Equal(t, "Looked at 1 key, and repaired 1.", s.run("wb-local", "jobs", "repair"))
		require.Equal(t, "Looked at 1 key, and repaired 0.", s.run("wb-local", "jobs", "repair"))
		require.Equal(t, "home", s.run("wb-local", "work", "page", "--until-idle", "--", "printenv", "WB_LOCAL_KEY"))
	})
}
