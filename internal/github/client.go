// Package github gives go-github a transport that keeps GitHub's rules, so that
// callers only call the API:
//
//   - Every GET is conditional. It is never answered without asking GitHub, and
//     an unchanged answer costs no quota.
//   - A rate limit pauses every request of the client, with a [LimitError].
//   - A renamed repository is followed, and a write stays a write.
//   - Credentials go to one host only, and every request has a time limit.
//
// A pause is known only to the process that met it. Another finds out with one
// request of its own.
package github

import (
	"cmp"
	"context"
	"net/http"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/store"
)

// GitHub ends a request after 10 s; the rest is for a slow network.
const defaultTimeout = 30 * time.Second

// Config says which GitHub to talk to, and as whom.
type Config struct {
	URL   string // the API's address; empty means github.com's. See [APIURL]
	Token string // a personal token; empty means the one that gh would use
	App   App    // if not zero, act as this installation instead

	Store     *store.Store      // keeps the answers for conditional requests; nil means none are made
	Timeout   time.Duration     // for each request; zero means 30 s
	Transport http.RoundTripper // nil means the network
}

// Client is one identity at one GitHub. It is safe for concurrent use.
type Client struct {
	// API acts as the user, or as the App's installation.
	API *gogithub.Client
	// AppAPI acts as the App itself, as /app/hook/… demands. It is nil with a personal token.
	AppAPI *gogithub.Client
	// InstallationID is zero with a personal token.
	InstallationID int64

	address address
	limits  *limits
	answers *answers
}

// Open makes no request. Close the client before its store.
func Open(ctx context.Context, config Config) (*Client, error) {
	address, err := parseAddress(cmp.Or(config.URL, APIURL(publicHost)))
	if err != nil {
		return nil, err
	}
	c := &Client{address: address, limits: &limits{paced: address.hosted()}, InstallationID: config.App.InstallationID}
	network := newWire(config)

	var source credentials
	if config.App == (App{}) {
		source, err = personalToken(ctx, address, config.Token)
	} else {
		// GitHub counts an App's own requests apart from its installations'.
		source, err = c.openApp(config.App, (&limits{paced: address.hosted()}).guard(network))
	}
	if err != nil {
		return nil, err
	}

	transport := address.confine(authorize(source, c.limits.guard(network)))
	if config.Store != nil {
		c.answers = newAnswers(config.Store)
		transport = conditional(c.answers, transport)
	}
	c.API, err = address.newAPI(transport)
	return c, err
}

// IsApp reports whether the client acts as an App's installation.
func (c *Client) IsApp() bool { return c.AppAPI != nil }

// Host is the host of the repositories' remotes, such as github.com.
func (c *Client) Host() string { return c.address.host() }

// Quota returns what GitHub last said of the primary rate limit. Its Limit is
// zero before the first answer, and where there is no limit.
func (c *Client) Quota() Quota { return c.limits.lastQuota() }

// Close stores the answers that are still in memory.
func (c *Client) Close() error {
	if c.answers == nil {
		return nil
	}
	return c.answers.flush()
}

func (a address) newAPI(transport http.RoundTripper) (*gogithub.Client, error) {
	// WithEnterpriseURLs would add /api/v3 to an address that is complete.
	return gogithub.NewClient(gogithub.WithURLs(new(a.String()), nil), gogithub.WithTransport(transport),
		gogithub.WithDisableRateLimitCheck())
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// copyRequest returns a request that can be changed and sent, also after req was.
func copyRequest(req *http.Request) (_ *http.Request, err error) {
	req = req.Clone(req.Context())
	if req.GetBody != nil {
		req.Body, err = req.GetBody()
	}
	return req, err
}

func isWrite(req *http.Request) bool {
	return req.Method != http.MethodGet && req.Method != http.MethodHead
}
