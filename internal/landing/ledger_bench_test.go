package landing

import (
	"context"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

var pastLandings = flag.Int("size", 1000, "how many past landings the benchmarks' store holds")

// BenchmarkLedger should take the same time at any -size.
func BenchmarkLedger(b *testing.B) {
	storetest.Bench(b, func(b *testing.B, s *store.Store) {
		ctx := b.Context()
		require.NoError(b, s.Transact(ctx, storePastLandings))
		ledger, err := OpenLedger(s, nil)
		require.NoError(b, err)

		b.Run("Overview", func(b *testing.B) {
			for b.Loop() {
				overview, err := ledger.Overview(ctx, 10)
				require.NoError(b, err)
				require.Len(b, overview.Recent, min(10, *pastLandings))
			}
		})
		b.Run("Resolve+Entries", func(b *testing.B) {
			for b.Loop() {
				id, err := ledger.Resolve(ctx, "1e")
				require.NoError(b, err)
				_, err = ledger.Entries(ctx, []EntryID{id})
				require.NoError(b, err)
			}
		})
	})
}

func storePastLandings(ctx context.Context, tx store.Tx) error {
	if _, err := tx.Exec(ctx, `
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO wb.entries (id, queue, session, request, state, queued_at, ended_at)
		SELECT i || 'entry', 'q', 's', '', 'landed', i, i FROM n`, *pastLandings); err != nil {
		return err
	}
	for _, statement := range []string{
		`INSERT INTO wb.queues (id, clone, repository, target, remote, version) VALUES ('q', 'c', 'r', 'main', '', 1)`,
		`INSERT INTO wb.checks (queue, entries, log, outcome, started_at, ended_at)
		SELECT queue, '[]', id, 'passed', queued_at, ended_at FROM wb.entries`,
		`ANALYZE wb.entries`, // as autovacuum would have, by now
		`ANALYZE wb.checks`,
	} {
		if _, err := tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
