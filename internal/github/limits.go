package github

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// A Priority is the percentage of a rate limit that a caller leaves to more urgent ones.
type Priority int

// The priorities, most urgent first.
const (
	Interactive Priority = 0  // someone is waiting; the default
	Event       Priority = 10 // a webhook said that something changed
	Background  Priority = 20 // sweeps and the like
)

type priorityKey struct{}

// WithPriority makes the requests under ctx stop early, with a [LimitError].
func WithPriority(ctx context.Context, p Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, p)
}

func (p Priority) mustLeave(remaining, limit int) bool { return remaining*100 <= limit*int(p) }

// Quota is the state of the primary rate limit.
type Quota struct {
	Limit, Remaining int
	Reset            time.Time
}

// The secondary limits, which no header reports.
const (
	pointsPerMinute = 900
	writePoints     = 5
	writeSpacing    = time.Second
	firstPause      = time.Minute
	longestPause    = 16 * time.Minute
)

// limits holds back the requests of one token.
type limits struct {
	paced bool // stay under the secondary limits, which an Enterprise Server has off by default

	mu        sync.Mutex
	quota     Quota
	pause     LimitError
	lastPause time.Duration // of those that GitHub gave no end, since the last success
	minuteEnd time.Time
	points    int // spent in that minute
	nextWrite time.Time
}

func (l *limits) guard(next http.RoundTripper) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		wait, err := l.admit(req, time.Now())
		if err != nil {
			return nil, err
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-req.Context().Done():
				return nil, req.Context().Err()
			}
		}
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if err := l.observe(resp, time.Now()); err != nil {
			_ = resp.Body.Close()
			return nil, err
		}
		return resp, nil
	})
}

// admit refuses a request, or says how long it must wait for its turn.
func (l *limits) admit(req *http.Request, now time.Time) (wait time.Duration, err error) {
	priority, _ := req.Context().Value(priorityKey{}).(Priority)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case now.Before(l.pause.Until):
		return 0, new(l.pause)
	case now.Before(l.quota.Reset) && priority.mustLeave(l.quota.Remaining, l.quota.Limit):
		return 0, &LimitError{Until: l.quota.Reset}
	case !l.paced:
		return 0, nil
	case !now.Before(l.minuteEnd):
		l.minuteEnd, l.points = now.Add(time.Minute), 0
	case priority.mustLeave(pointsPerMinute-l.points, pointsPerMinute):
		return 0, &LimitError{Until: l.minuteEnd, Secondary: true}
	}
	if !isWrite(req) {
		l.points++
		return 0, nil
	}
	l.points += writePoints
	wait = max(0, l.nextWrite.Sub(now))
	l.nextWrite = now.Add(wait + writeSpacing)
	return wait, nil
}

// observe notes the quota. If the answer is a rate limit, it starts the pause and returns it.
func (l *limits) observe(resp *http.Response, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	quota, reported := readQuota(resp.Header, now)
	if resource := resp.Header.Get("X-RateLimit-Resource"); reported && (resource == "" || resource == "core") {
		l.quota = quota
	}
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		if !now.Before(l.pause.Until) {
			l.lastPause = 0
		}
		return nil
	}

	exhausted := reported && quota.Remaining == 0
	pause := LimitError{Secondary: !exhausted}
	switch seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); {
	case err == nil:
		pause.Until = now.Add(time.Duration(max(1, seconds)) * time.Second)
	case exhausted:
		pause.Until = quota.Reset
	case resp.StatusCode == http.StatusForbidden && !namesSecondaryLimit(peek(resp)):
		return nil // a refusal
	case !now.Before(l.pause.Until): // requests that were under way together count once
		l.lastPause = min(max(firstPause, 2*l.lastPause), longestPause)
		pause.Until = now.Add(l.lastPause)
	}
	if pause.Until.After(l.pause.Until) {
		l.pause = pause
	}
	return new(l.pause)
}

func namesSecondaryLimit(body []byte) bool {
	body = bytes.ToLower(body)
	return bytes.Contains(body, []byte("secondary rate limit")) || bytes.Contains(body, []byte("abuse detection"))
}

// readQuota puts the reset on our clock, which may differ from GitHub's.
func readQuota(header http.Header, now time.Time) (q Quota, reported bool) {
	remaining, err := strconv.Atoi(header.Get("X-RateLimit-Remaining"))
	if err != nil {
		return q, false
	}
	limit, _ := strconv.Atoi(header.Get("X-RateLimit-Limit"))
	reset, _ := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	theirNow, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		theirNow = now
	}
	return Quota{limit, remaining, now.Add(max(time.Second, time.Unix(reset, 0).Sub(theirNow)))}, true
}

func (l *limits) lastQuota() Quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.quota
}
