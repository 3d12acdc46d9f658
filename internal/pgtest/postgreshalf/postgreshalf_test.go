// Package postgreshalf_test shows, in the summary of `go test ./...`, whether
// the Postgres half of the tests ran. Other packages can only skip, and go test
// hides what a passing package prints.
package postgreshalf_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/pgtest"
)

func TestMain(m *testing.M) {
	if pgtest.Available() || pgtest.Required() {
		os.Exit(pgtest.Main(m))
	}
	// go test turns this line into "[no tests to run]" beside the package's
	// name. Without m.Run it caches nothing, so the notice comes every time.
	fmt.Println("testing: warning: no tests to run")
	fmt.Println(pgtest.Missing)
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(terminal, "NOTE:", pgtest.Missing)
	}
}

func TestEachDatabaseIsNewAndIsDropped(t *testing.T) {
	for range 2 {
		var address string
		used := t.Run("use", func(t *testing.T) {
			address = pgtest.NewDatabase(t)
			conn, err := pgx.Connect(t.Context(), address)
			require.NoError(t, err)
			defer conn.Close(t.Context())
			_, err = conn.Exec(t.Context(), "CREATE TABLE only_once (id int)")
			require.NoError(t, err)
		})
		require.True(t, used)
		_, err := pgx.Connect(t.Context(), address)
		require.ErrorContains(t, err, "does not exist")
	}
}
