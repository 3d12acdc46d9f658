package github

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// unchangedHeader marks a stored body that stands in for a 304.
const unchangedHeader = "X-From-Cache"

type withoutCacheKey struct{}

// WithoutCache makes the GETs under ctx fetch in full, for a caller that doubts an ETag.
func WithoutCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutCacheKey{}, true)
}

// conditional sends each GET with the ETag of its last answer, and turns a 304
// into that answer. Tokens can share answers, since GitHub vouches for each use.
func conditional(known *answers, next http.RoundTripper) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodGet {
			return next.RoundTrip(req)
		}
		ctx, key := req.Context(), req.URL.String()
		var last answer
		if ctx.Value(withoutCacheKey{}) == nil {
			last = known.get(ctx, key)
		}
		if last.etag != "" {
			req = req.Clone(ctx)
			req.Header.Set("If-None-Match", last.etag)
		}
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		switch etag := resp.Header.Get("ETag"); {
		case resp.StatusCode == http.StatusNotModified && last.etag != "":
			resp.StatusCode, resp.Status = http.StatusOK, "200 OK"
			resp.Header.Set(unchangedHeader, "1")
			resp.Header.Set("Link", last.link)
			setBody(resp, last.body)
		case resp.StatusCode == http.StatusOK && etag != "":
			linkPastFullPage(req.URL, resp)
			known.put(key, answer{etag, resp.Header.Get("Link"), peek(resp)})
		}
		return resp, nil
	})
}

// linkPastFullPage gives a full last page a next one. Its ETag covers only its
// own items, so it stays the same when the list grows beyond it.
func linkPastFullPage(page *url.URL, resp *http.Response) {
	query := page.Query()
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil || strings.Contains(resp.Header.Get("Link"), `rel="next"`) {
		return
	}
	var items []struct{} // a list inside an object comes with its total, which the ETag covers
	if json.Unmarshal(peek(resp), &items) != nil || len(items) != size {
		return
	}
	number, _ := strconv.Atoi(query.Get("page"))
	query.Set("page", strconv.Itoa(cmp.Or(number, 1)+1))
	next := *page
	next.RawQuery = query.Encode()
	resp.Header.Set("Link", fmt.Sprintf(`<%s>; rel="next"`, &next))
}
