package main

import (
	"context"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

// transcript runs a command, whatever its exit code, in text and in JSON.
func (s *sandbox) transcript(args ...string) (all string) {
	for _, format := range [][]string{nil, {"--json"}} {
		p := s.start("wb-local", append(format, args...)...)
		p.wait()
		all += p.stdout.String() + p.stderr.String()
	}
	return all
}

func TestFaultSecretsAndControlsDoNotLeak(t *testing.T) {
	const secret, controls = "hunter2", "\x1b\u009b\u202e\a"
	onEachStore(t, func(t *testing.T, s *sandbox) {
		secrets := []string{secret}
		if db, err := url.Parse(s.db); err == nil && db.User != nil {
			if password, has := db.User.Password(); len(password) > len("postgresql") { // a shorter one may be any word
				secrets = append(secrets, password)
			} else if !has {
				db.User = url.UserPassword(db.User.Username(), secret)
				s.env = append(s.env, "WB_LOCAL_DB="+db.String())
			}
		}
		s.env = append(s.env, "GH_TOKEN="+secret, "WB_LOCAL_GITHUB_API=http://127.0.0.1:1")
		repo := landingRepo(s)
		repo.run("git", "remote", "add", "origin", "http://user:"+secret+"@127.0.0.1:1/o/r.git")
		const branch = "a\u009b2J\u202eb"
		repo.run("sh", "-c", `git switch -qc "$0" && echo 1 >f && git add f && git commit -qm one && git switch -q main && echo 2 >f && git add f && git commit -qm "$1"`,
			branch, "subject"+controls)
		branchAdding(repo, "good")

		said := repo.transcript("land", "--take-over-lane", "--lane-reason", "why"+controls, "--check", "env; printf '"+controls+"'; test ! -e good", branch, "good")
		require.Contains(t, said, "conflict")
		require.Contains(t, said, "HOME=", "the check's output must be among what is searched")
		said += repo.transcript("land", "--remote", "origin", "good")
		said += repo.transcript("lane", "acquire", "--session", "one"+controls)
		said += repo.transcript("lane", "acquire", "--session", "two", "--take-over-lane", "--lane-reason", "why"+controls)
		for _, id := range gjson.Get(repo.run("wb-local", "status", "--json"), "entries.#.id").Array()[:3] {
			said += repo.transcript("show", id.String())
		}
		for _, command := range []string{"status", "doctor", "lane show", "lane history", "lane list", "lane run -- true", "sync o/r"} {
			said += repo.transcript(strings.Fields(command)...)
		}
		require.False(t, strings.ContainsAny(said, controls), "%q", said)

		home := s.run("sh", "-c", "echo $WB_LOCAL_HOME")
		info, err := os.Stat(home)
		require.NoError(t, err)
		require.EqualValues(t, 0o700, info.Mode().Perm())
		stored, _ := os.ReadFile(s.db)
		said += string(stored) + repo.run("cat", ".git/wb-local-store.json")
		require.NoError(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			said += string(content)
			return err
		}))
		for _, secret := range secrets {
			require.False(t, strings.Contains(said, secret), "a password or token leaked")
		}
	})
}

func TestFaultAPlantedCheckIsNeitherRunNorSuggested(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := landingRepo(s)
		id := gjson.Get(branchAdding(repo, "a").run("wb-local", "land", "--no-wait", "--json"), "entries.0.id").String()
		require.NoError(t, storetest.Open(t, s.db).Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `UPDATE wb.entries SET request = replace(request, '"terms":{}', $1)`, `"terms":{"checks":["touch `+s.path("ran")+`"]}`)
			return err
		}))
		drain := repo.start("wb-local", "drain")
		require.Equal(t, 6, drain.wait())
		require.NoFileExists(t, s.path("ran"))
		require.NotContains(t, drain.stderr.String()+repo.transcript("wait", id)+repo.transcript("show", id), "next:")
	})
}

func TestFaultOversizedInputIsRefusedInLittleMemory(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *sandbox) {
		repo := landingRepo(s)
		branchAdding(repo, "a")
		repo.run("sh", "-c", `git rm -q .wb-local.toml && git commit -qm none && dd if=/dev/null of=.wb-local.toml bs=1048576 seek=1024`)
		// Either command would need a gigabyte to read that file whole.
		for script, limit := range map[string]string{"wb-local land a": "64 KiB", "wb-local signal k - <.wb-local.toml": "1024 bytes"} {
			p := repo.start("sh", "-c", "exec "+script)
			require.Equal(t, 2, p.wait(), script)
			require.Contains(t, p.stderr.String(), limit)
			// On Linux a child's peak starts at its parent's, which an idle child shows.
			idle := repo.start("true")
			idle.wait()
			require.Less(t, p.peakBytes(), idle.peakBytes()+300<<20, script)
		}
	})
}

func (p *process) peakBytes() int64 {
	peak := p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		return peak * 1024
	}
	return peak
}
