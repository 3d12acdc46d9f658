// Command bench runs each workload beside its yardstick, and prints the ratios.
//
//	go run ./bench [--json] [--run REGEXP] [--db postgres://…] [--tiny]
//
// docs/performance.md gives the method and the current figures.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"syscall"
)

// options are what every workload is given.
type options struct {
	scratch  string // a directory, removed afterwards
	postgres string // a URL; empty means SQLite alone
	tiny     bool
}

// size picks a workload's real size, or the one that only proves that it runs.
func size[T any](o options, full, tiny T) T {
	if o.tiny {
		return tiny
	}
	return full
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if job := os.Getenv(producerVariable); job != "" {
		return produce(ctx, job)
	}
	var o options
	asJSON := flag.Bool("json", false, "print the results as JSON")
	pattern := flag.String("run", "", "run only the workloads whose names match `REGEXP`")
	rounds := flag.Int("rounds", 5, "take the median of `N` rounds")
	flag.StringVar(&o.postgres, "db", "", "run on this Postgres `URL` too, in schemas that are dropped afterwards")
	flag.BoolVar(&o.tiny, "tiny", false, "one round at a tiny size, whose figures mean nothing")
	profile := flag.String("cpuprofile", "", "write a CPU profile of both sides to `FILE`")
	flag.Parse()
	chosen, err := regexp.Compile(*pattern)
	if err != nil {
		return fmt.Errorf("--run: %w", err)
	}
	if flag.NArg() > 0 || *rounds < 1 {
		return errors.New("it takes no arguments and at least one round; see --help")
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if o.scratch, err = os.MkdirTemp("", "wb-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.scratch)

	workloads := slices.DeleteFunc(allWorkloads(o), func(w workload) bool { return !chosen.MatchString(w.name) })
	if len(workloads) == 0 {
		return fmt.Errorf("no workload's name matches %q", *pattern)
	}
	results := []result{}
	for _, w := range workloads {
		r, failure := w.measure(ctx, size(o, *rounds, 1))
		if failure != nil {
			err = fmt.Errorf("%s on %s: %w", w.name, w.store, failure)
			break // what was measured is still reported
		}
		if results = append(results, r); *asJSON {
			fmt.Fprintln(os.Stderr, r)
		} else {
			fmt.Println(r)
		}
	}
	if *asJSON {
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(map[string][]result{"results": results}))
	}
	return err
}

func allWorkloads(o options) []workload {
	workloads := append(engineWorkloads(o, sqliteBackend(o)), webhookWorkload(o))
	if o.postgres != "" {
		workloads = append(workloads, engineWorkloads(o, postgresBackend(o))...)
	}
	return append(workloads, commandWorkloads(o)...)
}
