// Package otel_test shows how to trace the engine's runs with OpenTelemetry.
package otel_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/riverqueue/river/rivertype"
	"github.com/riverqueue/rivercontrib/otelriver"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/engine"
)

// otelriver gives each run a span, and a handler's own spans nest inside it.
func Example() {
	if err := traceOneRun(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: render, inside river.work/thumbnail
}

func traceOneRun(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "otel")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, filepath.Join(dir, "wb.db"), sqlite.Config{})
	if err != nil {
		return err
	}
	defer db.Close()

	recorder := tracetest.NewSpanRecorder() // in production, an exporter
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	e, err := engine.New(db, engine.Config{Plugins: []rivertype.Plugin{
		otelriver.NewMiddleware(&otelriver.MiddlewareConfig{TracerProvider: traces, EnableWorkSpanJobKindSuffix: true}),
	}})
	if err != nil {
		return err
	}
	e.Handle("thumbnail", func(ctx context.Context, _ *engine.Run[*sql.Tx]) error {
		_, span := traces.Tracer("thumbnails").Start(ctx, "render")
		span.End()
		return nil
	})

	tickets, err := e.Signal(ctx, engine.Signal{Kind: "thumbnail", Key: "cat.png"})
	if err != nil {
		return err
	}
	if err := e.Start(ctx); err != nil {
		return err
	}
	if err := e.Wait(ctx, tickets...); err != nil {
		return err
	}
	for _, child := range recorder.Started() {
		for _, parent := range recorder.Started() {
			if child.Parent().SpanID() == parent.SpanContext().SpanID() {
				fmt.Printf("%s, inside %s\n", child.Name(), parent.Name())
			}
		}
	}
	return e.Stop(ctx)
}
