package engine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

const (
	// victimVariable makes the test binary a worker on the store that it names.
	victimVariable = "WB_LOCAL_TEST_VICTIM"

	// A victim prints one of these bytes for each event.
	runStarted, runFencedOut = 's', 'f'
)

// victimLease is longer in the short form, which must get on beside any load.
var victimLease = faulttest.Size(3*time.Second, time.Second)

func TestMain(m *testing.M) {
	if location := os.Getenv(victimVariable); location != "" {
		log.Fatal(workUntilKilled(context.Background(), location))
	}
	os.Exit(pgtest.Main(m))
}

func workUntilKilled(ctx context.Context, location string) error {
	s, err := store.Open(ctx, location)
	if err != nil {
		return err
	}
	e, err := engine.New(s.Driver, engine.Config{Lease: victimLease, MaxAttempts: 1000})
	if err != nil {
		return err
	}
	e.Handle("thing", func(ctx context.Context, run *engine.Run[store.Tx]) error {
		fmt.Printf("%c", runStarted)
		// Deaf to the loss of its lease, so that only the fence can stop it.
		err := run.Commit(context.WithoutCancel(ctx), func(ctx context.Context, tx store.Tx) error {
			return errorOf(tx.Exec(ctx, `INSERT INTO wb.commits (key, generation) VALUES ($1, $2)`, run.Key, int64(run.Generation)))
		})
		if errors.Is(err, engine.ErrSuperseded) {
			fmt.Printf("%c", runFencedOut)
		}
		return err
	})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		log.Fatal("the test has gone")
	}()
	for e.Start(ctx) != nil { // a paused victim can hold the store for longer than a lease
		time.Sleep(victimLease / 10)
	}
	select {}
}

// A storm kills one victim after another, each while it has runs under way.
type storm struct {
	location                       string
	kills, pauses, runs, fencedOut atomic.Int64
}

func (s *storm) killOne(ctx context.Context, random *rand.Rand) error {
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), victimVariable+"="+s.location), os.Stderr
	stdout, outErr := cmd.StdoutPipe()
	_, inErr := cmd.StdinPipe()
	if err := errors.Join(outErr, inErr, cmd.Start()); err != nil {
		return err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()

	events, life := bufio.NewReader(stdout), 1+random.IntN(faulttest.Size(60, 400))
	pauseAt := random.IntN(10 * life)
	for i := range life {
		switch event, err := events.ReadByte(); {
		case err != nil:
			return fmt.Errorf("a worker ended by itself: %w", err)
		case event == runFencedOut:
			s.fencedOut.Add(1)
		default:
			s.runs.Add(1)
		}
		if i == pauseAt {
			stopErr := cmd.Process.Signal(syscall.SIGSTOP)
			time.Sleep(victimLease * 3 / 2)
			if err := errors.Join(stopErr, cmd.Process.Signal(syscall.SIGCONT)); err != nil {
				return err
			}
			s.pauses.Add(1)
		}
	}
	s.kills.Add(1)
	return nil
}

func TestFaultKilledWorkersLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	storetest.EachLocation(t, func(t *testing.T, location string) {
		random, s := faulttest.Rand(t), storetest.Open(t, location)
		require.NoError(t, s.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
			return errorOf(tx.Exec(ctx, `CREATE TABLE wb.commits (id {{serial}}, key text, generation bigint)`))
		}))
		ctx, stop := context.WithTimeout(t.Context(), faulttest.Size(5*time.Minute, 5*time.Hour))
		storm := &storm{location: location}
		var killers sync.WaitGroup
		defer killers.Wait()
		defer stop()
		for range 2 {
			random := rand.New(rand.NewPCG(random.Uint64(), 0))
			killers.Go(func() {
				defer stop()
				for {
					if err := storm.killOne(ctx, random); ctx.Err() != nil || !assert.NoError(t, err) {
						return
					}
				}
			})
		}

		signals := faulttest.Size(2000, 1_000_000)
		newest := signalSlidingKeys(ctx, t, s, random, signals)
		stop()
		killers.Wait()
		committed, commits := readCommits(t, s)
		require.Len(t, committed, len(newest))
		for key, generation := range newest {
			require.Equal(t, generation, committed[key], "the last signal of key %s", key)
		}
		require.Positive(t, storm.kills.Load())
		t.Logf("%d signals on %d keys, %d kills, %d pauses, %d runs seen, %d fenced out, %d commits",
			signals, len(newest), storm.kills.Load(), storm.pauses.Load(), storm.runs.Load(), storm.fencedOut.Load(), commits)
	})
}

// signalSlidingKeys returns each key's last generation once all have completed.
// Keys fall out of use all along, so that no later signal hides a lost one.
func signalSlidingKeys(ctx context.Context, t *testing.T, s *store.Store, random *rand.Rand, signals int) map[string]engine.Generation {
	const window, slide, batchesAhead = 50, 2, 200
	e, err := engine.New(s.Driver, engine.Config{})
	require.NoError(t, err)
	newest := map[string]engine.Generation{}
	var open [][]engine.Ticket
	for n := range signals / window {
		batch := make([]engine.Signal, window)
		for i := range batch {
			batch[i] = engine.Signal{Kind: "thing", Key: fmt.Sprint(n*slide + random.IntN(window)), Queue: engine.Queues()[random.IntN(3)]}
		}
		tickets, err := e.Signal(ctx, batch...)
		require.NoError(t, err)
		for _, ticket := range tickets {
			newest[ticket.Key] = ticket.Generation
		}
		if open = append(open, tickets); len(open) > batchesAhead {
			require.NoError(t, e.Wait(ctx, open[0]...))
			open = open[1:]
		}
	}
	require.NoError(t, e.WaitIdle(ctx, "thing"))
	return newest
}

// readCommits returns each key's last write, and fails on one that repeats or goes back.
func readCommits(t *testing.T, s *store.Store) (last map[string]engine.Generation, count int) {
	rows, err := s.Query(t.Context(), `SELECT key, generation FROM wb.commits ORDER BY id`)
	require.NoError(t, err)
	defer rows.Close()
	for last = map[string]engine.Generation{}; rows.Next(); count++ {
		var key string
		var generation engine.Generation
		require.NoError(t, rows.Scan(&key, &generation))
		require.Greater(t, generation, last[key], "a doubled or stale write to key %s", key)
		last[key] = generation
	}
	require.NoError(t, rows.Err())
	return last, count
}
