package fakegithub_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/require"

	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
)

const secret = "shared secret"

type receiver struct {
	*httptest.Server
	guids chan string // of the deliveries that were well signed
}

func newReceiver(t *testing.T) receiver {
	guids := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := github.ValidatePayload(r, []byte(secret)); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		guids <- github.DeliveryID(r)
	}))
	t.Cleanup(server.Close)
	return receiver{server, guids}
}

func TestAnETagCoversOnePage(t *testing.T) {
	c, repo := start(t)
	repo.Propose("a", fake.Files{"a": "a"})
	const path = "pulls?per_page=1&direction=asc"
	cached := c
	cached.etag = c.get(path).header.Get("ETag")

	repo.Propose("b", fake.Files{"b": "b"})
	require.Empty(t, cached.do("GET", path, "", 304).header.Get("Link"))
	require.Equal(t, 1, c.hub.Spent(), "a 304 is free")
	require.Contains(t, c.get(path).header.Get("Link"), `page=2&per_page=1>; rel="next"`)
	require.Equal(t, "[2]", cached.get(path+"&page=2").at("#.number"))
}

func TestQuotaRunsOutAndReturns(t *testing.T) {
	c, _ := start(t)
	c.hub.SetQuota(fake.Quota{Limit: 10, Remaining: 1, Reset: time.Now().Add(time.Hour)})
	c.get("pulls")
	require.Equal(t, "0", c.do("GET", "pulls", "", 403).header.Get("X-RateLimit-Remaining"))
	c.hub.Advance(time.Hour)
	require.Equal(t, "9", c.get("pulls").header.Get("X-RateLimit-Remaining"))
}

func TestAFormerNameRedirects(t *testing.T) {
	c, repo := start(t)
	repo.Propose("a", fake.Files{"a": "a"})
	repo.Rename("other/name")
	byID := fmt.Sprintf("/api/v3/repositories/%d/pulls/1", repo.ID)
	require.Equal(t, c.hub.URL+byID, c.do("GET", "/api/v3/repos/ACME/app/pulls/1", "", 301).header.Get("Location"))
	require.Equal(t, "other/name", c.get(byID).at("base.repo.full_name"))
	c.do("PUT", "pulls/1/merge", `{}`, 307)
}

func TestTokensEnd(t *testing.T) {
	c, _ := start(t)
	c.do("GET", "/app/hook/deliveries", "", 401)
	c.do("GET", "/installation/repositories", "", 403)
	installation := c.asInstallation()
	installation.get("pulls")
	c.hub.Advance(time.Hour)
	installation.do("GET", "pulls", "", 401)
}

func TestFaultsWithAndWithoutEffect(t *testing.T) {
	c, repo := start(t)
	pull := repo.Propose("a", fake.Files{"a": "a"})
	c.hub.Fail(fake.Merge, 1, fake.BaseModified())
	c.do("PUT", "pulls/1/merge", `{}`, 405)
	require.False(t, pull.State().Merged)
	c.hub.LoseAnswer(fake.Merge, fake.BadGateway())
	c.do("PUT", "pulls/1/merge", `{}`, 502)
	require.True(t, pull.State().Merged)
	require.Equal(t, 502, c.hub.Requests(fake.Merge)[1].Status)

	c.hub.Before(fake.GetPull, func() { pull.Retitle("before") })
	c.hub.After(fake.GetPull, func() { pull.Retitle("after") })
	require.Equal(t, "before", c.get("pulls/1").at("title"))
	require.Equal(t, "after", c.get("pulls/1").at("title"))
}

func TestLatestDropsRunsOnlyWithinASuite(t *testing.T) {
	c, repo := start(t)
	repo.Check("main", fake.Check{Name: "test", Conclusion: "cancelled"})
	repo.Check("main", fake.Check{Name: "test", Conclusion: "failure"})
	repo.Check("main", fake.Check{Name: "test", Conclusion: "success", NewSuite: true})
	require.Equal(t, `["success","failure"]`, c.get("commits/main/check-runs").at("check_runs.#.conclusion"))
	require.Equal(t, "pending", c.get("commits/main/status").at("state"), "with no statuses")
}

func TestADroppedDeliveryCanBeAskedForAgain(t *testing.T) {
	c, repo := start(t)
	hook := newReceiver(t)
	c.hub.SetHook(hook.URL, secret)
	repo.Propose("a", fake.Files{"a": "a"})
	deliveries := c.hub.TakeDeliveries()
	require.Len(t, deliveries, 2)
	push, opened := deliveries[0], deliveries[1]
	c.hub.Drop(push)
	require.Equal(t, http.StatusOK, c.hub.Deliver(opened))
	require.Equal(t, opened.GUID, <-hook.guids)

	app := c.asApp()
	next, _, _ := strings.Cut(app.get("/app/hook/deliveries?per_page=1").header.Get("Link"), ">")
	failed := app.get(strings.TrimPrefix(next, "<"+c.hub.URL))
	require.Equal(t, "0", failed.at("0.status_code"))
	app.do("POST", "/app/hook/deliveries/"+failed.at("0.id")+"/attempts", "", 202)
	require.Equal(t, push.GUID, <-hook.guids)
}
