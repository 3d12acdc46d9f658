package main

import (
	"cmp"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/stretchr/testify/require"
)

var manDir = flag.String("man-dir", "", "keep the man pages in this directory")

// TestManPages also writes the pages for a release. A test is the one other program
// that can see the commands, and it keeps the Markdown converter out of the binary.
func TestManPages(t *testing.T) {
	root := newRootCommand(&app{stdout: io.Discard, stderr: io.Discard})
	root.DisableAutoGenTag = true
	helpAsMarkdown(root)
	dir := cmp.Or(*manDir, t.TempDir())
	require.NoError(t, doc.GenManTree(root, &doc.GenManHeader{Source: "wb-local", Manual: "wb-local manual"}, dir))

	for page, want := range map[string]string{
		"wb-local.1":          "\n4    the check failed\n",
		"wb-local-land.1":     "--take-over-lane",
		"wb-local-lane-run.1": "wb-local lane run --wait 5m -- ./deploy.sh",
	} {
		content, err := os.ReadFile(filepath.Join(dir, page))
		require.NoError(t, err)
		require.Contains(t, string(content), want)
	}
}

var indentedLines = regexp.MustCompile(`(?m)(^  .*\n?)+`)

// helpAsMarkdown makes code blocks of indented lines, which would be run together.
func helpAsMarkdown(cmd *cobra.Command) {
	cmd.Long = indentedLines.ReplaceAllStringFunc(cmd.Long, func(block string) string {
		return "\n" + regexp.MustCompile(`(?m)^  `).ReplaceAllString(block, "    ") + "\n"
	})
	for _, child := range cmd.Commands() {
		helpAsMarkdown(child)
	}
}
