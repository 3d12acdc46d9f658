package postgres

import (
	"errors"
	"fmt"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	deadlockDetected = "40P01"
	lockNotAvailable = "55P03"
)

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// explain turns a failure to connect, which pgx reports as a line for each
// attempt, into one sentence.
func explain(err error) error {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); !ok {
		return err
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Errorf("%w; check the URL's user, password and database", refusal)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network.Err
	}
	return fmt.Errorf("cannot reach the server (%w); start it, or correct the URL", err)
}
