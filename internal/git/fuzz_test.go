package git

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git/gittest"
)

// FuzzGitOutput has real git print a name in each form that we parse.
func FuzzGitOutput(f *testing.F) {
	for _, seed := range []string{"plain", "a b\t\"c\"", "line\n\nbreak", "-dash", ":(glob)*", "é\u202e", "H x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if strings.Contains(name, "/") || strings.HasPrefix(strings.ToLower(name), ".git") || os.WriteFile(filepath.Join(t.TempDir(), name), nil, 0o600) != nil {
			return // no file can have it
		}
		main := gittest.New(t, files{".gitkeep": ""})
		base, repo := head(main), open(t, main)
		other := main.Branch("other", files{name: "theirs"})

		changes, err := repo.Changes(t.Context(), base, head(other))
		require.NoError(t, err)
		require.Equal(t, []Change{{Path: name, Added: true}}, changes)

		main.Write(files{name: "ours"})
		uncommitted, err := repo.Uncommitted(t.Context())
		require.NoError(t, err)
		require.Equal(t, []string{name}, uncommitted)

		main.Commit(files{name: "ours"})
		var conflict *ConflictError
		_, _, err = mergeTree(t.Context(), repo.shared, head(main), head(other))
		require.ErrorAs(t, err, &conflict)
		require.Equal(t, []string{name}, conflict.Paths)
	})
}

func TestALargeFileIsCutShort(t *testing.T) {
	main := gittest.New(t, files{"large": strings.Repeat("x", 8*maxFile)})
	content, found, err := open(t, main).ReadFile(t.Context(), head(main), "large")
	require.NoError(t, err)
	require.True(t, found)
	require.InDelta(t, maxFile, len(content), maxFile/10)
}
