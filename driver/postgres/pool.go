package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultMaxConns       = 16
	defaultConnectTimeout = 5 * time.Second
)

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx quotes the URL, and cannot find the password in one that is malformed.
		return nil, errors.New("the Postgres URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters %-escaped")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultMaxConns
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, defaultConnectTimeout)
	config.PingTimeout = cmp.Or(config.PingTimeout, config.ConnConfig.ConnectTimeout)
	return config, watchConnections(&config.ConnConfig.Config)
}

// connect returns a pool that suits what is at the other end. Behind a pooler each
// transaction may get another session, so no statement is prepared under a name.
func connect(ctx context.Context, config *pgxpool.Config) (pool *pgxpool.Pool, pooler bool, err error) {
	if pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, false, err
	}
	if pooler, err = behindPooler(ctx, pool); err == nil && !pooler {
		return pool, false, nil
	}
	pool.Close()
	if err != nil {
		return nil, false, err
	}
	config = config.Copy()
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	pool, err = pgxpool.NewWithConfig(ctx, config)
	return pool, true, err
}

// behindPooler relies on a pooler's greeting each client with a made-up process id.
func behindPooler(ctx context.Context, pool *pgxpool.Pool) (pooler bool, err error) {
	err = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		var serving uint32
		err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&serving)
		pooler = serving != conn.Conn().PgConn().PID()
		return err
	})
	return pooler, err
}
