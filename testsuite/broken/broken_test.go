// Package broken proves that the suite can fail: it gives a real driver one flaw
// at a time, and requires that the promise which the flaw breaks says so.
package broken

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/driver/postgres"
	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/testsuite"
)

// With these set, TestFaultSuite is the subprocess: it runs the suite itself.
const (
	flawVariable     = "WB_LOCAL_TEST_FLAW"
	locationVariable = "WB_LOCAL_TEST_FLAWED_DB"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestFaultSuite(t *testing.T) {
	if location := os.Getenv(locationVariable); location != "" {
		runSuite(t, location, os.Getenv(flawVariable))
		return
	}
	template := migratedFile(t)
	covered := map[string]bool{}
	for half, flaws := range map[string][]flaw{"Engine": engineFlaws(), "Lanes": laneFlaws()} {
		for i, f := range flaws {
			for _, name := range f.caughtBy {
				promise, testCase, _ := strings.Cut(strings.ReplaceAll(name, " ", "_"), "/")
				covered[half+"/"+promise] = true
				t.Run(half+"/"+promise+" fails if "+f.name, func(t *testing.T) {
					t.Parallel()
					run := func(flawName string) (string, error) {
						return subprocess(t, half+"/^"+promise+"$/^"+testCase, flawName, newLocation(t, f, template))
					}
					output, err := run(f.name)
					require.Error(t, err, "the suite passed:\n%s", output)
					require.Contains(t, output, "--- FAIL: TestFaultSuite/"+half+"/"+promise+"/"+testCase)
					require.Regexp(t, `Error Trace:\s+\S*testsuite/(engine|lanes)`, output)
					require.NotRegexp(t, "gave up waiting|deadline exceeded|panic:|DATA RACE", output, "it must fail on what it saw")
					t.Log(regexp.MustCompile(`Error: .*`).FindString(output))

					if faulttest.Size(i == 0, true) {
						output, err = run("")
						require.NoError(t, err, "it fails without the flaw too:\n%s", output)
					}
				})
			}
		}
	}

	// Asking for no case lists the promises.
	output, err := subprocess(t, "././^$", "", "unused")
	require.NoError(t, err, output)
	promises := regexp.MustCompile(`--- PASS: TestFaultSuite/(\w+/\w+)`).FindAllStringSubmatch(output, -1)
	require.Len(t, promises, len(covered))
	for _, promise := range promises {
		require.True(t, covered[promise[1]], "no flaw breaks %s", promise[1])
	}
}

func subprocess(t *testing.T, cases, flawName, location string) (string, error) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=3m", "-test.run=^TestFaultSuite$/"+cases)
	cmd.Env = append(os.Environ(), flawVariable+"="+flawName, locationVariable+"="+location, "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// migratedFile spares each subprocess the migrations, which cost more than its case.
func migratedFile(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "template.db")
	d, err := sqlite.Open(t.Context(), path, sqlite.Config{})
	require.NoError(t, err)
	require.NoError(t, d.Close())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func newLocation(t *testing.T, f flaw, template []byte) string {
	if f.concurrent {
		return pgtest.NewDatabase(t)
	}
	path := filepath.Join(t.TempDir(), "wb.db")
	require.NoError(t, os.WriteFile(path, template, 0o600))
	return path
}

func runSuite(t *testing.T, location, flawName string) {
	var chosen flaw
	for _, f := range slices.Concat(engineFlaws(), laneFlaws()) {
		if f.name == flawName {
			chosen = f
		}
	}
	if filepath.IsAbs(location) {
		testsuite.Run(t, func(*testing.T) testsuite.Harness[*sql.Tx] {
			return &harness[*sql.Tx]{flaw: chosen, open: func(t *testing.T, clock *testsuite.Clock) (closer[*sql.Tx], error) {
				return sqlite.Open(t.Context(), location, sqlite.Config{ClockOffset: clock.Offset})
			}}
		})
		return
	}
	testsuite.Run(t, func(*testing.T) testsuite.Harness[pgx.Tx] {
		return &harness[pgx.Tx]{flaw: chosen, concurrent: true, open: func(t *testing.T, clock *testsuite.Clock) (closer[pgx.Tx], error) {
			return postgres.Open(t.Context(), location, postgres.Config{ClockOffset: clock.Offset})
		}}
	})
}

type closer[Tx any] interface {
	driver.Driver[Tx]
	Close() error
}

type harness[Tx any] struct {
	testsuite.Clock
	flaw       flaw
	concurrent bool
	open       func(*testing.T, *testsuite.Clock) (closer[Tx], error)
	opened     atomic.Int32
}

func (h *harness[Tx]) Open(t *testing.T) driver.Driver[Tx] {
	d, err := h.open(t, &h.Clock)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return spoil(d, h.flaw, int(h.opened.Add(1)))
}

func (h *harness[Tx]) ConcurrentWriters() bool { return h.concurrent }
