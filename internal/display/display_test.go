package display_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/display"
)

func TestControlCharactersAreEscaped(t *testing.T) {
	require.Equal(t, `a\x1b[2J\n\t\u009b\u202e é�`, display.Line("a\x1b[2J\n\t\u009b\u202e é\x9b"))
	require.Equal(t, "a\n\tb\\rc\\a\n", display.Block("a\r\n\tb\rc\a\n"))
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"open postgres://ann:secret@db:5432/wb: refused": "open postgres://ann:xxxxx@db:5432/wb: refused",
		"postgres://ann:se/c@r%et@db/wb":                 "postgres://ann:xxxxx@db/wb",
		"postgres://db/wb?password=secret&sslmode=allow": "postgres://db/wb?password=xxxxx&sslmode=allow",
		"host=db password='se cret' user=ann":            "host=db password=xxxxx user=ann",
		"https://token@example.com/a.git":                "https://xxxxx@example.com/a.git",
		"https://token:x-oauth-basic@example.com/a.git":  "https://xxxxx@example.com/a.git",
		"ssh://git@example.com:22/a.git":                 "ssh://git@example.com:22/a.git",
	} {
		require.Equal(t, want, display.Redact(text))
	}
}
