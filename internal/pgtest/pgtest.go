// Package pgtest gives tests empty Postgres databases.
//
// It uses the server that WB_LOCAL_TEST_DB names. Without one, it starts a
// throwaway server from the installed Postgres when a test first asks.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

const urlVariable = "WB_LOCAL_TEST_DB"

// Missing says why the Postgres tests do not run, and how to run them.
const Missing = "the Postgres half of the tests did not run: install Postgres, or set " + urlVariable + " to a postgres:// URL"

var (
	started   *server
	serverURL = sync.OnceValues(func() (string, error) {
		if given := os.Getenv(urlVariable); given != "" {
			return given, nil
		}
		var err error
		if started, err = startServer(findPrograms()); err != nil {
			return "", err
		}
		return started.url, nil
	})
)

// Main runs the tests, removes the throwaway server if they started one, and
// returns their exit code. Call it from TestMain.
func Main(m interface{ Run() int }) int {
	code := m.Run()
	if started != nil {
		started.stop()
	}
	return code
}

// Available reports whether there is a Postgres to test on.
func Available() bool {
	return os.Getenv(urlVariable) != "" || findPrograms() != ""
}

// Required reports whether a missing Postgres is a failure, as it is in CI.
func Required() bool { return os.Getenv("CI") != "" }

// Need skips t when there is no Postgres, or fails it if one is Required.
func Need(t testing.TB) {
	t.Helper()
	need(t, Available(), Missing)
}

func need(t testing.TB, present bool, otherwise string) {
	t.Helper()
	switch {
	case present:
	case Required():
		t.Fatal(otherwise)
	default:
		t.Skip(otherwise)
	}
}

// NewDatabase returns the URL of an empty database that is dropped when t ends.
// It calls Need first.
func NewDatabase(t testing.TB) string {
	t.Helper()
	Need(t)
	admin, err := serverURL()
	require.NoError(t, err)
	address, err := url.Parse(admin)
	if err != nil || address.Scheme == "" {
		t.Fatalf("%s must be a postgres:// URL", urlVariable)
	}

	name := "wb_test_" + strings.ToLower(rand.Text())
	require.NoError(t, execute(admin, "CREATE DATABASE "+name+" TEMPLATE template0"))
	t.Cleanup(func() { require.NoError(t, execute(admin, "DROP DATABASE "+name+" WITH (FORCE)")) })
	address.Path = "/" + name
	return address.String()
}

// execute uses a connection of its own, so that no pool outlives a test and
// shows up as a leak.
func execute(address, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return fmt.Errorf("connect to the test Postgres: %w", err)
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
