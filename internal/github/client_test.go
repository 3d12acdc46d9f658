package github

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/pgtest"
)

const testToken = "ghp_0123456789abcdefghij"

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// open returns a client whose every request, whatever its host, goes to serve in memory.
func open(t *testing.T, config Config, serve http.HandlerFunc) *Client {
	t.Helper()
	config.Token, config.Transport = testToken, inMemory(serve)
	c, err := Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func inMemory(serve http.HandlerFunc) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		serve(recorder, req)
		return recorder.Result(), nil
	})
}

func get(ctx context.Context, c *Client) error {
	_, _, err := c.API.Repositories.Get(ctx, "acme", "widgets")
	return err
}

func merge(ctx context.Context, c *Client) error {
	_, _, err := c.API.PullRequests.Merge(ctx, "acme", "widgets", 1, "Land it", nil)
	return err
}

func TestEveryRequestNamesItsVersionAndSender(t *testing.T) {
	for host, want := range map[string]string{
		"github.com":       "https://api.github.com/repos/acme/widgets/rules/branches/release%2F1",
		"acme.ghe.com":     "https://api.acme.ghe.com/repos/acme/widgets/rules/branches/release%2F1",
		"git.example:8443": "https://git.example:8443/api/v3/repos/acme/widgets/rules/branches/release%2F1",
	} {
		var got *http.Request
		c := open(t, Config{URL: APIURL(host)}, func(_ http.ResponseWriter, r *http.Request) { got = r })
		req, err := c.API.NewRequest(t.Context(), http.MethodGet, "repos/acme/widgets/rules/branches/release%2F1", nil)
		require.NoError(t, err)
		_, err = c.API.Do(req, nil)
		require.NoError(t, err)
		require.Equal(t, want, got.URL.String())
		require.Equal(t, host, c.Host())
		require.Equal(t, http.Header{
			"Accept": {"application/vnd.github+json"}, "Authorization": {"Bearer " + testToken},
			"User-Agent": {"wb-local"}, "X-Github-Api-Version": {"2022-11-28"},
		}, got.Header)
	}
}

func TestUnsafeAddressesAreRefused(t *testing.T) {
	for _, url := range []string{"git.example", "ftp://git.example", "http://git.example/api/v3", "https://" + testToken + "@git.example", "https://git.example?t=" + testToken} {
		_, err := Open(t.Context(), Config{URL: url, Token: testToken})
		require.ErrorAs(t, err, new(*ConfigError), url)
		require.NotContains(t, err.Error(), testToken)
	}
}

func TestParseRemote(t *testing.T) {
	for remote, host := range map[string]string{
		"https://github.com/Acme/widgets.git":            "github.com",
		"https://user:secret@GitHub.com/Acme/widgets/":   "github.com",
		"git@github.com:Acme/widgets.git":                "github.com",
		"git@github.com:/Acme/widgets":                   "github.com",
		"ssh://git@ssh.github.com:443/Acme/widgets.git":  "github.com",
		"ssh://git@git.example:2222/Acme/widgets.git":    "git.example",
		"https://git.example:8443/Acme/widgets.git":      "git.example:8443",
		"https://git.example/group/sub/Acme/widgets.git": "",
		"laptop:/Acme/widgets":                           "",
		"file:///Acme/widgets":                           "",
		"Acme/widgets":                                   "",
	} {
		got, ok := ParseRemote(remote)
		require.Equal(t, host != "", ok, remote)
		if ok {
			require.Equal(t, Remote{host, Name{"Acme", "widgets"}}, got, remote)
		}
	}
}

func TestANameCannotChangeThePath(t *testing.T) {
	for _, text := range []string{"", "acme", "acme/", "/widgets", "acme/..", "../user", "a/b/c", "a/b?c", "a/b#c", "a/b%2Fc", "a /b"} {
		_, err := ParseName(text)
		require.ErrorContains(t, err, "OWNER/REPO", text)
	}
}

func TestAWriteStaysAWriteAcrossARename(t *testing.T) {
	for _, status := range []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect} {
		var arrived string
		c := open(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.URL.Path != "/repositories/7/pulls/1/merge" {
				http.Redirect(w, r, "/repositories/7/pulls/1/merge", status)
				return
			}
			arrived = fmt.Sprintf("%s %s %s", r.Method, r.Header.Get("Authorization"), body)
		})
		require.NoError(t, merge(t.Context(), c))
		require.Equal(t, "PUT Bearer "+testToken+` {"commit_message":"Land it"}`+"\n", arrived)
	}
}

func TestRedirectsThatAreNotFollowed(t *testing.T) {
	for _, test := range []struct {
		location, want   string
		status, requests int
	}{
		{"https://elsewhere.example/x", "refusing to go on", http.StatusMovedPermanently, 1},
		{"https://api.github.com:8443/x", "refusing to go on", http.StatusTemporaryRedirect, 1},
		{"http://api.github.com/x", "refusing to go on", http.StatusMovedPermanently, 1},
		{"/x", "answered a write with 303", http.StatusSeeOther, 1},
		{"/x", "redirected more than", http.StatusMovedPermanently, maxRedirects + 1},
	} {
		requests := 0
		c := open(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
			requests++
			http.Redirect(w, r, test.location, test.status)
		})
		c.limits.paced = false
		require.ErrorContains(t, merge(t.Context(), c), test.want)
		require.Equal(t, test.requests, requests)
	}
}

func TestRefusalsAreExplainedWithoutTheToken(t *testing.T) {
	for status, want := range map[int]string{
		http.StatusNotFound:     "not found, or the token has no access to it",
		http.StatusUnauthorized: "GitHub answered 401: not Bearer xxxxx; the credentials are wrong or have expired",
		http.StatusForbidden:    "GitHub answered 403: not Bearer xxxxx; the token needs contents=write",
		http.StatusBadGateway:   "GitHub answered 502: not Bearer xxxxx",
	} {
		c := open(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Accepted-GitHub-Permissions", "contents=write")
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"message": "not %s"}`, r.Header.Get("Authorization"))
		})
		err := get(t.Context(), c)
		require.NotContains(t, err.Error(), testToken)
		require.EqualError(t, Explain(err), want)
		require.Equal(t, status, Status(Explain(err)))
		require.Equal(t, status == http.StatusNotFound, IsNotFound(err))
	}
}

func TestTheTimeLimitCoversTheBody(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "{")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	c, err := Open(t.Context(), Config{URL: server.URL, Token: testToken, Timeout: 50 * time.Millisecond})
	require.NoError(t, err)
	err = get(t.Context(), c)
	require.ErrorAs(t, err, new(*UnreachableError))
	require.NotErrorIs(t, err, context.DeadlineExceeded)
	require.EqualError(t, Explain(err), "cannot reach "+server.Listener.Addr().String()+": no answer within 50ms")
}
