package sqlite

import (
	"context"
	"database/sql/driver"
	"net/url"
	"strings"
	"time"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

const (
	busyTimeout   = 5 * time.Second // for programs that do not use our gate
	maxStatements = 256
)

// A conn is one real connection, which keeps its statements compiled.
type conn struct {
	native
	statements map[string]*statement
	rolledBack bool // since the last BEGIN, perhaps by SQLite itself
}

// native is what modernc's connections implement.
type native interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Validator
	RegisterRollbackHook(sqlite.RollbackHookFn)
}

type nativeStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type statement struct {
	nativeStatement
	busy bool // its rows are still open
}

func connectReader(ctx context.Context, path string) (*conn, error) {
	return connect(ctx, path, url.Values{"_pragma": {"busy_timeout(5000)", "query_only(1)"}})
}

func connectWriter(ctx context.Context, path string) (*conn, error) {
	settings := url.Values{
		"_pragma": {
			"busy_timeout(5000)", "journal_mode(WAL)", "journal_size_limit(16777216)", "foreign_keys(1)",
			"synchronous(FULL)", "fullfsync(1)", // a commit survives a power cut, on macOS too
			"temp_store(MEMORY)",
		},
	}
	// The first switch to WAL ignores busy_timeout, and other processes may be
	// reading the new file's schema version.
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(time.Millisecond) {
		c, err := connect(ctx, path, settings)
		if code(err) != lib.SQLITE_BUSY || time.Now().After(deadline) {
			return c, err
		}
	}
}

func connect(ctx context.Context, path string, settings url.Values) (*conn, error) {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}
	connector, err := sqlite.NewConnector(dsn.String())
	if err != nil {
		return nil, err
	}
	c, err := connector.Connect(ctx)
	if err != nil {
		return nil, explain(err)
	}
	opened := &conn{native: c.(native), statements: map[string]*statement{}}
	opened.RegisterRollbackHook(func() { opened.rolledBack = true })
	return opened, nil
}

// compiled returns the kept statement for query, or nil where it cannot be used.
func (c *conn) compiled(ctx context.Context, query string) (*statement, error) {
	if s, ok := c.statements[query]; ok {
		if s.busy {
			return nil, nil
		}
		return s, nil
	}
	if len(c.statements) >= maxStatements {
		c.forgetStatements()
	}
	prepared, err := c.PrepareContext(ctx, stableLimits(query))
	if err != nil {
		return nil, err
	}
	s := &statement{nativeStatement: prepared.(nativeStatement)}
	c.statements[query] = s
	return s, nil
}

// stableLimits hides the limits of River's queries from the planner. SQLite
// compiles a statement anew each time that a bare LIMIT parameter is bound.
func stableLimits(query string) string {
	if !strings.Contains(query, "river_") {
		return query
	}
	return strings.ReplaceAll(query, "LIMIT ?", "LIMIT +?")
}

func (c *conn) forgetStatements() {
	for query, s := range c.statements {
		if !s.busy {
			_ = s.Close() // could only repeat the error of its last run
			delete(c.statements, query)
		}
	}
}

func (c *conn) exec(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	s, err := c.compiled(ctx, query)
	switch {
	case err != nil:
	case s == nil:
		result, err = c.ExecContext(ctx, query, args)
	default:
		result, err = s.ExecContext(ctx, args)
	}
	return result, explain(err)
}

// query calls done once, when it fails or when its rows are closed.
func (c *conn) query(ctx context.Context, query string, args []driver.NamedValue, done func()) (driver.Rows, error) {
	var found driver.Rows
	s, err := c.compiled(ctx, query)
	switch {
	case err != nil:
	case s == nil:
		found, err = c.QueryContext(ctx, query, args)
	default:
		found, err = s.QueryContext(ctx, args)
		s.busy = err == nil
	}
	if err != nil {
		done()
		return nil, explain(err)
	}
	return &rows{Rows: found, statement: s, done: done}, nil
}

func (c *conn) close() error {
	if c == nil {
		return nil
	}
	c.forgetStatements()
	c.RegisterRollbackHook(nil)
	return c.Close()
}

type rows struct {
	driver.Rows
	statement *statement
	done      func()
}

func (r *rows) Next(into []driver.Value) error { return explain(r.Rows.Next(into)) }

func (r *rows) Close() error {
	defer r.done()
	if r.statement != nil {
		r.statement.busy = false
	}
	return explain(r.Rows.Close())
}
