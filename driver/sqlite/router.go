package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"

	"modernc.org/sqlite"
)

const maxIdleSessions = 32

// A router is the connector behind Driver.DB. It sends every write, River's
// too, through the gate to one connection, whose page cache therefore stays
// warm. Reads go to a read-only connection of their session's own.
type router struct {
	path string
	gate func() *gate

	mu     sync.Mutex // held along with the gate; Close takes it alone
	writer *conn
}

func newRouter(path string) *router {
	return &router{path: path, gate: sync.OnceValue(func() *gate {
		// Every name of one file must lead to one gate. By the first write, a
		// read has created the file.
		return newGate(realPath(path))
	})}
}

func (r *router) Connect(context.Context) (driver.Conn, error) { return &session{router: r}, nil }

func (r *router) Driver() driver.Driver { return &sqlite.Driver{} }

// Close is called by sql.DB's Close.
func (r *router) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate().close()
	return r.writer.close()
}

func (r *router) borrowWriter(ctx context.Context) (*conn, error) {
	err := r.gate().enter(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	if r.writer == nil {
		if r.writer, err = connectWriter(ctx, r.path); err != nil {
			r.returnWriter()
			return nil, err
		}
	}
	return r.writer, nil
}

func (r *router) returnWriter() {
	r.gate().leave()
	r.mu.Unlock()
}

// A session is what database/sql takes for a connection.
type session struct {
	router *router
	reader *conn
	inTx   *conn // the connection of the open transaction
}

func keep() {}

// borrow returns the connection for a read or a write, and how to give it back.
func (s *session) borrow(ctx context.Context, readOnly bool) (c *conn, giveBack func(), err error) {
	switch {
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	case s.inTx != nil && s.inTx.rolledBack:
		return nil, nil, errRolledBack // or the statement would commit by itself
	case s.inTx != nil:
		return s.inTx, keep, nil
	case !readOnly:
		c, err = s.router.borrowWriter(ctx)
		return c, s.router.returnWriter, err
	case s.reader == nil:
		s.reader, err = connectReader(ctx, s.router.path)
	}
	return s.reader, keep, err
}

// route picks the connection for query, and the context to run it under.
func (s *session) route(ctx context.Context, query string) (context.Context, *conn, func(), error) {
	var readOnly bool
	if s.inTx == nil {
		query = skipComments(query)
		if startsWith(query, "BEGIN") || startsWith(query, "SAVEPOINT") {
			return nil, nil, nil, errors.New("start a transaction with BeginTx, not with a statement")
		}
		readOnly = startsWith(query, "SELECT")
	}
	c, giveBack, err := s.borrow(ctx, readOnly)
	if c != s.reader {
		// Interrupting a write would roll its transaction back unseen, and
		// later statements would commit one by one.
		ctx = context.WithoutCancel(ctx)
	}
	return ctx, c, giveBack, err
}

func (s *session) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	ctx, c, giveBack, err := s.route(ctx, query)
	if err != nil {
		return nil, err
	}
	defer giveBack()
	return c.exec(ctx, query, args)
}

func (s *session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	ctx, c, giveBack, err := s.route(ctx, query)
	if err != nil {
		return nil, err
	}
	return c.query(ctx, query, args, giveBack)
}

func (s *session) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	c, giveBack, err := s.borrow(ctx, opts.ReadOnly)
	if err != nil {
		return nil, err
	}
	begin := "BEGIN IMMEDIATE" // a deferred transaction that reads and then writes can fail at once
	if opts.ReadOnly {
		begin = "BEGIN"
	}
	if _, err := c.exec(context.Background(), begin, nil); err != nil {
		giveBack()
		return nil, err
	}
	s.inTx, c.rolledBack = c, false
	return transaction{s, giveBack}, nil
}

func (s *session) Begin() (driver.Tx, error) {
	return s.BeginTx(context.Background(), driver.TxOptions{})
}

// Prepare defers the work, because a conn compiles and keeps what it runs.
func (s *session) Prepare(query string) (driver.Stmt, error) { return prepared{s, query}, nil }

// IsValid and ResetSession tell database/sql that a session outlives a
// cancelled transaction.
func (s *session) IsValid() bool { return s.reader == nil || s.reader.IsValid() }

func (s *session) ResetSession(context.Context) error { return nil }

func (s *session) Close() error { return s.reader.close() }

type transaction struct {
	session  *session
	giveBack func()
}

func (t transaction) Commit() error { return t.end("COMMIT") }

func (t transaction) Rollback() error { return t.end("ROLLBACK") }

func (t transaction) end(how string) error {
	defer t.giveBack()
	c := t.session.inTx
	t.session.inTx = nil
	if c.rolledBack && how == "COMMIT" {
		return errRolledBack
	} else if c.rolledBack {
		return nil
	}
	_, err := c.exec(context.Background(), how, nil)
	if err != nil {
		// A failed commit may leave the transaction open for the next borrower.
		_, _ = c.exec(context.Background(), "ROLLBACK", nil)
	}
	return err
}

type prepared struct {
	session *session
	query   string
}

func (p prepared) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return p.session.ExecContext(ctx, p.query, args)
}

func (p prepared) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return p.session.QueryContext(ctx, p.query, args)
}

func (prepared) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (prepared) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
func (prepared) NumInput() int                              { return -1 }
func (prepared) Close() error                               { return nil }

func skipComments(query string) string {
	for {
		query = strings.TrimSpace(query)
		switch {
		case strings.HasPrefix(query, "--"):
			_, query, _ = strings.Cut(query, "\n")
		case strings.HasPrefix(query, "/*"):
			_, query, _ = strings.Cut(query, "*/")
		default:
			return query
		}
	}
}

func startsWith(query, keyword string) bool {
	return len(query) >= len(keyword) && strings.EqualFold(query[:len(keyword)], keyword)
}
