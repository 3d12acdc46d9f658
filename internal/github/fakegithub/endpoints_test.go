package fakegithub_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	fake "github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
)

// client is bare HTTP, which follows no redirect.
type client struct {
	t     *testing.T
	hub   *fake.Server
	token string
	etag  string
}

type reply struct {
	gjson.Result
	header http.Header
}

func (r reply) at(path string) string { return r.Get(path).String() }

func start(t *testing.T) (client, *fake.Repo) {
	t.Parallel()
	hub := faketest.New(t)
	return client{t: t, hub: hub, token: fake.Token}, hub.NewRepo("acme/app")
}

// do takes a path that is absolute, or else under the repository.
func (c client) do(method, path, body string, wantStatus int) reply {
	c.t.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/repos/acme/app/" + path
	}
	request, err := http.NewRequest(method, c.hub.URL+path, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("If-None-Match", c.etag)
	transport := &http.Transport{DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	require.Equal(c.t, wantStatus, response.StatusCode, "%s %s: %s", method, path, answer)
	return reply{gjson.ParseBytes(answer), response.Header}
}

func (c client) get(path string) reply {
	c.t.Helper()
	return c.do(http.MethodGet, path, "", http.StatusOK)
}

func (c client) asApp() client {
	key, err := jwt.ParseRSAPrivateKeyFromPEM(fake.AppKey())
	require.NoError(c.t, err)
	claims := jwt.RegisteredClaims{Issuer: fmt.Sprint(fake.AppID), ExpiresAt: jwt.NewNumericDate(time.Now().Add(9 * time.Minute))}
	c.token, err = jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
	require.NoError(c.t, err)
	return c
}

func (c client) asInstallation() client {
	c.token = c.asApp().do("POST", fmt.Sprintf("/app/installations/%d/access_tokens", fake.InstallationID), "", 201).at("token")
	return c
}

func TestEveryEndpointMatchesTheDescription(t *testing.T) {
	faketest.NeedDescription(t)
	c, repo := start(t)
	c.hub.SetHook(newReceiver(t).URL, secret)
	repo.Configure(func(s *fake.Settings) { s.Admin, s.AsyncLag = true, 1 })
	rules := fake.Rules{Checks: []fake.Required{{Name: "test", App: fake.ActionsAppID}, {Name: "lint"}}, Strict: true, Approvals: 1, MergeQueue: true}
	repo.SetBranch("release/1", "main")
	repo.AddRuleset("release/1", rules)
	repo.Protect("release/1", rules)
	plain, bottom, top := repo.Propose("a", fake.Files{"a": "a"}), repo.Propose("b", fake.Files{"b": "b"}), repo.Propose("c", fake.Files{"c": "c"})
	repo.Stack(bottom, top)
	plain.Review("ada", "APPROVED")
	repo.Pass("a", "test")
	repo.Check("a", fake.Check{Name: "scan", App: 5})
	repo.Status("a", "lint", "success")
	repo.Push("main", fake.Files{"docs/new": "new"})
	c.hub.Drop(c.hub.TakeDeliveries()[0])

	for _, path := range []string{
		"/repos/acme/app", "branches/main", "branches/release%2F1", "branches/release%2F1/protection", "rules/branches/release%2F1",
		"rulesets/" + c.get("rulesets").at("0.id"), "git/ref/heads/release/1", "git/commits/" + plain.Head(), "commits/a",
		"compare/main...a", "contents/docs/new", "pulls/1", "pulls/2", "pulls/1/reviews", "stacks", "stacks/1",
		"commits/a/check-runs", "commits/a/check-suites", "commits/a/status", "actions/runs?head_sha=" + plain.Head(),
	} {
		c.get(path)
	}
	c.do("PUT", "pulls/1/update-branch", `{}`, 202)
	c.do("PUT", "pulls/1/merge", `{}`, 200)
	c.do("GET", "pulls/1/merge", "", 204)
	poll := "pulls/3/merge-async/" + c.do("PUT", "pulls/3/merge-async", `{}`, 202).at("details.uuid")
	c.do("PUT", "pulls/3/merge-async", `{}`, 409)
	require.Equal(t, "pending", c.get(poll).at("status"))
	require.Equal(t, "merged", c.get(poll).at("status"))
	c.do("PUT", "pulls/3/merge-async", `{}`, 200)
	c.get("pulls/1")
	c.get("pulls?state=all")
	c.asInstallation().get("/installation/repositories")
	c.asApp().do("POST", "/app/hook/deliveries/"+c.asApp().get("/app/hook/deliveries").at("0.id")+"/attempts", "", 202)

	for _, route := range fake.Routes() {
		require.NotEmpty(t, c.hub.Requests(route), "this test leaves out %s", route)
	}
}
