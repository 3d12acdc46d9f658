package github

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gogithub "github.com/google/go-github/v93/github"
)

// App is one installation of a GitHub App.
type App struct {
	ID, InstallationID int64
	KeyFile            string // the App's private key, as PEM
}

func (c *Client) openApp(app App, network http.RoundTripper) (credentials, error) {
	if app.ID <= 0 || app.InstallationID <= 0 || app.KeyFile == "" {
		return nil, configErrorf("a GitHub App needs its id, its installation's id and its key file")
	}
	if len(app.KeyFile) > 1024 || strings.Contains(app.KeyFile, "PRIVATE KEY") {
		return nil, configErrorf("the App's key file must be a path, not the key itself")
	}
	key, err := os.ReadFile(app.KeyFile)
	if err != nil {
		return nil, configErrorf("cannot read the App's key: %v", err)
	}
	signed, err := ghinstallation.NewAppsTransport(network, app.ID, bytes.TrimPrefix(key, []byte("\uFEFF")))
	if err != nil {
		return nil, configErrorf("%s is not an RSA private key; use the .pem file from the App's settings", app.KeyFile)
	}
	if c.AppAPI, err = c.address.newAPI(c.address.confine(signed)); err != nil {
		return nil, err
	}
	return &installation{apps: c.AppAPI.Apps, id: app.InstallationID}, nil
}

// An installation trades the App's signature for tokens. ghinstallation's own
// transport would hold on to a revoked token until its hour is over.
type installation struct {
	apps *gogithub.AppsService
	id   int64

	mu      sync.Mutex
	current *gogithub.InstallationToken
}

func (i *installation) token(ctx context.Context, refused string) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.current.GetToken() == refused || time.Until(i.current.GetExpiresAt().Time) < time.Minute {
		issued, _, err := i.apps.CreateInstallationToken(ctx, i.id, &gogithub.InstallationTokenOptions{})
		if status := Status(err); status/100 == 4 {
			// Not wrapped: this 404 says nothing of what the caller asked for.
			return "", configErrorf("GitHub gave installation %d no token (%v); check the App's ids and key", i.id, Explain(err))
		}
		if err != nil {
			return "", fmt.Errorf("get a token for installation %d: %w", i.id, err)
		}
		i.current = issued
	}
	return i.current.GetToken(), nil
}
