// Package fakegithub is a GitHub REST API on loopback, for tests, examples and
// benchmarks. Its repositories are real bare ones, so SHAs and merges are true.
//
// A test plays everybody else on GitHub through methods, which are safe for
// concurrent use and panic when misused:
//
//	hub := faketest.New(t) // or Start, which validates nothing
//	repo := hub.NewRepo("acme/app")
//	pull := repo.Propose("feature", fakegithub.Files{"a.txt": "a"})
//	repo.Check(pull.Head(), fakegithub.Check{Name: "test", Conclusion: "success"})
//	// Point the client at hub.URL, with fakegithub.Token.
//
// Faults come from Settings, SetQuota and the interceptors: Fail, LoseAnswer,
// Before and Intercept. Webhooks wait until the test delivers them.
package fakegithub

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// Token is the personal access token that the fake accepts.
const Token = "ghp_fake"

// Server is one fake GitHub.
type Server struct {
	// URL is the API's base. URL + "/api/v3" answers too, as an Enterprise Server does.
	URL string

	http    *httptest.Server
	dir     string
	disk    *disk
	objects *objects

	mu           sync.Mutex
	afterUnlock  []func()
	skew         time.Duration
	lastID       int64
	repos        []*Repo
	names        map[string]*Repo // lower case, former names included
	tokens       map[string]time.Time
	quota        Quota
	requests     []Request
	interceptors []*interceptor
	observer     func(Exchange)
	hook         hook
}

// Start serves a fake that keeps its repositories under dir.
func Start(dir string) *Server {
	files := &disk{held: map[string]string{}}
	s := &Server{
		disk:    files,
		dir:     dir,
		objects: newObjects(files, filepath.Join(dir, "objects")),
		lastID:  1000,
		names:   map[string]*Repo{},
		tokens:  map[string]time.Time{},
		quota:   Quota{Limit: 5000, Remaining: 5000, Reset: time.Now().Add(time.Hour)},
	}
	s.http = httptest.NewUnstartedServer(s.router())
	s.URL = "http://" + s.http.Listener.Addr().String()
	s.http.Start()
	return s
}

// Close stops the server and waits for the requests under way.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Env is the environment that points wb-local at the fake, with Token.
func (s *Server) Env() []string {
	return []string{"WB_LOCAL_GITHUB_API=" + s.URL, "GH_TOKEN=" + Token, "GH_ENTERPRISE_TOKEN=" + Token}
}

// Advance moves the fake's clock, which dates events and ends tokens and quota windows.
func (s *Server) Advance(d time.Duration) {
	defer s.lock()()
	s.skew += d
}

// Request is one line of the request log.
type Request struct {
	Route   Route
	URL     string // path and query
	Header  http.Header
	Body    string
	Status  int  // zero while under way, and if the connection was cut
	Charged bool // it cost primary quota
}

// Requests lists the requests to the given routes, or to all, in order of arrival.
func (s *Server) Requests(routes ...Route) []Request {
	defer s.lock()()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool {
		return len(routes) > 0 && !slices.Contains(routes, r.Route)
	})
}

// Spent is the primary quota that requests to the given routes, or to all, have cost.
func (s *Server) Spent(routes ...Route) int {
	return len(slices.DeleteFunc(s.Requests(routes...), func(r Request) bool { return !r.Charged }))
}

// lock returns its own undoing. That also runs the callbacks that fell due
// meanwhile, which may call back into the fake.
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return func() {
		due := s.afterUnlock
		s.afterUnlock = nil
		s.mu.Unlock()
		for _, callback := range due {
			callback()
		}
	}
}

// now has GitHub's resolution, so two changes can share an updated_at.
func (s *Server) now() time.Time {
	return time.Now().Add(s.skew).UTC().Truncate(time.Second)
}

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

func check(err error) {
	if err != nil {
		panic("fakegithub: " + err.Error())
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
