package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	answerLimit = 30 * time.Second // for a remote to name its tip
	fetchLimit  = 15 * time.Minute
)

// A RemoteError means that a remote gave no usable answer. After a push, its outcome is unknown.
type RemoteError struct {
	Remote string
	Err    error
}

func (e *RemoteError) Error() string { return fmt.Sprintf("cannot use remote %s: %v", e.Remote, e.Err) }
func (e *RemoteError) Unwrap() error { return e.Err }

// A Remote is the one repository that pushes to a named remote reach.
type Remote struct {
	repo    *Repo
	name    string
	address string // may hold a password

	// What git is given: the name where that will do, since settings and hooks go by it.
	readAs, pushAs string
}

// Remote looks a remote up. It uses no network, and fails with a [RemoteError].
func (r *Repo) Remote(ctx context.Context, name string) (Remote, error) {
	remote := Remote{repo: r, name: name, readAs: name, pushAs: name}
	var err error
	if remote.address, err = r.shared.line(ctx, "remote", "get-url", "--push", "--all", "--", name); err != nil {
		return remote, remote.unusable(ctx, err)
	}
	if strings.Contains(remote.address, "\n") {
		return remote, remote.unusable(ctx, errors.New("it has several push URLs, which cannot move as one; land on a remote that has one"))
	}
	if fetchURL, _ := r.shared.line(ctx, "remote", "get-url", "--", name); fetchURL != remote.address {
		remote.readAs = remote.address
	}
	// A push by name also moves what the branch is fetched into. In a mirror
	// that is a local branch, which would leave its commits and checkouts behind.
	if refspecs, _ := r.shared.run(ctx, "config", "--get-all", "remote."+name+".fetch"); strings.Contains(refspecs, ":"+branchPrefix) || strings.Contains(refspecs, ":refs/*") {
		remote.pushAs = remote.address
	}
	return remote, nil
}

// Tip asks the remote for a branch's tip, and fetches it if the clone lacks it.
// It writes no ref, so any number can run at once; pin the commit to keep it.
func (r Remote) Tip(ctx context.Context, branch Ref) (Commit, error) {
	git := r.fromClone()
	said, err := r.talk(ctx, git, answerLimit, "ls-remote", "--", r.readAs, string(branch))
	if err != nil {
		return Commit{}, r.unusable(ctx, err)
	}
	var tip Commit
	for line := range strings.Lines(said.stdout) { // ls-remote also lists names that only end so
		if id, found := strings.CutSuffix(line, "\t"+string(branch)+"\n"); found {
			tip.ID = ObjectID(id)
		}
	}
	if tip.ID == "" {
		return tip, fmt.Errorf("%w: %q on %s; push it there first", ErrUnknownBranch, branch.Short(), r.name)
	}
	// Given an id whose history is all here, git does not connect.
	if _, err := r.talk(ctx, git, fetchLimit, "fetch", "--quiet", "--refmap=", "--no-tags", "--no-prune", "--no-write-fetch-head",
		"--no-auto-maintenance", "--no-recurse-submodules", "--", r.readAs, string(tip.ID)); err != nil {
		return Commit{}, r.unusable(ctx, err)
	}
	tree, err := r.repo.shared.line(ctx, "rev-parse", "--verify", "--end-of-options", string(tip.ID)+"^{tree}")
	return Commit{ID: tip.ID, Tree: ObjectID(tree)}, err
}

// TrackedTip returns a remote's branch as the last git fetch or push left it.
func (r *Repo) TrackedTip(ctx context.Context, remote string, branch Ref) (Commit, error) {
	tracking := Ref("refs/remotes/" + remote + "/" + branch.Short())
	tracked, err := r.Branch(ctx, tracking)
	return tracked.Tip, err
}

// PushHooks returns the directory of the person's pre-push hook, or "" if there is none.
// A relative core.hooksPath often names untracked files, which only the main checkout has.
func (r *Repo) PushHooks(ctx context.Context) (string, error) {
	for _, dir := range []string{r.Root, r.top()} {
		if !exists(dir) {
			continue
		}
		git := r.in(dir)
		git.hooks = true
		hooks, err := git.line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
		if err != nil {
			return "", err
		}
		if unix.Access(filepath.Join(hooks, "pre-push"), unix.X_OK) == nil {
			return hooks, nil
		}
	}
	return "", nil
}

// A Hook is a pre-push hook with the place to run it: a checkout of what is pushed.
type Hook struct {
	Dir string // from [Repo.PushHooks]
	In  *Worktree
}

// Rehearse does all of a push short of sending it: it logs in, tests the lease
// and runs the hook, if one is given. So however it fails, the branch did not move.
func (r Remote) Rehearse(ctx context.Context, swap Swap, hook *Hook, limit time.Duration) error {
	git := r.fromClone()
	if hook != nil {
		git = r.repo.in(hook.In.Dir)
		git.hooks, git.options = true, []string{"-c", "core.hooksPath=" + hook.Dir}
		if path := filepath.Join(r.repo.top(), r.address); !filepath.IsAbs(r.address) && exists(path) {
			git.options = append(git.options, "-c", "url."+path+".insteadOf="+r.address)
		}
	}
	err := r.push(ctx, git, swap, limit, "--dry-run")
	if unusable, ok := errors.AsType[*RemoteError](err); ok {
		if hook != nil && exitedWith(err, 1) {
			err = fmt.Errorf("the pre-push hook refused: %w", unusable.Err)
		}
		return &RefusedError{err}
	}
	return err
}

// Push moves the remote's branch if it is still at swap.Old, and runs no hook:
// [Remote.Rehearse] has. With [ErrMoved] or a [RefusedError], this push did not
// move it. After any other error it may have, or may yet; repeating it is safe.
func (r Remote) Push(ctx context.Context, swap Swap, limit time.Duration) error {
	return r.push(ctx, r.fromClone(), swap, limit)
}

func (r Remote) push(ctx context.Context, git command, swap Swap, limit time.Duration, flags ...string) error {
	// A lease alone would let the branch rewind.
	if forward, err := r.repo.IsAncestor(ctx, swap.Old, swap.New); err != nil {
		return err
	} else if !forward {
		return &RefusedError{fmt.Errorf("%s does not descend from %s", swap.New.Short(), swap.Old.Short())}
	}
	refspec := fmt.Sprintf("%s:%s", swap.New, swap.Branch)
	said, err := r.talk(ctx, git, limit, slices.Concat([]string{"push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no",
		fmt.Sprintf("--force-with-lease=%s:%s", swap.Branch, swap.Old)}, flags, []string{"--", r.pushAs, refspec})...)
	if err == nil {
		return nil
	}
	// The exit code is the same for every refusal.
	_, verdict, _ := strings.Cut(said.stdout, "!\t"+refspec+"\t")
	verdict, _, _ = strings.Cut(verdict, "\n")
	if strings.HasPrefix(verdict, "[rejected]") {
		return ErrMoved
	}
	if why, refused := strings.CutPrefix(verdict, "[remote rejected] "); refused {
		return &RefusedError{fmt.Errorf("%s refused the push %s: %s", r.name, why, lastLines(said.stderr))}
	}
	return r.unusable(ctx, err)
}

// fromClone runs git where a relative URL starts.
func (r Remote) fromClone() command {
	git := r.repo.shared
	git.dir = r.repo.top()
	return git
}

// top is the main checkout, or the git directory of a clone that has none.
func (r *Repo) top() string { return strings.TrimSuffix(r.CommonDir, "/.git") }

// unusable does not blame the remote for the caller's giving up.
func (r Remote) unusable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return &RemoteError{Remote: r.name, Err: err}
}
