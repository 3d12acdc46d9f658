package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

// A guard stands before whatever shows the contents of the store.
type guard struct {
	names   []string // that it answers to, besides its addresses
	token   string
	exposed bool // other machines can reach it
}

func newGuard(listening net.Addr, config Config) guard {
	g := guard{token: config.Token, exposed: !isLoopback(hostOf(listening.String()))}
	for _, name := range config.Hosts {
		g.names = append(g.names, hostOf(name))
		// Another name for a loopback address means that a proxy brings others in.
		g.exposed = g.exposed || !isLoopback(hostOf(name))
	}
	if name, err := os.Hostname(); err == nil && g.exposed {
		g.names = append(g.names, hostOf(name))
	}
	return g
}

// closed reports whether no request can pass.
func (g guard) closed() bool { return g.exposed && g.token == "" }

const closedAdvice = "off loopback, the status page and /metrics need a token; start serve with WB_LOCAL_SERVE_TOKEN set"

func (g guard) protect(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.answersTo(r):
			http.Error(w, "this server does not answer to that name; start serve with --host NAME to add it", http.StatusMisdirectedRequest)
		case g.closed():
			http.Error(w, closedAdvice, http.StatusForbidden)
		case g.token != "" && !g.hasToken(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="wb-local", charset="UTF-8"`)
			http.Error(w, "give WB_LOCAL_SERVE_TOKEN as the password, with any user name, or as a bearer token", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// answersTo keeps out a web site that points its own name at this address.
func (g guard) answersTo(r *http.Request) bool {
	host := hostOf(r.Host)
	local, known := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return isLoopback(host) || slices.Contains(g.names, host) || known && host == hostOf(local.String())
}

func (g guard) hasToken(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	// Digests, so that the time taken does not tell the token's length.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(g.token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func hostOf(address string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: address}).Hostname(), "."))
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
