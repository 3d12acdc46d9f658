package github

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseRemote(f *testing.F) {
	for _, seed := range []string{"git@github.com:o/r.git", "https://u:p@ghe.example:8443/o/r/", "ssh://h/../r", "/a/b", "h:o/r%2f.."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		// The name goes into the path of requests, and the host gets the token.
		if remote, ok := ParseRemote(address); ok {
			require.Regexp(t, `^[\w.-]+/[\w.-]+$`, remote.Name.String())
			require.NotContains(t, []string{remote.Name.Owner, remote.Name.Repo}, "..")
			require.NotRegexp(t, `[@/]`, remote.Host)
		}
	})
}
