package fakegithub

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

const (
	enterprisePrefix = "/api/v3"
	repoByName       = "/repos/{owner}/{repo}"
	repoByID         = "/repositories/{repository_id}"
)

// Exchange is a request with the fake's own answer, before an interceptor alters it.
type Exchange struct {
	Route        Route
	Request      *http.Request // its PathValue knows every parameter of Route
	RequestBody  []byte
	Status       int
	ResponseBody []byte
	// Undescribed marks an answer that GitHub is known to give although its description forbids it.
	Undescribed bool
}

// Observe shows every later exchange to observer.
func (s *Server) Observe(observer func(Exchange)) {
	defer s.lock()()
	s.observer = observer
}

func (s *Server) router() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", s.endpoint(Unknown, func(*call) answer { return notFound() }))
	// Only these parameters may hold a bare slash.
	greedy := strings.NewReplacer("/git/ref/{ref}", "/git/ref/{ref...}", "{path}", "{path...}")
	for route, handle := range handlers() {
		method, path, _ := strings.Cut(greedy.Replace(string(route)), " ")
		for _, prefix := range []string{"", enterprisePrefix} {
			mux.Handle(method+" "+prefix+path, s.endpoint(route, handle))
			if rest, ok := strings.CutPrefix(path, repoByName); ok {
				mux.Handle(method+" "+prefix+repoByID+rest, s.endpoint(route, handle))
			}
		}
	}
	return mux
}

// endpoint logs a request, and passes it through the interceptors to handle.
func (s *Server) endpoint(route Route, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client is gone
		}
		r.Body = io.NopCloser(bytes.NewReader(body))

		unlock := s.lock()
		line := len(s.requests)
		s.requests = append(s.requests, Request{Route: route, URL: r.URL.RequestURI(), Header: r.Header, Body: string(body)})
		serve := s.intercepted(route, func(w http.ResponseWriter, r *http.Request) {
			c := &call{Server: s, route: route, request: r, body: body, line: line, header: http.Header{}}
			c.serve(w, handle)
		})
		unlock()

		serve(loggingWriter{w, s, line}, r)
	}
}

// loggingWriter logs the status before the client can see it.
type loggingWriter struct {
	http.ResponseWriter
	server *Server
	line   int
}

func (w loggingWriter) WriteHeader(status int) {
	unlock := w.server.lock()
	w.server.requests[w.line].Status = status
	unlock()
	w.ResponseWriter.WriteHeader(status)
}

func (c *call) serve(w http.ResponseWriter, handle handler) {
	exchange := c.exchange(handle)
	maps.Copy(w.Header(), c.header)
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(exchange.Status)
	_, _ = w.Write(exchange.ResponseBody)
}

func (c *call) exchange(handle handler) Exchange {
	defer c.lock()()
	reply := c.admit(handle)
	exchange := Exchange{Route: c.route, Request: c.request, RequestBody: c.body, Status: reply.status, Undescribed: c.undescribed}
	if reply.body != nil {
		exchange.ResponseBody = must(json.Marshal(reply.body))
	}
	if c.request.Method == http.MethodGet && reply.status == http.StatusOK {
		// The tag covers this page's body alone: not the next page, nor whether there is one.
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(exchange.ResponseBody))
		c.header.Set("ETag", etag)
		if c.request.Header.Get("If-None-Match") == etag {
			exchange.Status, exchange.ResponseBody = http.StatusNotModified, nil
			c.header.Del("Link")
		}
	}
	if c.metered {
		c.charge(exchange.Status)
	}
	if observer := c.observer; observer != nil {
		c.afterUnlock = append(c.afterUnlock, func() { observer(exchange) })
	}
	return exchange
}

// admit runs handle if the request has the right, the quota and a repository.
func (c *call) admit(handle handler) answer {
	if c.request.UserAgent() == "" {
		return refuse(http.StatusForbidden, "Request forbidden by administrative rules. Please make sure your request has a User-Agent header")
	}
	if version := c.request.Header.Get("X-GitHub-Api-Version"); version != "" && version != "2022-11-28" {
		return refuse(http.StatusBadRequest, "The version you specified in the X-GitHub-Api-Version header is not supported")
	}
	if refusal, refused := c.authenticate(); refused {
		return refusal
	}
	if !strings.Contains(string(c.route), repoByName) {
		return handle(c)
	}

	name := c.param("owner") + "/" + c.param("repo")
	c.repo = c.names[strings.ToLower(name)]
	if c.param("repository_id") != "" {
		c.repo = find(c.repos, func(r *Repo) bool { return r.ID == c.number("repository_id") })
	}
	switch {
	case c.repo == nil || c.repo.settings.Hidden || c.asInstallation && c.repo.settings.Uninstalled:
		return notFound()
	case c.param("repository_id") != "":
		owner, repo, _ := strings.Cut(c.repo.name, "/")
		c.request.SetPathValue("owner", owner)
		c.request.SetPathValue("repo", repo)
	case !strings.EqualFold(name, c.repo.name):
		return c.moved(name)
	}
	return handle(c)
}

func (c *call) moved(oldName string) answer {
	location := c.URL + strings.Replace(c.request.URL.RequestURI(), "/repos/"+oldName, "/repositories/"+strconv.FormatInt(c.repo.ID, 10), 1)
	c.header.Set("Location", location)
	status := http.StatusMovedPermanently
	if c.request.Method != http.MethodGet && !c.repo.settings.WritesGet301 {
		status = http.StatusTemporaryRedirect
	}
	return answer{status, object{"message": "Moved Permanently", "url": location}}
}
