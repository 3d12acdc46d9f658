package git

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// Pins are private refs that keep commits from gc. All worktrees share them.
type Pins struct {
	repo   *Repo
	prefix string
}

// Pins returns the pins of one namespace, which must be valid within a ref's name.
func (r *Repo) Pins(namespace string) Pins {
	return Pins{repo: r, prefix: "refs/wb-local/" + namespace + "/"}
}

// Set pins each commit under its name.
func (p Pins) Set(ctx context.Context, commits map[string]ObjectID) error {
	var script strings.Builder
	for name, commit := range commits {
		fmt.Fprintf(&script, "update %s%s %s\n", p.prefix, name, commit)
	}
	return p.apply(ctx, script.String())
}

// Remove drops pins, whether or not they exist.
func (p Pins) Remove(ctx context.Context, names []string) error {
	var script strings.Builder
	for _, name := range names {
		fmt.Fprintf(&script, "delete %s%s\n", p.prefix, name)
	}
	return p.apply(ctx, script.String())
}

func (p Pins) apply(ctx context.Context, script string) error {
	if script == "" {
		return nil
	}
	git := p.repo.shared.withStdin(script)
	_, err := git.run(ctx, "update-ref", "--no-deref", "--stdin")
	if exitedWith(err, fatal) && outwaitLocks(ctx, filepath.Join(p.repo.CommonDir, p.prefix)) {
		_, err = git.run(ctx, "update-ref", "--no-deref", "--stdin")
	}
	return err
}

// List returns the names of all pins.
func (p Pins) List(ctx context.Context) ([]string, error) { return p.names(ctx) }

// Containing returns the names of the pins that have commit in their history.
func (p Pins) Containing(ctx context.Context, commit ObjectID) ([]string, error) {
	return p.names(ctx, "--contains="+string(commit))
}

func (p Pins) names(ctx context.Context, filters ...string) ([]string, error) {
	out, err := p.repo.shared.run(ctx, append([]string{"for-each-ref", "--format=%(refname:lstrip=-1)", p.prefix}, filters...)...)
	return strings.Fields(out), err
}
