package refresh_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
)

var everyKind = map[refresh.Args]string{
	refresh.PRArgs{Repo: "o/r", Number: 7}:                                                  "pr:o/r:7",
	refresh.StackMembershipArgs{Repo: "o/r", Number: 7}:                                     "pr:o/r:7",
	refresh.RepositoryArgs{Repo: "o/r", ObserveDefaultBranchHead: true}:                     "repo:o/r:metadata",
	refresh.RepoRulesArgs{Repo: "o/r"}:                                                      "repo_rules:o/r:rules",
	refresh.StackArgs{Repo: "o/r", Number: 2}:                                               "stack:o/r:2",
	refresh.ChecksArgs{Repo: "o/r", SHA: "abc"}:                                             "checks:o/r:abc",
	refresh.BranchArgs{Repo: "o/r", Branch: "release/é"}:                                    "branch:o/r:release/é",
	refresh.BackfillRepoPageArgs{InstallationID: 9, Repo: "o/r", Phase: "stacks", Page: 3}:  "backfill:o/r:9:stacks:3",
	refresh.BackfillInstallationPageArgs{InstallationID: 9, Phase: "repositories", Page: 1}: "installation:9:repositories:1",
}

func TestOneThingHasOneKey(t *testing.T) {
	for args, key := range everyKind {
		require.Equal(t, key, args.Signal().Key)
	}
	for _, key := range []string{"", "pr:o/r", "pr:o/r:07", "pr:o/r:7:8", "pr::7", "stack:o/r:7"} {
		_, err := refresh.Parse(engine.KeyID{Kind: refresh.KindRefreshPR, Key: key}, 0)
		require.ErrorContains(t, err, "is not a key of kind refresh_pr")
	}
}

type run = *engine.Run[*sql.Tx]

// recorder passes on the arguments that each handler gets.
type recorder chan any

func (r recorder) saw(args any) error {
	r <- args
	return nil
}

func (r recorder) RefreshPR(_ context.Context, _ run, a refresh.PRArgs) error       { return r.saw(a) }
func (r recorder) RefreshStack(_ context.Context, _ run, a refresh.StackArgs) error { return r.saw(a) }
func (r recorder) RefreshChecks(_ context.Context, _ run, a refresh.ChecksArgs) error {
	return r.saw(a)
}
func (r recorder) RefreshRepository(_ context.Context, _ run, a refresh.RepositoryArgs) error {
	return r.saw(a)
}
func (r recorder) RefreshRepoRules(_ context.Context, _ run, a refresh.RepoRulesArgs) error {
	return r.saw(a)
}
func (r recorder) ReconcileBranchPage(_ context.Context, _ run, a refresh.BranchPageArgs) error {
	return r.saw(a)
}
func (r recorder) ResolveStackMembership(_ context.Context, _ run, a refresh.StackMembershipArgs) error {
	return r.saw(a)
}
func (r recorder) BackfillRepoPage(_ context.Context, _ run, a refresh.BackfillRepoPageArgs) error {
	return r.saw(a)
}
func (r recorder) BackfillInstallationPage(_ context.Context, _ run, a refresh.BackfillInstallationPageArgs) error {
	return r.saw(a)
}

func (r recorder) RefreshBranch(_ context.Context, branch run, a refresh.BranchArgs) error {
	refresh.FanOut(branch, refresh.PRArgs{Repo: a.Repo, Number: 8})
	return r.saw(a)
}

func TestEachKindReachesItsHandlerWithItsArguments(t *testing.T) {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "wb.db"), sqlite.Config{})
	require.NoError(t, err)
	defer db.Close()
	e, err := engine.New(db, engine.Config{})
	require.NoError(t, err)
	seen := make(recorder, 20)
	refresh.Register(e, seen)
	require.NoError(t, e.Start(t.Context()))

	want := []any{
		refresh.BranchPageArgs{BranchArgs: refresh.BranchArgs{Repo: "o/r", Branch: "release/é"}, Generation: 1, Page: 1},
		refresh.PRArgs{Repo: "o/r", Number: 8}, // which the page left
	}
	for args := range everyKind {
		_, err := e.Signal(t.Context(), args.Signal())
		require.NoError(t, err)
		want = append(want, args)
	}
	var got []any
	for range want {
		got = append(got, <-seen)
	}
	require.NoError(t, e.Stop(t.Context()))
	require.ElementsMatch(t, want, got)
}
