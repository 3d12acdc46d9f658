package landing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
)

// deploys sets an after_land that notes its commit, waits while dir/hold exists,
// and fails while dir/fail does.
func (b *bench) deploys() (dir string, deployed func() []string) {
	dir = b.t.TempDir()
	b.configure(`check = "true"
after_land = "git rev-parse HEAD >>'%s/log'; cd '%[1]s'; while test -e hold; do sleep 0.02; done; test ! -e fail"`, dir)
	return dir, func() []string {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		return strings.Fields(string(log))
	}
}

func (b *bench) afterLandStatus() engine.Status {
	e, err := engine.New(b.store.Driver, engine.Config{})
	require.NoError(b.t, err)
	status, _, err := e.Get(b.t.Context(), afterLandKey(b.id))
	require.NoError(b.t, err)
	return status
}

func TestLandingsDuringAfterLandGiveExactlyOneMoreRun(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		dir, deployed := b.deploys()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "hold"), nil, 0o600))
		ended := make(chan error, 3)
		var tips []string
		for i, name := range []string{"a", "b", "c"} {
			own := b.add(name)
			go func() { ended <- b.Await(t.Context(), own, "") }()
			require.Eventually(t, func() bool {
				return len(deployed()) == 1 && int(b.afterLandStatus().Generation) == i+1
			}, time.Minute, 10*time.Millisecond, "the lane must be free while after_land runs")
			tips = append(tips, b.main.Git("rev-parse", "main"))
		}
		require.NoError(t, os.Remove(filepath.Join(dir, "hold")))
		for range tips {
			require.NoError(t, <-ended)
		}
		require.Equal(t, []string{tips[0], tips[2]}, deployed())
		require.Equal(t, engine.Idle, b.afterLandStatus().State)
	})
}

func TestAFailedAfterLandKeepsTheLandingAndIsRetriedByDrain(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		dir, deployed := b.deploys()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "fail"), nil, 0o600))
		own := b.add("a")
		b.await(own, Landed)
		b.await(own, Landed) // as a waiter does that gets the lane after its entry has ended
		require.Len(t, deployed(), 1, "one attempt")
		require.Contains(t, b.afterLandStatus().Error, "exited with code 1")

		require.NoError(t, os.Remove(filepath.Join(dir, "fail")))
		for range 2 {
			_, err := b.Drain(t.Context())
			require.NoError(t, err)
			require.Len(t, deployed(), 2)
		}
		require.Equal(t, engine.Idle, b.afterLandStatus().State)
	})
}
