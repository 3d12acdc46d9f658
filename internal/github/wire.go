package github

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	apiVersion  = "2022-11-28" // the next one drops merge_commit_sha
	maxBody     = 64 << 20
	maxInFlight = 50 // GitHub allows 100, for all of a user's programs
)

// The wire is the last step of every request. It reads the whole answer, so that
// the time limit covers the body and the steps above can look into it.
type wire struct {
	network  http.RoundTripper
	timeout  time.Duration
	inFlight chan struct{}
}

func newWire(config Config) *wire {
	if config.Transport == nil {
		network := http.DefaultTransport.(*http.Transport).Clone()
		network.MaxIdleConnsPerHost = maxInFlight
		config.Transport = network
	}
	return &wire{config.Transport, cmp.Or(config.Timeout, defaultTimeout), make(chan struct{}, maxInFlight)}
}

func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case w.inFlight <- struct{}{}:
		defer func() { <-w.inFlight }()
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	ctx, cancel := context.WithTimeout(req.Context(), w.timeout)
	defer cancel()
	resp, err := w.exchange(req.Clone(ctx))
	switch {
	case err == nil:
		return resp, nil
	case req.Context().Err() != nil:
		return nil, req.Context().Err()
	case errors.Is(err, context.DeadlineExceeded): // not wrapped: the caller's own deadline has not passed
		err = fmt.Errorf("no answer within %s", w.timeout)
	}
	return nil, &UnreachableError{Host: req.URL.Host, Err: err}
}

func (w *wire) exchange(req *http.Request) (*http.Response, error) {
	req.Header.Set("Accept", "application/vnd.github+json")
	req.Header.Set("X-GitHub-Api-Version", apiVersion)
	req.Header.Set("User-Agent", "wb-local")
	resp, err := w.network.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxBody))
	if err != nil {
		return nil, err
	}
	// A proxy's refusal may quote the request. A token too short to be real would match ordinary words.
	if token := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "); resp.StatusCode >= 400 && len(token) >= 16 {
		body = bytes.ReplaceAll(body, []byte(token), []byte("xxxxx"))
	}
	resp.Request = req
	setBody(resp, body)
	return resp, nil
}

type heldBody struct {
	io.ReadCloser
	content []byte
}

func setBody(resp *http.Response, content []byte) {
	resp.Body, resp.ContentLength = heldBody{io.NopCloser(bytes.NewReader(content)), content}, int64(len(content))
}

// peek returns the body of an answer from the wire, and leaves it unread.
func peek(resp *http.Response) []byte { return resp.Body.(heldBody).content }
