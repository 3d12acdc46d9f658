// Package webhook turns GitHub's deliveries into engine signals. A delivery is
// answered only once it is stored, and says no more than what to read again, so
// one that is doubled or out of order does no harm.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/store"
)

const (
	// MaxBody is GitHub's own limit, read generously.
	MaxBody = 25 << 20
	// Debounce lets the events of one action share a fetch.
	Debounce = 2 * time.Second

	// A body is held whole before its signature can be checked, so only a few
	// large ones are read at once, whoever sends them.
	largeBody, largeBodiesAtOnce = 1 << 20, 4
	maxHeader                    = 200
)

// A Receiver is the http.Handler for /webhook.
type Receiver struct {
	store  *store.Store
	engine *engine.Engine[store.Tx]
	secret []byte
	logger *slog.Logger
	large  chan struct{}
}

// NewReceiver needs a secret, since an empty one would sign for anybody.
func NewReceiver(s *store.Store, e *engine.Engine[store.Tx], secret string, logger *slog.Logger) (*Receiver, error) {
	if secret == "" {
		return nil, errors.New("a webhook needs a secret")
	}
	return &Receiver{store: s, engine: e, secret: []byte(secret), logger: logger, large: make(chan struct{}, largeBodiesAtOnce)}, nil
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	status, err := r.receive(w, req)
	switch {
	case err == nil:
		w.WriteHeader(status)
	case status == http.StatusServiceUnavailable:
		r.logger.ErrorContext(req.Context(), "cannot store a delivery", "error", err)
		http.Error(w, "the delivery could not be stored; send it again", status)
	default:
		r.logger.WarnContext(req.Context(), "refused a delivery", "status", status, "reason", err)
		http.Error(w, err.Error(), status)
	}
}

var errTooLarge = errors.New("the body is over the limit of 25 MB")

func (r *Receiver) receive(w http.ResponseWriter, req *http.Request) (status int, err error) {
	if req.ContentLength > MaxBody {
		return http.StatusRequestEntityTooLarge, errTooLarge
	}
	if req.ContentLength < 0 || req.ContentLength > largeBody {
		select {
		case r.large <- struct{}{}:
			defer func() { <-r.large }()
		case <-req.Context().Done():
			return http.StatusRequestTimeout, req.Context().Err()
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return http.StatusRequestEntityTooLarge, errTooLarge
	} else if err != nil {
		return http.StatusBadRequest, errors.New("the body was cut short")
	}
	if !hmac.Equal([]byte(req.Header.Get("X-Hub-Signature-256")), []byte(Signature(r.secret, body))) {
		return http.StatusUnauthorized, errors.New("X-Hub-Signature-256 does not match; give GitHub and wb-local the same secret")
	}

	id, event := req.Header.Get("X-GitHub-Delivery"), req.Header.Get("X-GitHub-Event")
	if !plain(id) || !plain(event) {
		return http.StatusBadRequest, errors.New("X-GitHub-Delivery or X-GitHub-Event is missing or malformed")
	}
	if mediaType, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type")); mediaType == "application/x-www-form-urlencoded" {
		form, err := url.ParseQuery(string(body))
		if err != nil || !form.Has("payload") {
			return http.StatusBadRequest, errors.New("the form has no payload field; for JSON, send Content-Type: application/json")
		}
		body = []byte(form.Get("payload"))
	}
	n, err := classify(event, body)
	if err != nil {
		return http.StatusBadRequest, err
	}
	if err := r.record(req.Context(), id, event, n); err != nil {
		return http.StatusServiceUnavailable, err
	}
	return http.StatusAccepted, nil
}

// Signature is the X-Hub-Signature-256 of a body.
func Signature(secret, body []byte) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

func plain(header string) bool {
	return header != "" && len(header) <= maxHeader && !strings.ContainsFunc(header, func(r rune) bool { return r <= ' ' || r > '~' })
}

// record marks a delivery as seen only together with its signals, or a failed
// first try would swallow the second.
func (r *Receiver) record(ctx context.Context, id, event string, n news) error {
	if s := n.stack; s != nil && s.Number > 0 {
		changed, err := mirror.StackChanged(ctx, r.store, n.pull.Repo, n.pull.Number, s.Number, s.Position, s.Size)
		if err != nil {
			return fmt.Errorf("read the stack: %w", err)
		}
		if changed {
			n.signals = append(n.signals, refresh.StackArgs{Repo: n.pull.Repo, Number: s.Number}.Signal())
		}
	}
	now := time.Now()
	for i := range n.signals {
		n.signals[i].EventAt, n.signals[i].ScheduledAt = now, now.Add(Debounce)
	}
	return r.store.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
		added, err := tx.Exec(ctx, `INSERT INTO wb.deliveries (id, event, received_at) VALUES ($1, $2, {{now}}) ON CONFLICT DO NOTHING`, id, event)
		if err != nil || added == 0 {
			return err
		}
		for batch := range slices.Chunk(n.signals, engine.MaxBatch) {
			if _, err := r.engine.SignalTx(ctx, tx, batch...); err != nil {
				return err
			}
		}
		return nil
	})
}
