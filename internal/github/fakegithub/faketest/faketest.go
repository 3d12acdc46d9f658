// Package faketest starts a fake GitHub for a test, and holds every request and
// answer to GitHub's OpenAPI description. It is apart from fakegithub so that
// examples and benchmarks do not link the validator.
package faketest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
)

const descriptionVariable = "WB_LOCAL_TEST_OPENAPI"

// New starts a fake that ends with the test. If WB_LOCAL_TEST_OPENAPI names the
// description, as it must in CI, an exchange that departs from it fails the test.
// Validation is slow: with thousands of pull requests, use fakegithub.Start.
func New(t testing.TB) *fakegithub.Server {
	t.Helper()
	hub := fakegithub.Start(t.TempDir())
	t.Cleanup(hub.Close)
	if available() {
		description, err := load()
		require.NoError(t, err, "%s must name GitHub's OpenAPI description", descriptionVariable)
		hub.Observe(func(exchange fakegithub.Exchange) {
			if err := validate(description, exchange); err != nil {
				t.Errorf("%s %s: %v", exchange.Request.Method, exchange.Request.URL, err)
			}
		})
	}
	return hub
}

// NeedDescription skips a test that is pointless without the description.
func NeedDescription(t testing.TB) {
	t.Helper()
	if !available() {
		t.Skipf("set %s to api.github.com.json from the npm package @octokit/openapi", descriptionVariable)
	}
}

func available() bool { return os.Getenv(descriptionVariable) != "" || os.Getenv("CI") != "" }
