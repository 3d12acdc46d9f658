package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
)

func (d *door) runOnce(kind engine.Kind, key string, handler engine.Handler[store.Tx]) engine.Status {
	d.engine.Handle(kind, handler)
	tickets, err := d.engine.Signal(d.t.Context(), engine.Signal{Kind: kind, Key: key})
	require.NoError(d.t, err)
	require.NoError(d.t, d.engine.Start(d.t.Context()))
	d.t.Cleanup(func() { require.NoError(d.t, d.engine.Stop(context.Background())) })
	require.NoError(d.t, d.engine.Wait(d.t.Context(), tickets...))
	status, _, err := d.engine.Get(d.t.Context(), tickets[0].KeyID)
	require.NoError(d.t, err)
	return status
}

func TestHealingAsksOnlyForWhatIsMissing(t *testing.T) {
	onEachStore(t, func(t *testing.T, d *door) {
		stored := delivery("ping", "{}")
		require.Equal(t, http.StatusAccepted, d.send(stored))
		type try struct {
			guid string
			age  time.Duration
		}
		pages := [][]try{
			{{"in flight", 0}, {stored.Header.Get("X-GitHub-Delivery"), time.Hour}, {"missing", time.Hour}},
			{{"hopeless", time.Hour}, {"hopeless", time.Hour}, {"hopeless", time.Hour}},
		}
		pages = append(append(pages, make([][]try, pagesPerRun)...), []try{{"missing far back", 5 * time.Hour}, {"too old", 7 * time.Hour}}, nil)

		asked := make(chan string, 10)
		routes := http.NewServeMux()
		routes.HandleFunc("GET /app/hook/deliveries", func(w http.ResponseWriter, r *http.Request) {
			var page int
			_, _ = fmt.Sscanf(r.FormValue("cursor"), "v1_%d", &page)
			w.Header().Set("Link", fmt.Sprintf(`<http://%s/app/hook/deliveries?cursor=v1_%d>; rel="next"`, r.Host, page+1))
			list := []map[string]any{}
			for i, try := range pages[page] {
				list = append(list, map[string]any{"id": 100*page + i, "guid": try.guid, "delivered_at": time.Now().Add(-try.age).Format(time.RFC3339)})
			}
			assert.NoError(t, json.NewEncoder(w).Encode(list))
		})
		routes.HandleFunc("POST /app/hook/deliveries/{id}/attempts", func(w http.ResponseWriter, r *http.Request) {
			asked <- r.PathValue("id")
			w.WriteHeader(http.StatusAccepted)
		})
		server := httptest.NewServer(routes)
		t.Cleanup(server.Close)
		api, err := gogithub.NewClient(gogithub.WithURLs(new(server.URL+"/"), nil))
		require.NoError(t, err)

		status := d.runOnce(kindHeal, "recent", func(ctx context.Context, run *engine.Run[store.Tx]) error { return d.heal(ctx, run, api.Apps) })
		require.WithinDuration(t, time.Now().Add(5*time.Minute), status.ScheduledAt, time.Minute)
		require.Equal(t, []string{"2", "1200"}, []string{<-asked, <-asked})
	})
}

func TestOldDeliveriesArePruned(t *testing.T) {
	onEachStore(t, func(t *testing.T, d *door) {
		require.Equal(t, http.StatusAccepted, d.send(delivery("ping", "{}")))
		require.NoError(t, d.store.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `INSERT INTO wb.deliveries VALUES ('old', 'ping', 0)`)
			return err
		}))
		require.Equal(t, engine.Waiting, d.runOnce(kindPrune, "old", d.prune).State)
		require.Equal(t, 1, d.deliveries())
	})
}
