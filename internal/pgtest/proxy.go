package pgtest

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// A Proxy is a network on loopback that can fail between a test and its database.
type Proxy struct {
	URL string // ends in a query, so more settings can follow an &

	close       func()
	silent      atomic.Bool
	commitsLeft atomic.Int64
}

// NewProxy forwards to database until t ends.
func NewProxy(t testing.TB, database string) *Proxy {
	t.Helper()
	config, err := pgconn.ParseConfig(database)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &Proxy{URL: rerouted(t, database, listener.Addr().String())}
	ctx, cancel := context.WithCancel(context.Background())
	var all sync.WaitGroup
	all.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			all.Go(func() { p.serve(ctx, client, config) })
		}
	})
	p.close = func() {
		cancel()
		_ = listener.Close()
		all.Wait()
	}
	t.Cleanup(p.Close)
	return p
}

// Close cuts every connection and refuses new ones, as a server that is gone does.
func (p *Proxy) Close() { p.close() }

// SetSilent makes the proxy drop every byte, or stop doing so.
func (p *Proxy) SetSilent(silent bool) { p.silent.Store(silent) }

// CutAfterCommit lets the nth commit from now succeed, and cuts its connection
// in place of the answer.
func (p *Proxy) CutAfterCommit(n int) { p.commitsLeft.Store(int64(n)) }

// Disarm withdraws the cut that CutAfterCommit asked for, and reports whether it was made.
func (p *Proxy) Disarm() (wasCut bool) { return p.commitsLeft.Swap(0) <= 0 }

func (p *Proxy) serve(ctx context.Context, client net.Conn, config *pgconn.Config) {
	defer client.Close()
	server, err := net.Dial(pgconn.NetworkAddress(config.Host, config.Port))
	if err != nil {
		return
	}
	ctx, cut := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
	var both sync.WaitGroup
	both.Go(func() { p.forward(server, client); cut() })
	both.Go(func() { p.forward(client, server); cut() })
	both.Wait()
}

func (p *Proxy) forward(to io.Writer, from io.Reader) {
	const committed = "C\x00\x00\x00\x0bCOMMIT\x00" // the server's message, which comes in one piece
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || bytes.Contains(buffer[:n], []byte(committed)) && p.commitsLeft.Add(-1) == 0 {
			return
		}
		if p.silent.Load() {
			continue
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
