package server

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

// A wideListener says that it listens on every interface, so that no test has to.
type wideListener struct{ net.Listener }

func (wideListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified, Port: 7420} }

func TestWhoMayLook(t *testing.T) {
	s := storetest.Open(t, filepath.Join(t.TempDir(), "db"))
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:sesame"))
	for name, c := range map[string]struct {
		wide                bool
		config              Config
		host, authorization string
		status              int
		advice              string
	}{
		"loopback":                {status: 200},
		"localhost":               {host: "LocalHost:7420", status: 200},
		"IPv6 loopback":           {host: "[::1]:7420", status: 200},
		"another name":            {host: "localhost.example.com", status: 421, advice: "--host"},
		"loopback with a token":   {config: Config{Token: "sesame"}, status: 401},
		"wide with no token":      {wide: true, authorization: "Bearer ", status: 403, advice: "WB_LOCAL_SERVE_TOKEN"},
		"proxied with no token":   {config: Config{Hosts: []string{"wb.example.com"}}, status: 403},
		"proxied":                 {config: Config{Hosts: []string{"wb.example.com"}, Token: "sesame"}, host: "wb.example.com", authorization: basic, status: 200},
		"bearer":                  {wide: true, config: Config{Token: "sesame"}, authorization: "Bearer sesame", status: 200},
		"wrong token":             {wide: true, config: Config{Token: "sesame"}, authorization: "Bearer sesam", status: 401},
		"right token, wrong name": {wide: true, config: Config{Token: "sesame"}, host: "example.com", authorization: basic, status: 421},
	} {
		t.Run(name, func(t *testing.T) {
			listener := listen(t)
			address := "http://" + listener.Addr().String()
			if c.wide {
				listener = wideListener{listener}
			}
			c.config.Store = s
			serveOn(t, listener, c.config)
			for _, path := range []string{"/", "/assets/page.js", "/metrics"} {
				status, body := ask(t, http.MethodGet, address+path, c.host, c.authorization)
				require.Equal(t, c.status, status, path)
				require.Contains(t, body, c.advice)
				require.NotContains(t, body, "sesame")
			}
			_, body := ask(t, http.MethodGet, address+"/healthz", c.host, "")
			require.Equal(t, "ok\n", body)
			status, _ := ask(t, http.MethodPost, address+"/", c.host, c.authorization)
			require.Equal(t, http.StatusMethodNotAllowed, status)
		})
	}
}

func TestTheWebhookNeedsOnlyItsSignature(t *testing.T) {
	fake, listener := faketest.New(t), listen(t)
	s := storetest.Open(t, filepath.Join(t.TempDir(), "db"))
	serveOn(t, wideListener{listener}, Config{Store: s, GitHub: clientOf(t, fake), WebhookSecret: "secret", Token: "sesame"})
	address := "http://" + listener.Addr().String() + "/webhook"

	status, body := ask(t, http.MethodPost, address, "hooks.example.com", "")
	require.Equal(t, http.StatusUnauthorized, status)
	require.Regexp(t, "(?i)signature", body)

	pull := fake.NewRepo("o/r").Propose("feature", map[string]string{"a": "a"})
	fake.SetHook(address, "secret")
	pull.Retitle("new")
	require.Equal(t, http.StatusAccepted, fake.Deliver(fake.TakeDeliveries()[0]))
}

func ask(t *testing.T, method, url, host, authorization string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	request.Host = host
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}
