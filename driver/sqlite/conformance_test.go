package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/testsuite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	testsuite.Run(t, func(t *testing.T) testsuite.Harness[*sql.Tx] {
		return &harness{path: filepath.Join(t.TempDir(), "wb.db")}
	})
}

type harness struct {
	testsuite.Clock
	path string
}

func (h *harness) Open(t *testing.T) driver.Driver[*sql.Tx] {
	d, err := sqlite.Open(t.Context(), h.path, sqlite.Config{ClockOffset: h.Offset})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

func (*harness) ConcurrentWriters() bool { return false }
