package landing

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/git/gittest"
	"github.com/wb-local/wb-local/internal/store"
)

// land lands a new branch, with no warning.
func (b *bench) land(name string) Entry {
	b.listener = func(event Event) {
		if warning, ok := event.(Warning); ok {
			b.t.Error(warning.Message)
		}
	}
	own := b.add(name)
	require.NoError(b.t, b.Await(b.t.Context(), own, ""))
	return b.want(own, Landed)[0]
}

func (b *bench) exec(statement string, args ...any) {
	require.NoError(b.t, b.store.Transact(b.t.Context(), func(ctx context.Context, tx store.Tx) error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	}))
}

func (b *bench) count(rows string) (n int) {
	require.NoError(b.t, b.store.QueryRow(b.t.Context(), `SELECT count(*) FROM `+rows).Scan(&n))
	return n
}

// skipRows stands for n rows in each table that were pruned already.
func (b *bench) skipRows(n int) {
	if b.store.Shared() {
		for _, table := range []string{"entries", "checks"} {
			b.exec(fmt.Sprintf(`ALTER TABLE wb.%s ALTER position RESTART WITH %d`, table, b.count("wb."+table)+n+1))
		}
	} else {
		b.exec(`UPDATE sqlite_sequence SET seq = seq + $1`, n)
	}
}

func TestFaultGrowthOfRows(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		b.exec(`INSERT INTO wb.entries (id, queue, session, request, state, queued_at, ended_at) VALUES
			('open', 'elsewhere', 's', '', 'queued', 1, NULL), ('just-ended', 'elsewhere', 's', '', 'landed', 1, {{now}})`)
		b.exec(`INSERT INTO wb.checks (queue, entries, log, started_at) VALUES ('elsewhere', '[]', 'running', 1)`)
		// The short form fills in only the oldest of its past.
		past, filled := 100_000, faulttest.Size(rowsPerDelete+2*rowSlack, 100_000)
		b.exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
			INSERT INTO wb.entries (id, queue, session, request, state, queued_at, ended_at)
			SELECT 'past' || i, 'queue' || i % 7, 's', '', 'landed', i, i FROM n`, filled)
		b.exec(`INSERT INTO wb.checks (queue, entries, log, outcome, started_at, ended_at)
			SELECT queue, '[]', id, 'passed', queued_at, ended_at FROM wb.entries WHERE id LIKE 'past%'`)
		b.skipRows(past - filled)
		b.exec(`INSERT INTO wb.entries (id, queue, session, request, state, queued_at, ended_at) VALUES ('newest', 'elsewhere', 's', '', 'landed', 1, 1)`)
		b.exec(`INSERT INTO wb.checks (queue, entries, log, started_at, ended_at) VALUES ('elsewhere', '[]', 'newest', 1, 1)`)

		for _, name := range []string{"first", "second"} {
			start := time.Now()
			b.land(name)
			t.Logf("after %d landings the %s took %s, and left %d entries and %d checks", filled, name, time.Since(start), b.count("wb.entries"), b.count("wb.checks"))
		}
		want := max(0, filled-(past-keptRows))
		require.InDelta(t, want, b.count(`wb.entries WHERE id LIKE 'past%'`), rowSlack)
		require.InDelta(t, want, b.count(`wb.checks WHERE log LIKE 'past%'`), rowSlack)
		require.Equal(t, 3, b.count(`wb.entries WHERE id IN ('open', 'just-ended', 'newest')`))
		require.Equal(t, 2, b.count(`wb.checks WHERE log IN ('running', 'newest')`))
	})
}

func (b *bench) oldLog(clone string, n int, size int64) string {
	path := filepath.Join(filepath.Dir(b.logDir), clone, fmt.Sprintf("20200101-000000-%010d.log", n))
	require.NoError(b.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(b.t, os.WriteFile(path, nil, 0o600))
	require.NoError(b.t, os.Truncate(path, size))
	require.NoError(b.t, os.Chtimes(path, time.Time{}, time.Unix(int64(1e9+n), 0)))
	return path
}

func TestFaultGrowthOfLogs(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		logs := func() []string {
			found, err := filepath.Glob(filepath.Join(filepath.Dir(b.logDir), logPattern))
			require.NoError(t, err)
			return found
		}
		past := faulttest.Size(keptLogs+100, 100_000)
		var newest string
		for n := range past {
			newest = b.oldLog([]string{b.clone, "deleted"}[n%2], n, 0)
		}
		notes := filepath.Join(b.logDir, "notes.log")
		require.NoError(t, os.Rename(b.oldLog(b.clone, 0, 0), notes))
		b.land("first")
		require.InDelta(t, keptLogs, len(logs()), 1)
		require.FileExists(t, newest)
		require.FileExists(t, notes)
		t.Logf("%d of %d logs are left", len(logs()), past)

		// Past the limit on bytes, and beside a check that has been silent for years.
		running := b.oldLog("other", 1, 0)
		release, err := holdLog(running)
		require.NoError(t, err)
		justEnded := b.oldLog("other", 2, 0)
		ended, err := holdLog(justEnded)
		require.NoError(t, err)
		ended()
		tooMuch, fits := b.oldLog("other", past, keptLogBytes/2), b.oldLog("other", past+1, keptLogBytes/2+1)
		b.land("second")
		require.NoFileExists(t, tooMuch)
		require.Subset(t, logs(), []string{running, justEnded, fits})
		require.Len(t, logs(), 5) // with those of the two landings
		release()
	})
}

func TestFaultGrowthSparesTheLogOfARunningCheck(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		own := b.add("hang")
		driven := make(chan error, 1)
		go func() { driven <- b.Await(t.Context(), own, "") }()
		var log string
		require.Eventually(t, func() bool {
			_ = b.store.QueryRow(t.Context(), `SELECT log FROM wb.checks`).Scan(&log)
			content, _ := os.ReadFile(log)
			return len(content) > 0
		}, time.Minute, 10*time.Millisecond)
		require.NoError(t, removeUnheld(log))
		require.FileExists(t, log)
		require.NoError(t, b.Cancel(t.Context(), own, "enough"))
		require.NoError(t, <-driven)
	})
}

func TestFaultGrowthOfWorktreesAndPins(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		claim := func(repo *git.Repo, parent string, idle bool) *git.Worktree {
			w, err := repo.ClaimWorktree(parent)
			require.NoError(t, err)
			main, err := repo.Branch(t.Context(), b.destination.Target)
			require.NoError(t, err)
			require.NoError(t, w.Reset(t.Context(), main.Tip.ID, nil))
			if idle {
				index := b.main.Git("-C", w.Dir, "rev-parse", "--git-path", "index")
				require.NoError(t, os.Chtimes(index, time.Time{}, time.Now().Add(-2*worktreeIdle)))
			}
			return w
		}
		own := func(idle bool) *git.Worktree { return claim(b.repo, b.worktreeDir, idle) }
		first, idle, recent, inUse, halfMade := own(true), own(true), own(false), own(true), own(false)
		defer inUse.Release()
		require.NoError(t, os.Remove(filepath.Join(halfMade.Dir, ".git")))
		deleted, err := git.Open(t.Context(), gittest.New(t, files{"a": "a"}).Dir)
		require.NoError(t, err)
		orphan := claim(deleted, filepath.Join(filepath.Dir(b.worktreeDir), "deleted"), false)
		require.NoError(t, os.RemoveAll(deleted.CommonDir))
		for _, w := range []*git.Worktree{first, idle, recent, halfMade, orphan} {
			w.Release()
		}

		// With nobody driving, a branch that is queued again and again keeps one pin.
		for i := range 3 {
			b.main.Git("branch", "--force", "again", b.main.Git("commit-tree", "-p", "main", "-m", fmt.Sprint(i), "main^{tree}"))
			b.submit("again")
		}
		pins, err := b.pins.List(t.Context())
		require.NoError(t, err)
		require.Len(t, pins, 1)

		b.land("feature")
		require.Empty(t, b.main.Git("for-each-ref", "refs/wb-local"))
		require.Equal(t, 3, strings.Count(b.main.Git("worktree", "list"), "wb-check-"))
		for _, w := range []*git.Worktree{first, recent, inUse} {
			require.DirExists(t, w.Dir)
		}
		for _, w := range []*git.Worktree{idle, halfMade, orphan} {
			require.NoDirExists(t, w.Dir)
		}
	})
}

func TestFaultAFullQueueRefuses(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *bench) {
		own := b.add("first")
		b.exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
			INSERT INTO wb.entries (id, queue, session, request, state, queued_at) SELECT 'open' || i, $2, 's', '', 'queued', i FROM n`, maxDepth-2, b.id)
		commit := b.want(own, Queued)[0].Commit
		submit := func(branches ...string) error {
			requests := make([]Request, len(branches))
			for i, branch := range branches {
				requests[i] = Request{ID: EntryID(newID()), Branch: branch, Commit: commit}
			}
			_, err := b.Submit(t.Context(), requests)
			return err
		}
		require.ErrorContains(t, submit("second", "third"), "at most 5000 entries, and this would make 5001")
		require.Equal(t, maxDepth-1, b.count("wb.entries"))
		require.NoError(t, submit("first", "second"))
		require.Equal(t, maxDepth, b.count("wb.entries WHERE ended_at IS NULL"))
	})
}
