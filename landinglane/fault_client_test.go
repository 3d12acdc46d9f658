package landinglane_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// clientVariable makes the test binary a client of the store that it names.
const clientVariable = "WB_LOCAL_TEST_LANE_CLIENT"

// lease is that of claims and of operations, and the shortest that Config allows.
const lease = time.Second

func TestMain(m *testing.M) {
	location := os.Getenv(clientVariable)
	if location == "" {
		os.Exit(pgtest.Main(m))
	}
	fmt.Fprintln(os.Stderr, "lane client:", serve(context.Background(), location))
	os.Exit(1)
}

type verb string

const (
	acquire   verb = "acquire"
	heartbeat verb = "heartbeat"
	release   verb = "release"
	begin     verb = "begin"
	end       verb = "end"
	verify    verb = "verify"
	read      verb = "read"
)

type question struct {
	Verb     verb
	Target   string
	Session  landinglane.SessionID
	TakeOver bool
	Token    landinglane.Token // to verify or end
}

// An answer is the part of a reply that the model predicts.
type answer struct {
	OK               bool
	Token            landinglane.Token // granted, in the way, or for a read the highest
	Claim, Operation landinglane.Token // as a read found them
}

type reply struct {
	answer
	Note    string // why the last owner counted as gone
	Commits int64
	Error   string
}

type countingDriver struct {
	driver.Driver[store.Tx]
	commits atomic.Int64
}

func (d *countingDriver) Transact(ctx context.Context, fn func(context.Context, store.Tx) error) error {
	defer d.commits.Add(1)
	return d.Driver.Transact(ctx, fn)
}

type client struct {
	db         *countingDriver
	lanes      *landinglane.Lanes[store.Tx]
	operations map[landinglane.Token]*landinglane.Operation
}

// serve answers the questions on stdin until it is killed.
func serve(ctx context.Context, location string) error {
	s, err := store.Open(ctx, location)
	if err != nil {
		return err
	}
	c := client{db: &countingDriver{Driver: s.Driver}, operations: map[landinglane.Token]*landinglane.Operation{}}
	if c.lanes, err = landinglane.New(c.db, landinglane.Config{Lease: lease}); err != nil {
		return err
	}
	questions, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for r := (reply{}); ; { // the first says that it is ready
		var q question
		if err := errors.Join(replies.Encode(r), questions.Decode(&q)); err != nil {
			return err
		}
		c.db.commits.Store(0)
		r, err = c.do(ctx, q)
		r.Commits = c.db.commits.Load()
		if conflict, refused := errors.AsType[*landinglane.ConflictError](err); refused {
			r.Token = conflict.Record.Token
		} else if err != nil && !errors.Is(err, landinglane.ErrLost) {
			r.Error = err.Error()
		}
	}
}

func (c client) do(ctx context.Context, q question) (r reply, err error) {
	req := landinglane.AcquireRequest{
		Repository: "r", Target: q.Target, Self: landinglane.Owner{WBSessionID: q.Session},
		StaleAfter: lease, TakeOver: q.TakeOver, TakeoverReason: "a test",
	}
	var granted landinglane.Record
	switch q.Verb {
	case heartbeat:
		r.OK, err = c.lanes.Heartbeat(ctx, "r", q.Target, q.Session)
		return r, err
	case release:
		r.OK, err = c.lanes.Release(ctx, "r", q.Target, q.Session)
		return r, err
	case read:
		status, err := c.lanes.Read(ctx, "r", q.Target)
		return reply{answer: answer{Token: status.Token, Claim: tokenOf(status.Claim), Operation: tokenOf(status.Operation)}}, err
	case acquire:
		granted, err = c.lanes.Acquire(ctx, req)
	case begin:
		var op *landinglane.Operation
		if op, err = c.lanes.Begin(ctx, req); err == nil {
			granted, c.operations[op.Token()] = op.Record(), op
		}
	case end:
		err = c.operations[q.Token].End()
	case verify:
		err = c.db.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
			return c.lanes.VerifyTx(ctx, tx, "r", q.Target, q.Token)
		})
	}
	return reply{answer: answer{OK: err == nil, Token: granted.Token}, Note: granted.TakeoverNote}, err
}

func tokenOf(record *landinglane.Record) landinglane.Token {
	if record == nil {
		return 0
	}
	return record.Token
}
