package pgtest

import (
	_ "embed"
	"fmt"
	"net/url"
	"os/exec"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

//go:embed bouncer.sh
var bouncerScript string

// ThroughPgBouncer returns a URL that reaches database through a PgBouncer in
// transaction mode, which shares size connections among all its clients.
func ThroughPgBouncer(t testing.TB, database string, size int) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // on root's PATH only
	}
	need(t, err == nil, "this test did not run: install PgBouncer")
	config, err := pgconn.ParseConfig(database)
	require.NoError(t, err)
	s, err := onFreePort(func(port string) (*server, error) {
		return startScript(bouncerScript, rerouted(t, database, "127.0.0.1:"+port),
			"PATH=/usr/bin:/bin", "PGBOUNCER="+program, "PORT="+port, fmt.Sprint("SIZE=", size),
			"SERVER_HOST="+config.Host, fmt.Sprint("SERVER_PORT=", config.Port), "ROLE="+config.User, "PASSWORD="+config.Password)
	})
	require.NoError(t, err)
	t.Cleanup(s.stop)
	return s.url
}

// rerouted returns the URL of database at another address, without TLS.
func rerouted(t testing.TB, database, address string) string {
	t.Helper()
	u, err := url.Parse(database)
	require.NoError(t, err)
	u.Host, u.RawQuery = address, "sslmode=disable"
	return u.String()
}
