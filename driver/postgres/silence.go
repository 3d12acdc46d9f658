package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	answerTimeoutSetting = "answer_timeout"

	// defaultAnswerTimeout outlasts the locks of a frozen process.
	defaultAnswerTimeout = time.Minute
)

var errCut = errors.New("the connection to Postgres was lost")

type silenceError struct{ patience time.Duration }

func (e silenceError) Error() string {
	return fmt.Sprintf("no answer came from Postgres for %s; check the server and the network, or raise %s in the URL", e.patience, answerTimeoutSetting)
}

// watchConnections makes each connection give up on a server that does not answer.
// TCP would wait for a quarter of an hour, and behind a stuck proxy for ever.
func watchConnections(config *pgconn.Config) error {
	patience := defaultAnswerTimeout
	if text, given := config.RuntimeParams[answerTimeoutSetting]; given {
		seconds, err := strconv.ParseUint(text, 10, 31)
		if err != nil || seconds == 0 {
			return errors.New(answerTimeoutSetting + " in the Postgres URL must be a whole number of seconds, at least 1")
		}
		patience = time.Duration(seconds) * time.Second
		delete(config.RuntimeParams, answerTimeoutSetting)
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &watchedConn{Conn: conn, patience: patience}
		c.alarm = time.AfterFunc(patience, func() {
			c.silent.Store(true)
			_ = conn.Close() // ends the read or write that waits
		})
		return c, nil
	}
	return nil
}

// A watchedConn times the gap from a write to the next read, so a connection that
// only listens may be quiet for as long as it likes.
type watchedConn struct {
	net.Conn
	patience time.Duration
	alarm    *time.Timer
	silent   atomic.Bool
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.alarm.Reset(c.patience)
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.alarm.Stop()
	}
	return n, c.explain(err)
}

func (c *watchedConn) Close() error {
	c.alarm.Stop()
	return c.Conn.Close()
}

func (c *watchedConn) explain(err error) error {
	switch {
	case err == nil, errors.Is(err, os.ErrDeadlineExceeded): // pgx cancels by setting a deadline
		return err
	case c.silent.Load():
		return silenceError{c.patience}
	default:
		return fmt.Errorf("%w (%w); try again", errCut, err)
	}
}
