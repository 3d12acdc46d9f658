package fakegithub

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"time"
)

// Always, as a number of times, has no end.
const Always = -1

// Fault is an answer that takes the place of the true one. The zero Fault cuts the connection.
type Fault struct {
	Status  int
	Message string
	Header  http.Header
}

// BadGateway is what a request gets that took GitHub too long.
func BadGateway() Fault { return Fault{Status: http.StatusBadGateway, Message: "Server Error"} }

// BaseModified is the passing refusal of a merge.
func BaseModified() Fault {
	return Fault{Status: http.StatusMethodNotAllowed, Message: "Base branch was modified. Review and try the merge again."}
}

// SecondaryLimit has the status 403 or 429, and no Retry-After if retryAfter is zero.
func SecondaryLimit(status int, retryAfter time.Duration) Fault {
	fault := Fault{Status: status, Message: "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."}
	if retryAfter > 0 {
		fault.Header = http.Header{"Retry-After": {strconv.Itoa(int(retryAfter.Seconds()))}}
	}
	return fault
}

// Forbidden refuses a token that lacks a permission, such as "contents=write".
func Forbidden(permission string) Fault {
	return Fault{http.StatusForbidden, "Resource not accessible by integration", http.Header{"X-Accepted-Github-Permissions": {permission}}}
}

func (f Fault) write(w http.ResponseWriter) {
	if f.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), f.Header)
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(f.Status)
	_ = json.NewEncoder(w).Encode(refuse(f.Status, f.Message).body)
}

// An Interceptor stands between a request and the fake, which is next. It may
// block, and call the fake's methods.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc)

type interceptor struct {
	route Route
	left  int
	run   Interceptor
}

// Intercept gives the next requests to route, so many times or Always, to run.
// Of several interceptors, the oldest sees a request first, and each counts it.
func (s *Server) Intercept(route Route, times int, run Interceptor) (remove func()) {
	defer s.lock()()
	added := &interceptor{route, times, run}
	s.interceptors = append(s.interceptors, added)
	return func() {
		defer s.lock()()
		added.left = 0
	}
}

// Fail answers the next requests to route with fault. They have no effect.
func (s *Server) Fail(route Route, times int, fault Fault) (remove func()) {
	return s.Intercept(route, times, func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		fault.write(w)
	})
}

// LoseAnswer lets the next request to route take effect, and answers it with fault.
func (s *Server) LoseAnswer(route Route, fault Fault) {
	s.Intercept(route, 1, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		next(httptest.NewRecorder(), r)
		fault.write(w)
	})
}

// Before runs act when the next request to route has arrived and is not yet served.
func (s *Server) Before(route Route, act func()) {
	s.Intercept(route, 1, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		act()
		next(w, r)
	})
}

// After runs act when the next request to route has been served and the client
// does not have the answer yet, which act can thus make stale.
func (s *Server) After(route Route, act func()) {
	s.Intercept(route, 1, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		held := httptest.NewRecorder()
		next(held, r)
		act()
		maps.Copy(w.Header(), held.Header())
		w.WriteHeader(held.Code)
		_, _ = held.Body.WriteTo(w)
	})
}

func (s *Server) intercepted(route Route, serve http.HandlerFunc) http.HandlerFunc {
	for _, i := range slices.Backward(s.interceptors) {
		if i.left != 0 && (i.route == route || i.route == AnyRoute) {
			i.left--
			next := serve
			serve = func(w http.ResponseWriter, r *http.Request) { i.run(w, r, next) }
		}
	}
	return serve
}
