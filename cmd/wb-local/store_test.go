package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		db := storetest.Open(t, s.db)
		shiftVersion := func(by int) {
			require.NoError(t, db.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
				_, err := tx.Exec(ctx, `UPDATE wb.versions SET version = version + $1 WHERE name = 'app'`, by)
				return err
			}))
		}

		shiftVersion(1)
		refused := s.start("wb-local", "signal", "page", "home", "--json")
		require.Equal(t, 1, refused.wait())
		require.Equal(t, "newer_store", gjson.Get(refused.stdout.String(), "error.code").String())
		require.Regexp(t, `^wb-local: .*newer release.*upgrade.*\n$`, refused.stderr.String())

		shiftVersion(-1)
		require.JSONEq(t, `{"keys": []}`, s.run("wb-local", "jobs", "list", "--json"))
	})
}

func TestACloneKeepsItsStoreUnderAnotherHome(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		s.run("git", "init", "--quiet")
		s.run("git", "commit", "--quiet", "--allow-empty", "--message=First")
		s.run("wb-local", "lane", "acquire", "--session=first")

		stranger := s.start("env", "-u", "WB_LOCAL_HOME", "-u", "WB_LOCAL_DB", "HOME="+t.TempDir(), "wb-local", "lane", "acquire", "--session=second")
		if storetest.Open(t, s.db).Shared() {
			require.Equal(t, 2, stranger.wait())
			require.Contains(t, stranger.stderr.String(), "set WB_LOCAL_DB")
		} else {
			require.Equal(t, 3, stranger.wait(), "it should find the first session's claim")
		}

		other := s.start("wb-local", "lane", "acquire", "--session=second", "--db=other.db")
		require.Equal(t, 2, other.wait())
		require.NoFileExists(t, s.path("other.db"))
	})
}
