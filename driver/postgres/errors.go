package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	deadlockDetected = "40P01"
	lockNotAvailable = "55P03"
	statementExists  = "42P05"
	noSuchStatement  = "26000"

	shuttingDownOrUp = "57P" // a prefix
)

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// disconnected reports whether the network or the server ended the connection.
// pgx reports some cuts only as a closed connection.
func disconnected(err error) bool {
	return errors.Is(err, errCut) || errors.Is(err, pgconn.ErrConnClosed) || strings.HasPrefix(sqlState(err), shuttingDownOrUp)
}

func cannotOpen(at *pgx.ConnConfig, err error) error {
	if state := sqlState(err); state == statementExists || state == noSuchStatement {
		err = fmt.Errorf("%w; behind a pooler, add default_query_exec_mode=cache_describe to the URL", err)
	}
	return fmt.Errorf("open Postgres database %q at %s:%d: %w", at.Database, at.Host, at.Port, explain(err))
}

// explain turns a failure to connect, which pgx reports as a line for each
// attempt, into one sentence, and names a cut for what it is.
func explain(err error) error {
	if errors.Is(err, pgconn.ErrConnClosed) {
		return fmt.Errorf("%w; try again", errCut)
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); !ok {
		return err
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		if strings.HasPrefix(refusal.Code, shuttingDownOrUp) {
			return fmt.Errorf("%w; try again in a moment", refusal)
		}
		return fmt.Errorf("%w; check the URL's user, password and database", refusal)
	}
	if silence, ok := errors.AsType[silenceError](err); ok {
		return silence
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network.Err
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = context.DeadlineExceeded
	}
	return fmt.Errorf("cannot reach the server (%w); start it, or correct the URL", err)
}
