package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
)

// signalBatch keeps each transaction short, so that other writers get their turn.
const signalBatch = 1000

type signalOptions struct {
	queue string
	after time.Duration
	wait  bool
}

func newSignalCommand(a *app) *cobra.Command {
	var options signalOptions
	cmd := &cobra.Command{
		Use:   "signal KIND KEY...",
		Short: "Say that keys changed",
		Long: `Say that keys changed, so that a worker for KIND runs them. Any number of signals
for a waiting key give one run; during a run, exactly one more.

The KEY "-" reads one key a line from stdin. If any key is bad, none is stored.`,
		Example: `  wb-local signal page docs/index.md --wait
  git ls-files '*.md' | wb-local signal page - --queue bulk`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runSignal(cmd.Context(), a, engine.Kind(args[0]), args[1:], options)
		},
	}
	cmd.Flags().StringVar(&options.queue, "queue", string(engine.QueueEvent), fmt.Sprintf("one of %v, most urgent first", engine.Queues()))
	cmd.Flags().DurationVar(&options.after, "after", 0, "do not run the keys before this much time has passed")
	cmd.Flags().BoolVar(&options.wait, "wait", false, "wait until the keys have run; exit 1 if one is parked")
	return cmd
}

func runSignal(ctx context.Context, a *app, kind engine.Kind, args []string, options signalOptions) error {
	if options.after < 0 {
		return usagef("--after must not be negative")
	}
	signal := engine.Signal{Kind: kind, Queue: engine.Queue(options.queue)}
	for _, signal.Key = range args {
		if err := signal.Validate(); err != nil {
			return err
		}
	}
	var list keyList
	if slices.Contains(args, "-") {
		var err error
		if list, err = readKeyList(ctx, a.stdin, signal); err != nil {
			return err
		}
		defer list.Close()
	}

	return a.withEngine(ctx, engine.Config{}, func(e *engine.Engine[store.Tx]) error {
		if options.after > 0 {
			signal.ScheduledAt = time.Now().Add(options.after)
		}
		s := &sender{engine: e, signal: signal, keepTickets: a.json || options.wait}
		if err := s.sendAll(ctx, args, list); err != nil {
			return err
		}
		if options.wait {
			if err := e.Wait(ctx, s.tickets...); err != nil {
				return err
			}
		}
		if a.json {
			return printList(a, "signals", infallible(s.tickets))
		}
		return a.print(nil, func(w io.Writer) { fmt.Fprintf(w, "Signalled %s.\n", countKeys(s.sent)) })
	})
}

// A sender sends one signal for many keys, a batch at a time.
type sender struct {
	engine      *engine.Engine[store.Tx]
	signal      engine.Signal
	keepTickets bool

	batch   []engine.Signal
	sent    int
	tickets []engine.Ticket
}

func (s *sender) sendAll(ctx context.Context, args []string, list keyList) error {
	add := func(key string) error {
		s.signal.Key = key
		if s.batch = append(s.batch, s.signal); len(s.batch) < signalBatch {
			return nil
		}
		return s.flush(ctx)
	}
	for _, arg := range args {
		var err error
		if arg == "-" {
			err = list.each(add)
		} else {
			err = add(arg)
		}
		if err != nil {
			return err
		}
	}
	return s.flush(ctx)
}

func (s *sender) flush(ctx context.Context) error {
	tickets, err := s.engine.Signal(ctx, s.batch...)
	if err != nil {
		return fmt.Errorf("after signalling %s: %w", countKeys(s.sent), err)
	}
	s.batch, s.sent = nil, s.sent+len(tickets)
	if s.keepTickets {
		s.tickets = append(s.tickets, tickets...)
	}
	return nil
}

func countKeys(n int) string {
	if n == 1 {
		return "1 key"
	}
	return fmt.Sprintf("%d keys", n)
}
