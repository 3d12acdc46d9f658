package landinglane

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRemoteURL(f *testing.F) {
	f.Add("git@example.com:a/b.git", "p@ss/w:rd")
	f.Add("ssh://[::1]:22/../x?y", "")
	f.Fuzz(func(t *testing.T, address, password string) {
		require.Regexp(t, `^[a-z0-9][a-z0-9-]{19,110}$`, string(LaneID(address, password)))

		withPassword := url.URL{Scheme: "https", User: url.UserPassword("user", password), Host: "example.com", Path: "/a/b.git"}
		require.Equal(t, nameOf("git@example.com:a/b", "main"), nameOf(withPassword.String(), "refs/heads/main"))
	})
}
