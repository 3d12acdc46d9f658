package git

import (
	"context"
	"fmt"
	"strings"
)

const maxFile = 1 << 20

// ReadFile returns the file at path in a commit or tree, following symbolic
// links inside it, and reports whether there is one. It is for small files, and
// cuts any other short at maxFile.
func (r *Repo) ReadFile(ctx context.Context, id ObjectID, path string) (content []byte, found bool, err error) {
	git := r.shared.withStdin(fmt.Sprintf("%s:%s\n", id, path))
	git.limit = maxFile
	out, err := git.run(ctx, "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	header, body, _ := strings.Cut(out, "\n")
	if err != nil || header != "blob" {
		return nil, false, err
	}
	return []byte(strings.TrimSuffix(body, "\n")), true, nil
}

// HasCommit reports whether the clone still has a commit.
func (r *Repo) HasCommit(ctx context.Context, id ObjectID) (bool, error) {
	kind, err := r.shared.withStdin(string(id)+"\n").line(ctx, "cat-file", "--batch-check=%(objecttype)")
	return kind == "commit", err
}

// IsAncestor reports whether ancestor is in the history of commit, or is commit.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, commit ObjectID) (bool, error) {
	if ancestor == commit {
		return true, nil
	}
	_, err := r.shared.run(ctx, "merge-base", "--is-ancestor", "--end-of-options", string(ancestor), string(commit))
	if exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// A Change is a path that differs between two trees.
type Change struct {
	Path      string
	Added     bool
	Deleted   bool
	Submodule bool // on both sides
}

// Changes compares two commits.
func (r *Repo) Changes(ctx context.Context, from, to ObjectID) ([]Change, error) {
	fields, err := r.shared.list(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none",
		"--end-of-options", string(from), string(to))
	var changes []Change
	for ; len(fields) >= 2; fields = fields[2:] {
		changes = append(changes, Change{
			Path:      fields[1],
			Added:     strings.HasSuffix(fields[0], " A"),
			Deleted:   strings.HasSuffix(fields[0], " D"),
			Submodule: strings.HasPrefix(fields[0], ":160000 160000 "),
		})
	}
	return changes, err
}

// LastChange returns the newest commit on tip's own line that is not in other
// and changed one of paths, with its subject. The id is empty if there is none.
func (r *Repo) LastChange(ctx context.Context, tip, other ObjectID, paths []string) (id ObjectID, subject string, err error) {
	args := []string{"rev-list", "-1", "--first-parent", "--no-commit-header", "--format=%H %s", string(tip), "--"}
	out, err := r.shared.withEnv("GIT_LITERAL_PATHSPECS=1").line(ctx, append(args, paths[:min(len(paths), pathsPerCall)]...)...)
	if err != nil || out == "" {
		return "", "", err
	}
	name, subject, _ := strings.Cut(out, " ")
	// Excluding other in the walk would hide a merge whose first parent it contains.
	if shared, err := r.IsAncestor(ctx, ObjectID(name), other); err != nil || shared {
		return "", "", err
	}
	return ObjectID(name), subject, nil
}

// pathsPerCall keeps a command line within the limits of Linux and macOS.
const pathsPerCall = 200
