package settings_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/settings"
)

func TestDefaults(t *testing.T) {
	for _, content := range []string{"", "\ufeff", "# nothing\n", `check = " "`} {
		got, err := settings.Parse([]byte(content))
		require.NoError(t, err)
		require.Equal(t, settings.Settings{Strategy: settings.Merge, CheckTimeout: 30 * time.Minute, Batch: 64, Parallel: 1}, got)
	}
}

func TestEveryKeyHoweverTheFileWasSaved(t *testing.T) {
	const clean = `target = "trunk"
remote = "origin"
strategy = "squash"

setup = "npm ci"
check = """
make lint
make test
"""
check_timeout = "90s"
check_retries = 2
keep = ["node_modules/", "./build/cache"]
env = ["DATABASE_URL"]
batch = 8
parallel = 3
after_land = 'make deploy'
shared = true
`
	want := settings.Settings{
		Target: "trunk", Remote: "origin", Strategy: settings.Squash,
		Setup: "npm ci", Check: "make lint\nmake test\n", CheckTimeout: 90 * time.Second, CheckRetries: 2,
		Keep: []string{"node_modules", "build/cache"}, Env: []string{"DATABASE_URL"},
		Batch: 8, Parallel: 3, AfterLand: "make deploy", Shared: true,
	}
	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		got, err := settings.Parse([]byte(content))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for mistake, want := range map[string]string{
		`chekc = "x"`:             `unknown key "chekc"; did you mean "check"?`,
		`Check = "x"`:             `did you mean "check"?`,
		`check-timeout = "1m"`:    `did you mean "check_timeout"?`,
		"[queue]\nbatch = 1":      `unknown key "queue"; the keys are after_land, batch,`,
		`check = ["a", "b"]`:      `check must be a string, such as "make test"`,
		`check.run = "x"`:         `check must be a string`,
		`check = "\u0000"`:        `NUL`,
		`check = make test`:       `not valid TOML`,
		`target = "again"`:        `not valid TOML`,
		`check_timeout = 30`:      `check_timeout must be a string, such as "30m"`,
		`check_timeout = "0s"`:    `above zero`,
		`check_retries = -1`:      `from 0 to 100`,
		`batch = 0`:               `from 1 to 10000`,
		`parallel = "2"`:          `without quotes`,
		`shared = "yes"`:          `true or false`,
		`strategy = "octopus"`:    `not "octopus"`,
		`keep = "target"`:         `keep must be a list of strings`,
		`keep = ["a/../../b"]`:    `inside the worktree`,
		`keep = ["/var/cache"]`:   `inside the worktree`,
		`keep = [""]`:             `inside the worktree`,
		`keep = [".git/hooks"]`:   `inside the worktree`,
		`env = ["TOKEN=hunter2"]`: `without values`,
	} {
		_, err := settings.Parse([]byte("\ufefftarget = 'main'\r\n\r\n" + mistake + "\r\n"))
		require.ErrorContains(t, err, ".wb-local.toml line 3: ", mistake)
		require.ErrorContains(t, err, want, mistake)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSizeLimit(t *testing.T) {
	_, err := settings.Parse([]byte(strings.Repeat("#", settings.MaxSize)))
	require.NoError(t, err)
	_, err = settings.Parse([]byte(strings.Repeat("#", settings.MaxSize+1)))
	require.ErrorContains(t, err, "over 64 KiB")
}
