package main

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/proc"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

var allKills = flag.Bool("all-kills", false, "kill at every step of every strategy, with and without a remote")

// killingGit numbers its calls, and at call $KILL_AT kills the wb-local that made
// it. A check inherits no such variable, so its own calls are not counted.
const killingGit = `#!/bin/sh
if test "$KILL_AT"; then
	set -C
	n=1
	until true 2>/dev/null >"$CALLS/$n"; do n=$((n+1)); done
	if test $n = $KILL_AT; then
		echo "$*" >"$CALLS/fatal"
		kill -KILL $PPID
		test $GIT_SURVIVES = true || kill -KILL $$
	fi
	unset KILL_AT
fi
exec %s "$@"
`

// A crashSite is a clone with main checked out, and uncommitted work of each kind there.
type crashSite struct {
	*sandbox
	repo   *sandbox
	store  *store.Store
	remote bool
	work   string
}

func newCrashSite(s *sandbox, settings string, remote bool) *crashSite {
	c := &crashSite{sandbox: s, repo: landingRepo(s), store: storetest.Open(s.t, s.db), remote: remote}
	if remote {
		settings += "\nremote = 'origin'"
	}
	c.repo.run("sh", "-ec", `echo "$0" >>.wb-local.toml; echo old | tee staged edited changed >z-last; git add .; git commit -q --amend --no-edit
git reflog expire --expire=all main; git rev-parse HEAD^{tree} >../passed
echo mine | tee staged edited >untracked; git add staged`, settings)
	if remote {
		c.repo.run("sh", "-ec", "git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q")
	}
	c.work = c.uncommitted()

	git, err := exec.LookPath("git")
	require.NoError(s.t, err)
	c.script("shim/git", fmt.Sprintf(killingGit, shellWord(git)))
	return c
}

// script writes through a child, because a file that this process had open
// during any fork cannot be executed yet.
func (s *sandbox) script(name, content string) {
	s.run("sh", "-ec", `mkdir -p "${0%/*}"; printf %s "$1" >"$0"; chmod +x "$0"`, s.path(name), content)
}

func (c *crashSite) uncommitted() string {
	return c.repo.run("sh", "-ec", "git --no-optional-locks status --porcelain; git diff --cached; cat staged edited untracked")
}

// branch makes a branch that adds a file and changes two, and returns main's tip.
func (c *crashSite) branch(name string) string {
	return c.repo.run("sh", "-ec", `git worktree add -q -b $0 ../$0; cd ../$0; echo $0 | tee $0 changed >z-last
git add .; git commit -qm $0; git worktree remove .; cd ../repo; git rev-parse main`, name)
}

// landUntil lands a branch, killed at its nth git call. It returns that call, or nothing if there are fewer.
func (c *crashSite) landUntil(n int, gitSurvives bool, branch string) string {
	calls := c.t.TempDir()
	land := c.repo.start("env", "PATH="+c.path("shim")+":"+os.Getenv("PATH"), "CALLS="+calls,
		fmt.Sprint("KILL_AT=", n), fmt.Sprint("GIT_SURVIVES=", gitSurvives), "wb-local", "land", branch)
	code := land.wait()
	call, err := os.ReadFile(filepath.Join(calls, "fatal"))
	if err != nil {
		require.Zero(c.t, code, land.stderr.String())
	}
	return string(call)
}

func (c *crashSite) entries() (n int) {
	require.NoError(c.t, c.store.QueryRow(c.t.Context(), `SELECT count(*) FROM wb.entries`).Scan(&n))
	return n
}

// requireLandedOnce checks the newest entry, which was queued when main was at before.
func (c *crashSite) requireLandedOnce(branch, before string) {
	var state, reason, landed, receipt string
	require.NoError(c.t, c.store.QueryRow(c.t.Context(),
		`SELECT state, reason, landed_commit, receipt FROM wb.entries ORDER BY position DESC LIMIT 1`).Scan(&state, &reason, &landed, &receipt))
	require.Equal(c.t, "landed", state, reason)
	require.Equal(c.t, before, gjson.Get(receipt, "onto").String())
	require.Equal(c.t, "passed", gjson.Get(receipt, "checks.0.outcome").String())
	require.Empty(c.t, gjson.Get(receipt, "warnings").Array())
	tree := gjson.Get(receipt, "checks.0.tree").String()
	require.Equal(c.t, []string{landed, before, tree}, strings.Fields(c.repo.run("git", "rev-parse", "main", "main^", "main^{tree}")))
	require.Contains(c.t, c.await("passed"), tree)
	require.Equal(c.t, branch, c.repo.await("changed"))
	if c.remote {
		require.Equal(c.t, landed, c.in("origin.git").run("git", "rev-parse", "main"))
	}
}

func (c *crashSite) requireNothingLeft() {
	require.Equal(c.t, c.work, c.uncommitted())
	require.Empty(c.t, c.repo.run("git", "for-each-ref", "refs/wb-local"))
	require.NotRegexp(c.t, `(?m)^(locked|prunable|HEAD 0{40})`, c.repo.run("git", "worktree", "list", "--porcelain"))
	require.NoError(c.t, filepath.WalkDir(c.repo.path(".git"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"objects", "wb-local"}, entry.Name()) && filepath.Dir(path) == c.repo.path(".git") {
			return fs.SkipDir // our own lock files stay; the kernel frees them
		}
		require.NotRegexp(c.t, `\.lock$|wb-local-moving$`, path)
		return err
	}))
}

func TestAKillAtEveryStepLandsOnce(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{"merge", "squash", "rebase"} {
		for _, remote := range []bool{false, true} {
			for _, gitSurvives := range []bool{true, false} {
				if !*allKills && (strategy != "merge" || remote || !gitSurvives) {
					continue
				}
				t.Run(fmt.Sprintf("%s,remote=%t,git_survives=%t", strategy, remote, gitSurvives), func(t *testing.T) {
					onEachStore(t, func(t *testing.T, s *sandbox) {
						killAtEveryStep(newCrashSite(s, fmt.Sprintf("strategy = %q", strategy), remote), gitSurvives)
					})
				})
			}
		}
	}
}

func killAtEveryStep(c *crashSite, gitSurvives bool) {
	var branch, before, call string
	defer func() {
		if c.t.Failed() {
			c.t.Logf("%s was killed at git %s", branch, call)
		}
	}()
	landings := 0
	for n := 1; ; n++ {
		if next := fmt.Sprint("branch-", landings); next != branch {
			branch, before = next, c.branch(next)
			// Each landing makes its check worktree anew, so that all take the same steps.
			c.run("sh", "-c", `rm -rf "$WB_LOCAL_HOME/worktrees" repo/.git/worktrees`)
		}
		call = c.landUntil(n, gitSurvives, branch)
		if c.entries() == landings {
			continue // killed before it was queued
		}
		landings++
		c.repo.run("wb-local", "drain")
		c.requireLandedOnce(branch, before)
		c.requireNothingLeft()
		if call == "" {
			require.Greater(c.t, landings, 10, "the shim missed most of the steps")
			c.t.Logf("%d steps", n-1)
			return
		}
	}
}

// The shim cannot stop git in the middle of a step, but a filter can: this one
// runs for the last file that read-tree writes in the target's checkout.
func TestAKillWhileFilesChange(t *testing.T) {
	t.Parallel()
	for name, victims := range map[string]string{"wb-local and git": "$(cat ../land.pid) $PPID", "git alone": "$PPID"} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				c := newCrashSite(s, "", false)
				before := c.branch("feature")
				c.script("filter", "#!/bin/sh\nif test -d .git && rm ../armed; then kill -KILL "+victims+"; fi\ncat\n")
				c.repo.run("sh", "-ec", `echo z-last filter=kill >.git/info/attributes; git config filter.kill.smudge "exec $0"; touch ../armed`, shellWord(c.path("filter")))
				land := c.repo.start("sh", "-c", "echo $$ >../land.pid; exec wb-local land feature")
				if code := land.wait(); name == "git alone" {
					require.Equal(t, 6, code, land.stderr.String())
					c.requireNothingLeft()
					c.repo.run("wb-local", "land", "feature")
				} else {
					require.FileExists(t, c.repo.path(".git/index.lock"))
					require.Equal(t, "feature", c.repo.await("changed"))
					c.repo.run("wb-local", "drain")
				}
				c.requireLandedOnce("feature", before)
				c.requireNothingLeft()
			})
		})
	}
}

func TestACommitAfterAKillLeavesNoLandingStaged(t *testing.T) {
	t.Parallel()
	for _, remote := range []bool{false, true} {
		t.Run(fmt.Sprint("remote=", remote), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, s *sandbox) {
				c := newCrashSite(s, "", remote)
				c.branch("feature")
				c.script("late/git", `#!/bin/sh
PATH=${PATH#*:}
case "$*" in *" read-tree "*" -u "*) test -d .git && git "$@" && kill -KILL $PPID && exit ;; esac
exec git "$@"`)
				require.Equal(t, -1, c.repo.start("env", "PATH="+c.path("late")+":"+os.Getenv("PATH"), "wb-local", "land", "feature").wait())
				require.Contains(t, c.uncommitted(), "A  feature")
				c.repo.run("git", "-c", "core.filesRefLockTimeout=60000", "commit", "--quiet", "--allow-empty", "--only", "--message=mine")

				entry := gjson.Get(c.repo.run("wb-local", "drain", "--json"), "entries.0")
				require.Equal(t, "landed", entry.Get("state").String())
				require.Equal(t, !remote, entry.Get("landed_commit").String() == c.repo.run("git", "rev-parse", "main"))
				c.requireNothingLeft()
			})
		})
	}
}

func TestAKillLosesNoAfterLand(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		c := newCrashSite(s, fmt.Sprintf("after_land = %q", "sh "+shellWord(s.path("deploy"))), false)
		c.script("deploy", fmt.Sprintf(`if rm %[1]s/stall; then echo $$ >%[1]s/deploying; exec sleep 600; fi
git rev-parse HEAD >>%[1]s/deployed`, shellWord(s.dir)))

		// Between the landing and after_land: the pins are the last thing that a driver removes.
		before := c.branch("first")
		c.script("late/git", `#!/bin/sh
case "$*" in *for-each-ref*refs/wb-local/*) ! test -e ../first || kill -KILL $PPID ;; esac
PATH=${PATH#*:} exec git "$@"`)
		require.Equal(t, -1, c.repo.start("env", "PATH="+c.path("late")+":"+os.Getenv("PATH"), "wb-local", "land", "first").wait())
		c.requireLandedOnce("first", before)
		require.NoFileExists(t, c.path("deployed"))
		c.repo.run("wb-local", "drain")
		first := c.repo.run("git", "rev-parse", "main")
		require.Equal(t, first, c.await("deployed"))

		c.branch("second")
		c.run("touch", "stall")
		land := c.repo.start("wb-local", "land", "second")
		deploying := c.await("deploying")
		require.NoError(t, land.Process.Kill())
		land.wait()
		c.repo.run("wb-local", "drain")
		require.Equal(t, first+"\n"+c.repo.run("git", "rev-parse", "main"), c.await("deployed"))
		requireEnded(t, deploying)
		c.requireLandedOnce("second", first)
		c.requireNothingLeft()
	})
}

func TestAKillDuringTheCheckLeavesNothingRunning(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		c := newCrashSite(s, "", false)
		before := c.branch("feature")
		land := c.repo.start("wb-local", "land", "feature", "--check",
			fmt.Sprintf("test -e %[1]s || { sleep 600 & echo $! >%[1]s; wait; }", shellWord(c.path("child"))))
		child := c.await("child")
		require.NoError(t, land.Process.Kill())
		land.wait()
		c.repo.run("wb-local", "drain")
		requireEnded(t, child)
		c.requireLandedOnce("feature", before)
		c.requireNothingLeft()
	})
}

func requireEnded(t *testing.T, pid string) {
	n, err := strconv.Atoi(pid)
	require.NoError(t, err)
	_, err = proc.Identify(n)
	require.ErrorIs(t, err, proc.ErrNoProcess)
}
