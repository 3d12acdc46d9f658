package github

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const (
	publicHost   = "github.com"
	maxRedirects = 5
)

// APIURL returns the API's address for the host of a remote.
func APIURL(host string) string {
	if isHosted(host) {
		return "https://api." + host
	}
	return "https://" + host + "/api/v3"
}

// isHosted tells GitHub's own service from an Enterprise Server.
func isHosted(host string) bool { return host == publicHost || strings.HasSuffix(host, ".ghe.com") }

// An address is the root of one GitHub's API.
type address struct{ *url.URL }

func parseAddress(text string) (address, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.User != nil || parsed.RawQuery != "" {
		// The text is left out, since it may hold a token.
		return address{}, configErrorf("the address of GitHub's API must look like https://HOST/api/v3, with no user or query")
	}
	parsed.Host = strings.ToLower(parsed.Host)
	a := address{parsed}
	if a.Scheme == "http" && !a.loopback() {
		return address{}, configErrorf("%s would get the token unencrypted; use https", a)
	}
	return a, nil
}

func (a address) host() string {
	if host, ok := strings.CutPrefix(a.Host, "api."); ok && isHosted(host) {
		return host
	}
	return a.Host
}

func (a address) hosted() bool { return isHosted(a.host()) }

func (a address) loopback() bool {
	ip, _ := netip.ParseAddr(a.Hostname())
	return ip.IsLoopback() || a.Hostname() == "localhost"
}

// confine keeps requests at this address, and follows its redirects. Go's client
// would turn a PUT that meets a 301 into a GET, and GET …/merge also succeeds.
func (a address) confine(next http.RoundTripper) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		target := req.URL
		for range maxRedirects + 1 {
			if target.Scheme != a.Scheme || !strings.EqualFold(target.Host, a.Host) {
				return nil, fmt.Errorf("refusing to go on to %s://%s, since the token is for %s", target.Scheme, target.Host, a)
			}
			hop, err := copyRequest(req)
			if err != nil {
				return nil, err
			}
			hop.URL = target
			resp, err := next.RoundTrip(hop)
			if err != nil || resp.StatusCode/100 != 3 || resp.StatusCode == http.StatusNotModified {
				return resp, err
			}
			_ = resp.Body.Close()
			// After a 302 or 303, the write may have happened.
			if isWrite(req) && (resp.StatusCode == http.StatusFound || resp.StatusCode == http.StatusSeeOther) {
				return nil, fmt.Errorf("%s answered a write with %s", a.Host, resp.Status)
			}
			if target, err = resp.Location(); err != nil {
				return nil, fmt.Errorf("%s answered %s: %w", a.Host, resp.Status, err)
			}
		}
		return nil, fmt.Errorf("%s redirected more than %d times", a.Host, maxRedirects)
	})
}
