package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAHookThatWouldRunCountsAsPresent(t *testing.T) {
	for _, c := range []struct {
		text string
		mode os.FileMode
		want State
	}{{PrePush.Line(), 0o700, Present}, {"# " + PrePush.Line(), 0o700, Foreign}, {PrePush.Line(), 0o600, Foreign}} {
		path := filepath.Join(t.TempDir(), "hook")
		require.NoError(t, os.WriteFile(path, []byte(c.text), c.mode))
		state, err := install(PrePush, path)
		require.NoError(t, err)
		require.Equal(t, c.want, state, c)
	}
}

func TestTheOfferedLineLetsThoseWithoutWbLocalThrough(t *testing.T) {
	sh := exec.Command("/bin/sh", "-ec", PreCommit.Line())
	sh.Env = []string{"PATH=" + t.TempDir()}
	require.NoError(t, sh.Run())
}
