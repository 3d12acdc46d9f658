package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/proc"
	"github.com/wb-local/wb-local/internal/store"
)

const (
	// workGrace is short because a worker that lost its lease must stop its
	// commands before their keys run elsewhere.
	workGrace = 2 * time.Second

	// stopLimit ends a stop that the database holds up. The lease then frees the keys.
	stopLimit = 15 * time.Second
)

type workOptions struct {
	workers   int
	attempts  int
	untilIdle bool
}

func newWorkCommand(a *app) *cobra.Command {
	var options workOptions
	cmd := &cobra.Command{
		Use:   "work KIND [flags] -- CMD...",
		Short: "Run a command for each key that changed",
		Long: `Run CMD for each signalled key of KIND, with WB_LOCAL_KEY and WB_LOCAL_GENERATION
added to its environment. A key has one run at a time, across all workers.

If CMD fails, the key is tried again after a back-off, and in the end is parked.
CMD and its children stop when the worker does, however it ends.`,
		Example: `  wb-local work page -- sh -c './render "$WB_LOCAL_KEY"'
  wb-local work page --workers 2 --until-idle -- ./render-page`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give one KIND, then --, then the command")
			}
			if options.attempts < 1 || cmd.Flags().Changed("workers") && options.workers < 1 {
				return errors.New("--workers and --attempts must be at least 1")
			}
			return engine.ValidateKind(engine.Kind(args[0]))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return runWork(cmd.Context(), a, engine.Kind(args[0]), args[1:], options)
		},
	}
	cmd.Flags().IntVar(&options.workers, "workers", 0, "run at most `N` commands at once (default: each queue's own number)")
	cmd.Flags().IntVar(&options.attempts, "attempts", 10, "park a key after `N` failures in a row")
	cmd.Flags().BoolVar(&options.untilIdle, "until-idle", false, "exit once no key of KIND is running, waiting, delayed or retrying")
	return cmd
}

func runWork(ctx context.Context, a *app, kind engine.Kind, command []string, options workOptions) error {
	// A mistyped command would otherwise use up every key's attempts.
	if _, err := exec.LookPath(command[0]); err != nil {
		return usagef("cannot run %q: %w", command[0], errors.Unwrap(err))
	}
	config := engine.Config{
		Queues:      map[engine.Queue]int{},
		MaxRuns:     options.workers,
		MaxAttempts: options.attempts,
		Logger:      a.warnings(),
	}
	for _, queue := range engine.Queues() {
		config.Queues[queue] = options.workers
	}

	return a.withEngine(ctx, config, func(e *engine.Engine[store.Tx]) error {
		e.Handle(kind, commandHandler(a, command))
		if err := e.Start(ctx); err != nil {
			return err
		}
		var ended error
		if options.untilIdle {
			ended = e.WaitIdle(ctx, kind)
		} else if <-ctx.Done(); interrupted(ctx) {
			ended = ctx.Err() // SIGTERM, by contrast, is how a service is meant to end
		}
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
		defer cancel()
		return cmp.Or(e.Stop(stopping), ended)
	})
}

func commandHandler(a *app, command []string) engine.Handler[store.Tx] {
	return func(ctx context.Context, run *engine.Run[store.Tx]) error {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Stdout, cmd.Stderr = a.childStdout(), a.stderr
		cmd.Env = append(os.Environ(), "WB_LOCAL_KEY="+run.Key, fmt.Sprint("WB_LOCAL_GENERATION=", run.Generation))
		return proc.Run(ctx, cmd, proc.Options{Grace: workGrace})
	}
}
