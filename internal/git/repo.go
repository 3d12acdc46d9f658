package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// ErrNotRepository means that a directory is outside any repository that git will use.
	ErrNotRepository = errors.New("not inside a git repository")
	// ErrUnsupportedGit means that git is missing or too old.
	ErrUnsupportedGit = errors.New("git 2.38 or newer is needed")
	// ErrUnknownRemote means that the clone has no remote of a given name.
	ErrUnknownRemote = errors.New("no such remote")
)

// A Repo is a clone, seen from one of its worktrees.
type Repo struct {
	CommonDir string // the git directory that all worktrees share
	Root      string // the top of the caller's worktree; empty in a bare repository

	env    []string
	shared command // needs no worktree, so it outlives the caller's
	caller command // sees the caller's HEAD and configuration
}

// Open finds the repository that contains dir.
func Open(ctx context.Context, dir string) (*Repo, error) {
	// --show-toplevel comes last because it fails where there is no worktree.
	out, err := command{dir: dir, env: os.Environ()}.line(ctx, "rev-parse", "--local-env-vars",
		"--path-format=absolute", "--git-common-dir", "--git-dir", "--show-toplevel")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%w, and there is none on PATH; install it", ErrUnsupportedGit)
	}
	if err != nil && !exitedWith(err, 128) {
		return nil, err
	}
	lines := strings.Split(out, "\n")
	first := slices.IndexFunc(lines, filepath.IsAbs)
	if first < 0 || len(lines) < first+2 {
		if err := RequireVersion(ctx); err != nil {
			return nil, err
		}
		if err != nil && !strings.Contains(err.Error(), "not a git repository") {
			return nil, fmt.Errorf("%w that git accepts (%w)", ErrNotRepository, err)
		}
		return nil, fmt.Errorf("%w; run this in a checkout", ErrNotRepository)
	}
	paths := lines[first:]
	r := &Repo{CommonDir: paths[0], env: neutralEnv(lines[:first])}
	r.shared = command{dir: r.CommonDir, env: r.env, options: []string{"--git-dir=" + r.CommonDir}}
	r.caller = r.shared
	if len(paths) > 2 {
		r.Root = paths[2]
		r.caller = command{dir: r.Root, env: r.env, options: []string{"--git-dir=" + paths[1]}}
	}
	return r, nil
}

// neutralEnv drops what a calling hook or shell set for its own worktree and commit.
func neutralEnv(repositoryVars []string) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repositoryVars, name) || name == "GIT_LFS_SKIP_SMUDGE" ||
			strings.HasPrefix(name, "GIT_AUTHOR_") || strings.HasSuffix(name, "_PATHSPECS")
	})
}

// in runs git at the top of a worktree. If that has lost its .git file, git
// must fail, not walk up into a repository that happens to surround it.
func (r *Repo) in(worktree string) command {
	return command{dir: worktree, env: r.env, options: []string{"--literal-pathspecs"}}.
		withEnv("GIT_CEILING_DIRECTORIES=" + filepath.Dir(worktree))
}

// RequireVersion fails unless git can merge without a worktree.
func RequireVersion(ctx context.Context) error {
	out, err := command{env: os.Environ()}.line(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(out, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return fmt.Errorf("%w, but this is %s; upgrade it", ErrUnsupportedGit, out)
	}
	return nil
}

// Name returns the repository that this clone's lanes belong to: the push URL of
// remote, or of origin if remote is empty, or else this host and git directory.
// It holds no password.
func (r *Repo) Name(ctx context.Context, remote string) (string, error) {
	const noSuchRemote = 2
	named := remote != ""
	if !named {
		remote = "origin"
	}
	address, err := r.shared.line(ctx, "remote", "get-url", "--push", "--", remote)
	switch {
	case exitedWith(err, noSuchRemote) && named:
		return "", fmt.Errorf("%w: %q; see git remote -v", ErrUnknownRemote, remote)
	case exitedWith(err, noSuchRemote):
		return onThisHost(r.CommonDir)
	case err != nil:
		return "", err
	}
	if scheme, _, ok := strings.Cut(address, "://"); ok {
		parsed, err := url.Parse(address)
		if err != nil { // not wrapped: it quotes the URL, password and all
			return "", fmt.Errorf("the URL of remote %q is malformed; mend it with git remote set-url", remote)
		}
		if scheme != "file" {
			parsed.User, parsed.RawQuery = nil, ""
			return parsed.String(), nil
		}
		address = parsed.Path
	} else if host, _, ok := strings.Cut(address, ":"); ok && !strings.Contains(host, "/") {
		return address, nil
	}
	if !filepath.IsAbs(address) {
		address = filepath.Join(r.top(), address)
	}
	return onThisHost(address)
}

func onThisHost(path string) (string, error) {
	host, err := os.Hostname()
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return host + ":" + path, err
}
