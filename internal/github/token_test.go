package github

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheTokenIsFoundAsGHFindsIt(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"} {
		t.Setenv(name, name+"\r\n")
	}
	find := func(host string) (fixedToken, error) {
		address, err := parseAddress(APIURL(host))
		require.NoError(t, err)
		return personalToken(t.Context(), address, "")
	}
	requireToken := func(host, want string) {
		t.Helper()
		got, err := find(host)
		require.NoError(t, err)
		require.EqualValues(t, want, got)
	}

	requireToken("github.com", "GH_TOKEN")
	requireToken("acme.ghe.com", "GH_TOKEN")
	requireToken("git.example", "GH_ENTERPRISE_TOKEN")
	t.Setenv("GH_TOKEN", "")
	t.Setenv("GH_ENTERPRISE_TOKEN", "")
	requireToken("github.com", "GITHUB_TOKEN")
	requireToken("git.example", "GITHUB_ENTERPRISE_TOKEN")

	t.Setenv("GITHUB_ENTERPRISE_TOKEN", "")
	requireToken("127.0.0.1:8080", "GITHUB_TOKEN")
	_, err := find("git.example")
	require.EqualError(t, err, "there is no GitHub token for git.example; set GH_ENTERPRISE_TOKEN, or run `gh auth login --hostname git.example`")

	require.NoError(t, os.WriteFile(filepath.Join(bin, "gh"), []byte("#!/bin/sh\necho $1_$2_$3_$4\n"), 0o700))
	requireToken("git.example", "auth_token_--hostname_git.example")

	t.Setenv("GITHUB_TOKEN", "Bearer "+testToken)
	_, err = find("github.com")
	require.ErrorAs(t, err, new(*ConfigError))
	require.NotContains(t, err.Error(), testToken)
}

func TestAnAppRenewsItsToken(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	app := App{ID: 3, InstallationID: 9, KeyFile: filepath.Join(t.TempDir(), "key.pem")}
	require.NoError(t, os.WriteFile(app.KeyFile, []byte("\uFEFF"+strings.ReplaceAll(string(encoded), "\n", "\r\n")), 0o600))

	synctest.Test(t, func(t *testing.T) {
		issued, valid, installed := 0, "", true
		c := open(t, Config{App: app}, func(w http.ResponseWriter, r *http.Request) {
			sent := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			switch trade := r.URL.Path == "/app/installations/9/access_tokens"; {
			case trade && !installed:
				w.WriteHeader(http.StatusNotFound)
			case trade:
				require.Len(t, strings.Split(sent, "."), 3, "a JWT")
				issued++
				valid = fmt.Sprint("ghs_", issued)
				fmt.Fprintf(w, `{"token": %q, "expires_at": %q}`, valid, time.Now().Add(time.Hour).Format(time.RFC3339))
			case sent != valid:
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		requireIssued := func(want int) {
			t.Helper()
			require.NoError(t, merge(t.Context(), c))
			require.Equal(t, want, issued)
		}
		require.True(t, c.IsApp())
		requireIssued(1)
		requireIssued(1)
		time.Sleep(time.Hour)
		requireIssued(2)
		valid = "revoked"
		requireIssued(3)

		valid, installed = "revoked", false
		err := get(t.Context(), c)
		require.ErrorAs(t, err, new(*ConfigError))
		require.False(t, IsNotFound(err), "the repository may well exist")
	})

	app.KeyFile = string(encoded)
	_, err = Open(t.Context(), Config{App: app})
	require.EqualError(t, err, "the App's key file must be a path, not the key itself")
}
