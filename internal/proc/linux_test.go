//go:build linux

package proc

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPIDsListsProcessesAndNoThreads(t *testing.T) {
	threads, err := os.ReadDir("/proc/self/task")
	require.NoError(t, err)
	for _, thread := range threads {
		id, err := strconv.Atoi(thread.Name())
		require.NoError(t, err)
		if id == os.Getpid() {
			require.Contains(t, native.pids(id-1), id)
		} else {
			require.NotContains(t, native.pids(id-1), id)
		}
	}
}
