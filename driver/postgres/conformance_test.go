package postgres_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/driver/postgres"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/testsuite"
)

func TestMain(m *testing.M) {
	code := pgtest.Main(m)
	if err := goleak.Find(); err != nil && code == 0 {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func TestConformance(t *testing.T) {
	testsuite.Run(t, func(t *testing.T) testsuite.Harness[pgx.Tx] {
		return &harness{url: pgtest.NewDatabase(t)}
	})
}

type harness struct {
	testsuite.Clock
	url string
}

func (h *harness) Open(t *testing.T) driver.Driver[pgx.Tx] {
	d, err := postgres.Open(t.Context(), h.url, postgres.Config{ClockOffset: h.Offset})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

func (*harness) ConcurrentWriters() bool { return true }
