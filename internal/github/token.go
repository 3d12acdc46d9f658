package github

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

// credentials supply the token for each request.
type credentials interface {
	// token returns another token than refused, if there can be another.
	token(ctx context.Context, refused string) (string, error)
}

// authorize adds the token. If GitHub refuses it, a new one gets one try.
func authorize(source credentials, next http.RoundTripper) http.RoundTripper {
	send := func(req *http.Request, token string) (*http.Response, error) {
		req, err := copyRequest(req)
		if err != nil {
			return nil, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
		return next.RoundTrip(req)
	}
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		token, err := source.token(req.Context(), "")
		if err != nil {
			return nil, err
		}
		resp, err := send(req, token)
		if err != nil || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
		renewed, err := source.token(req.Context(), token)
		if renewed == token {
			return resp, nil
		}
		_ = resp.Body.Close()
		if err != nil {
			return nil, err
		}
		return send(req, renewed)
	})
}

type fixedToken string

func (t fixedToken) token(context.Context, string) (string, error) { return string(t), nil }

// personalToken returns given, or else looks where gh looks.
func personalToken(ctx context.Context, a address, given string) (fixedToken, error) {
	variables := a.tokenVariables()
	token := strings.TrimSpace(given)
	for _, name := range variables {
		token = cmp.Or(token, strings.TrimSpace(os.Getenv(name)))
	}
	if token == "" {
		token = askGH(ctx, a.host())
	}
	if token == "" {
		return "", cmp.Or[error](ctx.Err(), &NoTokenError{Host: a.host(), Variable: variables[0]})
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", configErrorf("the token for %s holds a space or another character that no token has; copy it again", a.host())
	}
	return fixedToken(token), nil
}

// tokenVariables keeps a token for github.com from an Enterprise Server, and the other way round.
func (a address) tokenVariables() []string {
	hosted, enterprise := []string{"GH_TOKEN", "GITHUB_TOKEN"}, []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	switch {
	case a.hosted():
		return hosted
	case a.loopback(): // a proxy or a tunnel, for either
		return append(enterprise, hosted...)
	}
	return enterprise
}

// askGH returns gh's own login, which only gh can read from the keyring, or "".
func askGH(ctx context.Context, host string) string {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	gh := exec.CommandContext(ctx, "gh", "auth", "token", "--hostname", host)
	gh.WaitDelay = time.Second
	out, err := gh.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}
