package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/pgtest"
)

// dbSandbox is a sandbox on a store that the test has made.
func dbSandbox(t *testing.T, location string) *sandbox {
	user := t.TempDir()
	require.NoError(t, createUser(user))
	s := &sandbox{t: t, dir: t.TempDir(), db: location}
	s.env = append(isolatedEnvironment(user), "PATH="+os.Getenv("PATH"), "WB_LOCAL_DB="+location)
	return s
}

// dbRequireTrueLanding takes a land that met a fault which has since passed. What it
// said must be true, and landing again must leave the branch on the target once.
func dbRequireTrueLanding(s, repo *sandbox, branch string, land *process) {
	t := s.t
	t.Helper()
	code := land.wait()
	said := gjson.Get(land.stdout.String(), "entries.0.state").String()
	t.Logf("%s: exit %d %s %s", branch, code, said, gjson.Get(land.stdout.String(), "error.message"))
	require.Contains(t, []int{0, 1}, code, land.stderr.String())
	if code == 0 || said == "landed" {
		repo.run("git", "merge-base", "--is-ancestor", branch, "main")
	} else {
		require.Regexp(t, "Postgres|cannot reach the server|SQLSTATE 57P|disk", land.stderr.String())
	}

	again := repo.run("wb-local", "land", "--json", branch)
	require.Equal(t, "landed", gjson.Get(again, "entries.0.state").String())
	repo.run("wb-local", "drain")
	merged := strings.Fields(repo.run("git", "log", "--first-parent", "--merges", "--format=%P", "main"))
	tip := repo.run("git", "rev-parse", branch)
	require.Len(t, slices.DeleteFunc(merged, func(parent string) bool { return parent != tip }), 1)
	for _, state := range gjson.Get(repo.run("wb-local", "status", "--json"), "entries.#.state").Array() {
		require.Equal(t, "landed", state.String())
	}
	requireOnlyCheckedTrees(s, repo)
}

func TestFaultLandLosesTheAnswerToEachCommit(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.NewDatabase(t))
	s := dbSandbox(t, proxy.URL)
	repo := landingRepo(s)
	repo.run("wb-local", "status")
	stride := faulttest.Size(2, 1)
	cuts := 0
	for n := 1 + faulttest.Rand(t).IntN(stride); ; n += stride {
		branch := fmt.Sprint("commit", n)
		branchAdding(repo, branch)
		proxy.CutAfterCommit(n)
		land := repo.start("wb-local", "land", "--json", branch)
		land.wait()
		if !proxy.Disarm() {
			break
		}
		cuts++
		dbRequireTrueLanding(s, repo, branch, land)
	}
	require.Positive(t, cuts)
	t.Logf("cut %d commits", cuts)
}

func TestFaultPostgresRestartsUnderEachCommand(t *testing.T) {
	t.Parallel()
	url, restart := pgtest.NewServer(t)
	s := dbSandbox(t, url)
	repo := landingRepo(s)
	rounds := faulttest.Size(1, 20)
	for round := range rounds {
		name := fmt.Sprint("round", round)
		branchAdding(repo, name)
		s.run("sh", "-c", "rm -f held running working; touch hold")
		s.run("wb-local", "signal", "page", name)
		const hold = `echo yes >$0; while test -e hold; do sleep 0.05; done; echo "$WB_LOCAL_KEY" >>$0`
		land := repo.start("wb-local", "land", "--json", name)
		run := s.start("wb-local", "lane", "run", "--repo", "r", "--target", "main", "--", "sh", "-c", hold, "running")
		work := s.start("wb-local", "work", "page", "--until-idle", "--", "sh", "-c", hold, "working")
		for _, sign := range []string{"held", "running", "working"} {
			s.await(sign)
		}

		restart()
		rival := s.start("wb-local", "lane", "run", "--repo", "r", "--target", "main", "--", "true")
		rivalCode := rival.wait()
		require.NoError(t, os.Remove(s.path("hold")))

		// A very slow restart outlasts the lease, and then the owner must know.
		require.Contains(t, [][2]int{{0, 3}, {3, 3}, {3, 0}}, [2]int{run.wait(), rivalCode}, "%s%s", &run.stderr, &rival.stderr)
		require.Zero(t, work.wait(), work.stderr.String())
		require.Contains(t, s.await("working"), name)
		dbRequireTrueLanding(s, repo, name, land)
	}
	t.Logf("restarted %d times", rounds)
}

func TestFaultPostgresFallsSilentUnderLand(t *testing.T) {
	if faulttest.Size(true, false) {
		t.Skip("in the long form only: it waits out a lease")
	}
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.NewDatabase(t))
	s := dbSandbox(t, proxy.URL+"&answer_timeout=10")
	repo := landingRepo(s)
	branchAdding(repo, "a")
	s.run("touch", "hold")
	land := repo.start("wb-local", "land", "--json", "a")
	s.await("held")

	proxy.SetSilent(true)
	require.NoError(t, os.Remove(s.path("hold")))
	require.Equal(t, 1, land.wait(), land.stderr.String())
	require.NoFileExists(t, repo.path("a"))
	proxy.SetSilent(false)
	dbRequireTrueLanding(s, repo, "a", land)
}

func TestFaultPostgresGoesAwayUnderLand(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.NewDatabase(t))
	s := dbSandbox(t, proxy.URL)
	repo := landingRepo(s)
	branchAdding(repo, "a")
	s.run("touch", "hold")
	land := repo.start("wb-local", "land", "--json", "a")
	s.await("held")

	proxy.Close()
	require.NoError(t, os.Remove(s.path("hold")))
	require.Equal(t, 1, land.wait(), land.stderr.String())
	require.NoFileExists(t, repo.path("a"))
	_, said, _ := strings.Cut(land.stderr.String(), "\nwb-local: ")
	require.Equal(t, 1, strings.Count(said, "cannot reach the server"), land.stderr.String())
	require.Equal(t, strings.TrimSpace(said), gjson.Get(land.stdout.String(), "error.message").String())
}

func TestFaultCommandsWorkThroughPgBouncer(t *testing.T) {
	t.Parallel()
	s := dbSandbox(t, pgtest.ThroughPgBouncer(t, pgtest.NewDatabase(t), 4))
	repo := landingRepo(s)
	branchAdding(repo, "a").run("wb-local", "land")
	require.FileExists(t, repo.path("a"))
	repo.run("wb-local", "lane", "run", "--", "wb-local", "signal", "page", "home")
	require.Equal(t, "home", s.run("wb-local", "work", "page", "--until-idle", "--", "printenv", "WB_LOCAL_KEY"))
}

func TestFaultTheDiskFillsAtEachPointOfALanding(t *testing.T) {
	t.Parallel()
	s := dbSandbox(t, filepath.Join(t.TempDir(), "wb.db"))
	repo := landingRepo(s)
	repo.run("wb-local", "status")
	stride := faulttest.Size(96, 8) // in blocks of 512 bytes; a page of the log takes eight
	failures := 0
	for blocks := 32 + faulttest.Rand(t).IntN(stride); ; blocks += stride {
		branch := fmt.Sprint("blocks", blocks)
		branchAdding(repo, branch)
		land := repo.start("sh", "-c", `ulimit -f $0 && exec wb-local land --json $1`, fmt.Sprint(blocks), branch)
		dbRequireTrueLanding(s, repo, branch, land)
		if land.wait() == 0 {
			break
		}
		failures++
	}
	require.Positive(t, failures)
	t.Logf("filled the disk at %d points", failures)
}

func TestFaultAnEmptiedDatabaseGivesNoSecondOwner(t *testing.T) {
	t.Parallel()
	s := dbSandbox(t, filepath.Join(t.TempDir(), "wb.db"))
	run := []string{"lane", "run", "--repo", "r", "--target", "main", "--", "sh", "-c"}
	s.start("wb-local", append(run, "echo yes >running; sleep 600")...)
	s.await("running")
	require.NoError(t, os.Truncate(s.db, 0))

	rival := s.start("wb-local", append(run, "touch second")...)
	require.Equal(t, 1, rival.wait())
	// If the owner has read since, SQLite has dropped the log, and its own lock refuses.
	require.Regexp(t, "empty or missing, but its log is not|database is locked", rival.stderr.String())
	require.NoFileExists(t, s.path("second"))
}
