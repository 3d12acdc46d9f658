package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/webhook"
)

const deliveriesPerSecond unit = "deliveries/s"

const (
	webhookSecret = "bench"
	senders       = 16
	busyPulls     = 200
)

// The yardstick is the floor: it checks the signature and stores the delivery's
// id, without reading the body or signalling anything.
func webhookWorkload(o options) workload {
	ours := func(s *store.Store) (http.Handler, error) {
		e, err := engine.New(s.Driver, engine.Config{})
		if err != nil {
			return nil, err
		}
		return webhook.NewReceiver(s, e, webhookSecret, slog.New(slog.DiscardHandler))
	}
	floor := func(s *store.Store) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil || webhook.Signature([]byte(webhookSecret), body) != r.Header.Get("X-Hub-Signature-256") ||
				s.Transact(r.Context(), func(ctx context.Context, tx store.Tx) error {
					_, err := tx.Exec(ctx, `INSERT INTO wb.deliveries VALUES ($1, 'bench', {{now}})`, r.Header.Get("X-GitHub-Delivery"))
					return err
				}) != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}), nil
	}
	return workload{name: "webhook", store: "sqlite", unit: deliveriesPerSecond, ours: deliver(o, ours), yardstick: deliver(o, floor)}
}

func deliver(o options, newHandler func(*store.Store) (http.Handler, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		dir, err := os.MkdirTemp(o.scratch, "webhook")
		if err != nil {
			return sample{}, err
		}
		s, err := store.Open(ctx, filepath.Join(dir, "wb.db"))
		if err != nil {
			return sample{}, err
		}
		defer s.Close()
		handler, err := newHandler(s)
		if err != nil {
			return sample{}, err
		}
		server := httptest.NewServer(handler)
		defer server.Close()
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
		defer client.CloseIdleConnections()

		bodies, signatures := pullRequestEvents()
		times := make([][]time.Duration, senders)
		var sending errgroup.Group
		start := time.Now()
		for sender := range senders {
			sending.Go(func() error {
				for i := range size(o, 400, 2) {
					pull, sent := (sender+i*senders)%busyPulls, time.Now()
					if err := post(ctx, client, server.URL, bodies[pull], signatures[pull]); err != nil {
						return err
					}
					times[sender] = append(times[sender], time.Since(sent))
				}
				return nil
			})
		}
		err = sending.Wait()
		took, all := time.Since(start), slices.Concat(times...)
		var stored int
		if err = errors.Join(err, s.QueryRow(ctx, `SELECT count(*) FROM wb.deliveries`).Scan(&stored)); err == nil && stored != len(all) {
			err = fmt.Errorf("%d deliveries were answered, and %d stored", len(all), stored)
		}
		return sample{float64(len(all)) / took.Seconds(), map[string]float64{"p99 ms": ms(percentile(all, 99))}}, err
	}
}

// pullRequestEvents are padded to GitHub's usual 25 kB.
func pullRequestEvents() (bodies [][]byte, signatures []string) {
	for number := range busyPulls {
		pull := map[string]any{"number": number + 1}
		for field := range 400 {
			pull[fmt.Sprint("field_", field, "_url")] = "https://api.github.com/repos/octo/widgets/x"
		}
		body, _ := json.Marshal(map[string]any{"action": "synchronize", "pull_request": pull, "repository": map[string]any{"full_name": "octo/widgets"}})
		bodies, signatures = append(bodies, body), append(signatures, webhook.Signature([]byte(webhookSecret), body))
	}
	return bodies, signatures
}

func post(ctx context.Context, client *http.Client, url string, body []byte, signature string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("X-GitHub-Event", "pull_request")
	req.Header.Set("X-GitHub-Delivery", rand.Text())
	req.Header.Set("X-Hub-Signature-256", signature)
	resp, err := client.Do(req)
	if err == nil && resp.Body.Close() == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("a delivery got %s", resp.Status)
	}
	return err
}
