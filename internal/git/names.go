package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// An ObjectID is the full id of a commit or tree.
type ObjectID string

// Short abbreviates the id for people.
func (id ObjectID) Short() string { return string(id[:min(len(id), 10)]) }

// A Commit is a commit's id with that of its tree.
type Commit struct{ ID, Tree ObjectID }

// A Ref is a full name, such as refs/heads/main.
type Ref string

const branchPrefix = "refs/heads/"

// BranchRef accepts both main and refs/heads/main.
func BranchRef(name string) Ref { return Ref(branchPrefix + strings.TrimPrefix(name, branchPrefix)) }

// Short returns a branch's name as people type it.
func (ref Ref) Short() string { return strings.TrimPrefix(string(ref), branchPrefix) }

var (
	// ErrUnknownBranch means that the clone has no local branch of a given name.
	ErrUnknownBranch = errors.New("no such branch")
	// ErrNoDefaultBranch means that nothing singles out one branch as the default.
	ErrNoDefaultBranch = errors.New("cannot tell the default branch: origin has no HEAD, and there is not exactly one of main and master")
	// ErrDetached means that the caller is on no branch.
	ErrDetached = errors.New("no branch is checked out here")
)

// A Branch is a local branch at one moment.
type Branch struct {
	Ref Ref // for a symbolic ref, the branch that it points to
	Tip Commit
}

// Branches is a snapshot of local branches.
type Branches struct {
	byRef      map[Ref]Branch
	originHead Ref
}

const (
	originPrefix = "refs/remotes/origin/"
	originHead   = originPrefix + "HEAD"
)

// Branches reads every local branch, with one process.
func (r *Repo) Branches(ctx context.Context) (Branches, error) {
	return r.readBranches(ctx, branchPrefix, originHead)
}

// Branch reads one local branch.
func (r *Repo) Branch(ctx context.Context, ref Ref) (Branch, error) {
	branches, err := r.readBranches(ctx, string(ref))
	if err != nil {
		return Branch{}, err
	}
	return branches.Find(ref)
}

// DefaultBranch is [Branches.Default] for a caller that needs nothing else.
func (r *Repo) DefaultBranch(ctx context.Context) (Ref, error) {
	branches, err := r.readBranches(ctx, branchPrefix+"main", branchPrefix+"master", originHead)
	if err != nil {
		return "", err
	}
	return branches.Default()
}

// readBranches matches whole names afterwards, because rev-parse would accept a
// tag in place of a missing branch.
func (r *Repo) readBranches(ctx context.Context, patterns ...string) (Branches, error) {
	out, err := r.shared.run(ctx, append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(tree) %(symref)"}, patterns...)...)
	branches := Branches{byRef: map[Ref]Branch{}}
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		if len(fields) != 4 {
			continue
		}
		name, pointsTo := Ref(fields[0]), fields[3]
		branch := Branch{Ref: name, Tip: Commit{ID: ObjectID(fields[1]), Tree: ObjectID(fields[2])}}
		if pointsTo != "" {
			branch.Ref = Ref(pointsTo)
		}
		if name != originHead {
			branches.byRef[name] = branch
		} else if short, ok := strings.CutPrefix(pointsTo, originPrefix); ok {
			branches.originHead = BranchRef(short)
		}
	}
	return branches, err
}

// Find returns the branch of exactly that name.
func (b Branches) Find(ref Ref) (Branch, error) {
	branch, ok := b.byRef[ref]
	if !ok {
		return Branch{}, fmt.Errorf("%w: %q; git branch lists the local ones", ErrUnknownBranch, ref.Short())
	}
	return branch, nil
}

// Default returns the local name of origin's HEAD, else whichever one of main and master exists.
func (b Branches) Default() (Ref, error) {
	main, hasMain := b.byRef[BranchRef("main")]
	master, hasMaster := b.byRef[BranchRef("master")]
	switch {
	case b.originHead != "":
		return b.originHead, nil
	case hasMain && (!hasMaster || master.Ref == main.Ref):
		return main.Ref, nil
	case hasMaster && !hasMain:
		return master.Ref, nil
	}
	return "", ErrNoDefaultBranch
}

// CurrentBranch returns the branch of the caller's worktree.
func (r *Repo) CurrentBranch(ctx context.Context) (Ref, error) {
	name, err := r.caller.line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if exitedWith(err, 1) {
		return "", ErrDetached
	}
	return Ref(name), err
}
