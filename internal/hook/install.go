// Package hook is the git hooks that keep a direct commit or push off the target
// while someone else holds its lane.
//
// They prevent accidents and are no lock: git can skip them, and the lane may be
// taken just after they have looked. No promise of a landing depends on them.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Name is git's name for a hook.
type Name string

// The hooks that guard the target.
const (
	PreCommit      Name = "pre-commit"
	PreMergeCommit Name = "pre-merge-commit"
	PrePush        Name = "pre-push"
)

// Names lists every hook.
func Names() []Name { return []Name{PreCommit, PreMergeCommit, PrePush} }

func (n Name) command() string { return "wb-local hook " + string(n) }

func (n Name) call() string { return n.command() + ` "$@" || exit` }

// Line is what a shell script needs to act as this hook. Like the whole script,
// it lets people who lack wb-local through: a hooks directory may be shared.
func (n Name) Line() string { return "! command -v wb-local >/dev/null || " + n.call() }

func (n Name) script() string {
	return `#!/bin/sh
# Written by wb-local init --hook. To undo that, delete this file.
if ! command -v wb-local >/dev/null; then
	echo "wb-local is not on PATH, so the target's lane was not checked" >&2
	exit 0
fi
` + n.call() + "\n"
}

// State is what Install did about a hook.
type State string

// A hook that was there stays as it is, whether or not it calls wb-local.
const (
	Written State = "written"
	Present State = "present"
	Foreign State = "foreign" // it does not call wb-local, or git cannot run it
)

// A File is one hook on disk.
type File struct {
	Name  Name   `json:"name"`
	Path  string `json:"path"`
	State State  `json:"state"`
}

// Install writes each hook that the worktree at root lacks, where its git looks for it.
func Install(ctx context.Context, root string) ([]File, error) {
	// Not through package git, which hides core.hooksPath from the commands that it runs.
	ask := exec.CommandContext(ctx, "git", "rev-parse", "--path-format=absolute", "--git-path", "hooks")
	ask.Dir = root
	out, err := ask.Output()
	if err != nil {
		return nil, fmt.Errorf("ask git where hooks belong: %w; check core.hooksPath", err)
	}
	dir := strings.TrimSuffix(string(out), "\n")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("%s cannot hold hooks (%w); check core.hooksPath", dir, err)
	}

	var files []File
	for _, name := range Names() {
		file := File{Name: name, Path: filepath.Join(dir, string(name))}
		if file.State, err = install(name, file.Path); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func install(name Name, path string) (State, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o777)
	if errors.Is(err, fs.ErrExist) {
		if calls(path, name) {
			return Present, nil
		}
		return Foreign, nil
	} else if err != nil {
		return "", err
	}
	_, err = file.WriteString(name.script())
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return Written, err
}

func calls(path string, name Name) bool {
	if info, err := os.Stat(path); err != nil || info.Mode()&0o100 == 0 {
		return false
	}
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if code, _, _ := strings.Cut(line, "#"); strings.Contains(code, name.command()) {
			return true
		}
	}
	return false
}
