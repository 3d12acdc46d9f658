package sqlite_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestFaultAReadOnlyFileRefusesWritesOnly(t *testing.T) {
	if os.Geteuid() == 0 {
		// Root ignores modes, so this thread uses files as nobody. It ends with the test.
		runtime.LockOSThread()
		require.NoError(t, unix.Setfsuid(65534))
	}
	path := filepath.Join(t.TempDir(), "wb.db")
	require.NoError(t, openCounter(t, path).Close())
	require.NoError(t, os.Chmod(path, 0o400))

	d := openCounter(t, path)
	_, err := d.DB().ExecContext(t.Context(), addOne)
	require.ErrorContains(t, err, "their directory writable")
	require.Zero(t, count(t, d))
	require.NoError(t, d.Close())

	files, err := filepath.Glob(path + "*")
	require.NoError(t, err)
	for _, file := range files {
		require.NoError(t, os.Chmod(file, 0o600))
	}
	_, err = openCounter(t, path).DB().ExecContext(t.Context(), addOne)
	require.NoError(t, err)
}
