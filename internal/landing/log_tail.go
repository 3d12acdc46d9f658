package landing

import (
	"path/filepath"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/display"
)

// LogTail returns the last lines of a log, safe to show, or nothing if it cannot be
// read. The path comes from the store, where anyone could have named any file, so
// only a .log file inside the state directory is read.
func LogTail(home, path string, lines int) string {
	// Check worktrees are in there too, and a branch can put any link in one.
	home, badHome := filepath.EvalSymlinks(home)
	path, badPath := filepath.EvalSymlinks(path)
	inside, err := filepath.Rel(home, path)
	if badHome != nil || badPath != nil || err != nil || !filepath.IsLocal(inside) || filepath.Ext(path) != ".log" {
		return ""
	}
	tail, _ := check.Tail(path, lines)
	return display.Block(display.Redact(tail))
}
