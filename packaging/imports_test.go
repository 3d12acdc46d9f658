// Package packaging_test checks what users of the module get.
package packaging_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/wb-local/wb-local/"

// linked lists every package that a program with these imports would link.
func linked(t *testing.T, imports ...string) string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps")
	for _, path := range imports {
		list.Args = append(list.Args, module+path)
	}
	var stderr strings.Builder
	list.Stderr = &stderr
	out, err := list.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

func TestOneDriverDoesNotLinkTheOther(t *testing.T) {
	footprints := map[string][]string{
		"driver/sqlite":   {module + "driver/sqlite", "modernc.org/sqlite", "riverdriver/riversqlite"},
		"driver/postgres": {module + "driver/postgres", "github.com/jackc/pgx", "riverdriver/riverpgxv5"},
	}
	for chosen := range footprints {
		t.Run(chosen, func(t *testing.T) {
			packages := linked(t, "engine", "landinglane", "testsuite", chosen)
			for driver, footprint := range footprints {
				for _, path := range footprint {
					require.Equal(t, driver == chosen, strings.Contains(packages, path), "is %s linked?", path)
				}
			}
		})
	}
}

func TestTheBinaryLinksNoBuildOrTestTools(t *testing.T) {
	packages := linked(t, "cmd/wb-local")
	require.Contains(t, packages, "github.com/spf13/cobra\n")
	for _, path := range []string{"cobra/doc", "go-md2man", "chromedp", "fakegithub"} {
		require.NotContains(t, packages, path)
	}
}
