package github

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wb-local/wb-local/internal/store"
)

const (
	maxStoredBytes = 256 << 20
	maxUnsaved     = 32 << 20 // bytes
	saveDelay      = 250 * time.Millisecond
)

type answer struct {
	etag, link string
	body       []byte
}

// answers keeps the last answer for each URL. Losing one costs a request and
// nothing else, so they are saved in batches, and no request waits for a commit.
type answers struct {
	store    *store.Store
	capacity int

	mu              sync.Mutex
	unsaved, saving map[string]answer
	unsavedBytes    int
	timer           *time.Timer

	flushing   sync.Mutex
	untilEvict int // bytes
}

func newAnswers(s *store.Store) *answers {
	return &answers{store: s, capacity: maxStoredBytes, unsaved: map[string]answer{}}
}

// get returns the zero answer for one that is missing or cannot be read.
func (a *answers) get(ctx context.Context, url string) answer {
	a.mu.Lock()
	found, ok := a.unsaved[url]
	if !ok {
		found, ok = a.saving[url]
	}
	a.mu.Unlock()
	if ok {
		return found
	}
	var packed []byte
	row := a.store.QueryRow(ctx, `SELECT etag, link, body FROM wb.github_answers WHERE url = $1`, url)
	if row.Scan(&found.etag, &found.link, &packed) != nil {
		return answer{}
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		found.body, err = io.ReadAll(unpacker)
	}
	if err != nil {
		return answer{}
	}
	return found
}

func (a *answers) put(url string, latest answer) {
	a.mu.Lock()
	if len(a.unsaved) == 0 {
		a.timer = time.AfterFunc(saveDelay, func() { _ = a.flush() })
	}
	a.unsaved[url] = latest
	a.unsavedBytes += len(latest.body)
	full := a.unsavedBytes > maxUnsaved
	a.mu.Unlock()
	if full {
		_ = a.flush()
	}
}

func (a *answers) flush() error {
	a.flushing.Lock()
	defer a.flushing.Unlock()
	a.mu.Lock()
	batch := a.unsaved
	a.unsaved, a.saving, a.unsavedBytes = map[string]answer{}, batch, 0
	if a.timer != nil {
		a.timer.Stop()
	}
	a.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(context.Background(), defaultTimeout)
	defer cancel()
	err := a.save(ctx, batch)
	a.mu.Lock()
	a.saving = nil
	a.mu.Unlock()
	if err == nil && a.untilEvict <= 0 {
		a.untilEvict = a.capacity / 16
		err = a.evict(ctx)
	}
	if err != nil {
		return fmt.Errorf("store GitHub's answers: %w", err)
	}
	return nil
}

func (a *answers) save(ctx context.Context, batch map[string]answer) error {
	urls := slices.Sorted(maps.Keys(batch)) // so that two processes cannot deadlock
	bodies := make([][]byte, len(urls))
	packer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	for i, url := range urls {
		var packed bytes.Buffer // which takes every write
		packer.Reset(&packed)
		_, _ = packer.Write(batch[url].body)
		_ = packer.Close()
		bodies[i] = packed.Bytes()
	}
	return a.store.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
		for i, url := range urls {
			etag, link := batch[url].etag, batch[url].link
			size := len(url) + len(etag) + len(link) + len(bodies[i])
			a.untilEvict -= size
			if _, err := tx.Exec(ctx, `
				INSERT INTO wb.github_answers (url, etag, link, stored_at, size, body) VALUES ($1, $2, $3, {{now}}, $4, $5)
				ON CONFLICT (url) DO UPDATE SET etag = excluded.etag, link = excluded.link,
					stored_at = excluded.stored_at, size = excluded.size, body = excluded.body`,
				url, etag, link, size, bodies[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// evict drops the oldest answers that do not fit.
func (a *answers) evict(ctx context.Context) error {
	var cutoff int64
	err := a.store.QueryRow(ctx, `
		SELECT coalesce(max(stored_at), 0)
		FROM (SELECT stored_at, sum(size) OVER (ORDER BY stored_at DESC) AS total FROM wb.github_answers) AS running
		WHERE total > $1`, a.capacity).Scan(&cutoff)
	if err != nil || cutoff == 0 {
		return err
	}
	return a.store.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
		_, err := tx.Exec(ctx, `DELETE FROM wb.github_answers WHERE stored_at <= $1`, cutoff)
		return err
	})
}
