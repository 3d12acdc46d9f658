// Package detect proposes settings for a project, from the manifests and lock
// files at its root. It runs none of the project's commands, and those that it
// proposes leave lock files as they are.
package detect

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wb-local/wb-local/internal/settings"
)

// A Proposal is settings for the toolchains that were found, if any.
type Proposal struct {
	Toolchains []string `json:"toolchains"`
	settings.Draft
}

// Propose looks at the worktree whose top is root. A check sees only what is
// committed, so untracked files count only while the tracked ones tell nothing.
func Propose(ctx context.Context, root string) (proposal Proposal, err error) {
	for _, which := range [][]string{{"--cached"}, {"--cached", "--others", "--exclude-standard"}} {
		listing, err := exec.CommandContext(ctx, "git", append([]string{"-C", root, "ls-files", "-z"}, which...)...).Output()
		if err != nil {
			return proposal, fmt.Errorf("list the project's files: %w", err)
		}
		if proposal = (project{root, strings.Split(string(listing), "\x00")}).propose(); len(proposal.Toolchains) > 0 {
			break
		}
	}
	return proposal, nil
}

type project struct {
	root  string
	files []string
}

// A recipe is how one toolchain checks a project. It is zero for a project of another kind.
type recipe struct{ toolchain, setup, check, keep string }

func (p project) propose() Proposal {
	recipes := slices.DeleteFunc([]recipe{p.golang(), p.rust(), p.node(), p.python()}, func(r recipe) bool { return r.check == "" })
	// A Makefile beside a manifest mostly wraps it, and often formats or generates as well.
	if r := p.makefile(); len(recipes) == 0 && r.check != "" {
		recipes = append(recipes, r)
	}
	proposal := Proposal{Toolchains: []string{}, Draft: settings.Draft{Keep: []string{}}}
	for _, r := range recipes {
		proposal.Toolchains = append(proposal.Toolchains, r.toolchain)
		proposal.Setup, proposal.Check = both(proposal.Setup, r.setup), both(proposal.Check, r.check)
		if r.keep != "" {
			proposal.Keep = append(proposal.Keep, r.keep)
		}
	}
	return proposal
}

// both joins two commands, of which either may be empty.
func both(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + " && " + second
}

// has reports whether the project has any of the files.
func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(p.files, name) })
}

// read returns the text of those of the files that the project has.
func (p project) read(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		if content, err := os.ReadFile(filepath.Join(p.root, name)); err == nil && p.has(name) {
			text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(content))
			all.WriteString(text + "\n")
		}
	}
	return all.String()
}
