package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
	"github.com/wb-local/wb-local/internal/webhook"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// serve returns the address of a server that must stop cleanly when t ends.
func serve(t *testing.T, config Config) string {
	listener := listen(t)
	serveOn(t, listener, config)
	return "http://" + listener.Addr().String()
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func serveOn(t *testing.T, listener net.Listener, config Config) {
	config.Logger = slog.New(slog.DiscardHandler)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- Serve(ctx, listener, config) }()
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		stop()
		require.NoError(t, <-ended)
	})
}

func clientOf(t *testing.T, fake *fakegithub.Server) *github.Client {
	client, err := github.Open(t.Context(), github.Config{URL: fake.URL, Token: fakegithub.Token})
	require.NoError(t, err)
	return client
}

func get(t *testing.T, url string) (int, string) {
	return ask(t, http.MethodGet, url, "", "")
}

func TestWithoutASecretThereIsNoWebhook(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		address := serve(t, Config{Store: s, GitHub: clientOf(t, faketest.New(t))})
		for path, want := range map[string]int{"/webhook": http.StatusNotFound, "/healthz": http.StatusOK} {
			status, _ := get(t, address+path)
			require.Equal(t, want, status, path)
		}
	})
}

func TestAStormOfDeliveriesSharesItsFetches(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		fake := faketest.New(t)
		pull := fake.NewRepo("o/r").Propose("feature", fakegithub.Files{"a": "a"})
		address := serve(t, Config{Store: s, GitHub: clientOf(t, fake), WebhookSecret: "secret"})
		fake.SetHook(address+"/webhook", "secret")
		pull.Retitle("new")
		delivery, start := fake.TakeDeliveries()[0], time.Now()
		for i := range 1000 {
			delivery.GUID = fmt.Sprint("delivery-", i)
			require.Equal(t, http.StatusAccepted, fake.Deliver(delivery))
		}
		took := time.Since(start)

		e, err := engine.New(s.Driver, engine.Config{})
		require.NoError(t, err)
		require.NoError(t, e.WaitIdle(t.Context(), refresh.KindRefreshPR))
		require.NoError(t, e.WaitIdle(t.Context(), refresh.KindResolveStackMembership))
		// One for each of the two kinds, if this machine sent them within the debounce.
		fetches := len(fake.Requests(fakegithub.GetPull))
		require.Positive(t, fetches)
		require.LessOrEqual(t, fetches, 2*int(1+took/webhook.Debounce), "in %s", took)

		_, metrics := get(t, address+"/metrics")
		require.Contains(t, metrics, `wb_local_delivery_seconds_count{code="202"} 1000`)
		require.NotContains(t, metrics, fakegithub.Token)
	})
}
