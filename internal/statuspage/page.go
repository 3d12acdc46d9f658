// Package statuspage is the read-only page that shows what goes on in a store.
// Anyone can write to a shared store, so all that it holds is shown as text.
// The page does not ask who is looking: that is for whoever serves it.
package statuspage

import (
	"bytes"
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"sync"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/store"
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

//go:embed page.html assets
var files embed.FS

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"text": text, "words": words, "took": took,
	}).ParseFS(files, "page.html"))
})

type page struct {
	store  *store.Store
	ledger *landing.Ledger
	engine *engine.Engine[store.Tx]
	mirror *mirror.Mirror
	home   string
	logger *slog.Logger
}

// New returns the handler of / and /assets/. It shows only the logs that are in
// the state directory home.
func New(s *store.Store, e *engine.Engine[store.Tx], home string, logger *slog.Logger) (http.Handler, error) {
	ledger, err := landing.OpenLedger(s, nil)
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", &page{s, ledger, e, mirror.New(s, nil, nil, mirror.Config{}), home, logger})
	routes.Handle("GET /assets/{name}", http.FileServerFS(files))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	}), nil
}

func (p *page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var html bytes.Buffer
	v, err := p.read(r.Context())
	if err == nil {
		err = pageTemplate().Execute(&html, v)
	}
	if err != nil {
		if r.Context().Err() == nil {
			p.logger.ErrorContext(r.Context(), "cannot show the status page", "error", err)
		}
		http.Error(w, "the store cannot be read; the log of serve says why", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w)
}
