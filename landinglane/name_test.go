package landinglane

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCanonicalRepository(t *testing.T) {
	for want, spellings := range map[string][]string{
		"example.com/acme/app": {
			"https://example.com/acme/app", "https://example.com:443/acme/app.git/", "HTTPS://Example.COM//acme/%61pp",
			"https://token@example.com/acme/app", "https://ana:p@ss/w#o?rd@example.com/acme/app?access_token=x",
			"ssh://git@example.com:2222/acme/app.git", "git+ssh://example.com/acme/app", "git@example.com:acme/app.git",
			"example.com:/acme/app/.git", "ana:secret@example.com:acme/app", "ana:secret@example.com/acme/app",
			" git://example.com/acme/app\r\n",
		},
		"github.com/acme/app":  {"git@github.com:Acme/App.git", "ssh://git@ssh.github.com:443/acme/app", "github.com/Acme/app.git"},
		"example.com/Acme/a@b": {"https://example.com/Acme/a@b", "https://ana:secret@example.com/Acme/a@b", "https://example.com:8443/Acme/a@b"},
		"[::1]/app":            {"ssh://git@[::1]:22/app", "git@[::1]:app", "https://[::1]/app"},
		"/srv/app.git":         {"file:///srv/app.git", "/srv//app.git/"},
		"acme/app":             {"acme/app"},
	} {
		for _, spelling := range append(spellings, want) {
			require.Equal(t, want, canonicalRepository(spelling), spelling)
		}
	}
}

// Stored lanes are found by their ID, so it can never change.
func TestLaneIDIsStable(t *testing.T) {
	require.EqualValues(t, "example-com-acme-app-main-4b007c47c877df99f41f", LaneID("example.com/acme/app", "main"))
}

func FuzzLaneID(f *testing.F) {
	f.Add("../..", "主")
	f.Add("git@host:"+strings.Repeat("long/", 200), "-x")
	f.Add("]@[:", "")
	f.Fuzz(func(t *testing.T, repository, target string) {
		id := LaneID(repository, target)
		require.Regexp(t, `^[a-z0-9][a-z0-9-]{19,100}$`, id)
		require.NotEqual(t, id, LaneID(repository, target+"x"))
	})
}
