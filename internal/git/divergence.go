package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// sourceTrailer names a commit that a squash or a rebase copied. Being in the
// target's history, it is known to every clone and outlives the commit itself.
const sourceTrailer = "Wb-Local-Source: "

// A Divergence is what a commit has and a target lacks.
type Divergence struct {
	repo   *Repo
	onto   Commit
	commit ObjectID

	fresh  []original // neither on the target nor copied to it; parents come first
	copied []ObjectID // the newest commits whose copies only the target has
}

// An original is a commit of a branch.
type original struct {
	Commit
	parents    []ObjectID
	parentTree ObjectID // of the first parent
	author     author
	message    message
}

func (o original) isMerge() bool { return len(o.parents) > 1 }

// Diverge compares commit with onto. It reads history back to where they
// forked, and no further.
func (r *Repo) Diverge(ctx context.Context, onto Commit, commit ObjectID) (*Divergence, error) {
	own, forks, err := r.originals(ctx, onto.ID, commit)
	if err != nil {
		return nil, err
	}
	d := &Divergence{repo: r, onto: onto, commit: commit, fresh: own}
	if len(forks) == 0 || slices.Equal(forks, []ObjectID{onto.ID}) {
		return d, nil
	}
	onlyOnTarget, err := r.sources(ctx, onto.ID, forks...)
	if err != nil {
		return nil, err
	}
	onTarget := onlyOnTarget
	if len(forks) > 1 { // the branch may have merged its own copies back in
		if onTarget, err = r.sourcesSinceOldest(ctx, onto.ID, forks); err != nil {
			return nil, err
		}
	}

	d.fresh = nil
	fresh := map[ObjectID]bool{}
	for _, o := range own {
		// A copy that was cherry-picked to the target does not vouch for the commits before it.
		if !onTarget[o.ID] || slices.ContainsFunc(o.parents, func(p ObjectID) bool { return fresh[p] }) {
			d.fresh, fresh[o.ID] = append(d.fresh, o), true
		} else if onlyOnTarget[o.ID] {
			d.copied = append(slices.DeleteFunc(d.copied, func(c ObjectID) bool { return slices.Contains(o.parents, c) }), o.ID)
		}
	}
	return d, nil
}

// InHistory reports whether the target has the commit, or a squashed or rebased
// copy of it. Its changes may have been edited or reverted since.
func (d *Divergence) InHistory() bool { return len(d.fresh) == 0 }

// originals returns the commits that onto lacks, parents first, and their parents that it has.
func (r *Repo) originals(ctx context.Context, onto, commit ObjectID) (own []original, forks []ObjectID, err error) {
	placeholders := []string{"%m", "%H", "%T", "%P", "%an", "%ae", "%ad", "%B", "%(trailers)"}
	out, err := r.shared.run(ctx, "rev-list", "--topo-order", "--reverse", "--boundary", "--no-commit-header", "--date=raw",
		"--encoding=UTF-8", "--format=%x00"+strings.Join(placeholders, "%x00"), string(commit), "^"+string(onto), "--")
	if err != nil {
		return nil, nil, err
	}
	trees := map[ObjectID]ObjectID{}
	for f := range slices.Chunk(strings.Split(out, "\x00")[1:], len(placeholders)) {
		o := original{
			Commit:  Commit{ID: ObjectID(f[1]), Tree: ObjectID(f[2])},
			parents: objectIDs(f[3]),
			author:  author{name: f[4], email: f[5], date: "@" + f[6]},
			message: splitMessage(f[7], f[8]),
		}
		if trees[o.ID] = o.Tree; f[0] == "-" {
			forks = append(forks, o.ID)
		} else {
			own = append(own, o)
		}
	}
	for i, o := range own {
		if len(o.parents) > 0 {
			own[i].parentTree = trees[o.parents[0]]
		}
	}
	return own, forks, nil
}

// sources returns the commits that were copied to tip after the given ones.
func (r *Repo) sources(ctx context.Context, tip ObjectID, after ...ObjectID) (map[ObjectID]bool, error) {
	out, err := r.shared.withStdin(revisions(tip, after)).run(ctx, "rev-list", "--stdin", "--no-commit-header",
		"--encoding=UTF-8", "--format=%B", "--fixed-strings", "--grep="+sourceTrailer)
	sources := map[ObjectID]bool{}
	for line := range strings.Lines(out) {
		if id, ok := strings.CutPrefix(line, sourceTrailer); ok {
			sources[ObjectID(strings.TrimSpace(id))] = true
		}
	}
	return sources, err
}

func (r *Repo) sourcesSinceOldest(ctx context.Context, tip ObjectID, forks []ObjectID) (map[ObjectID]bool, error) {
	args := []string{"merge-base", "--octopus"}
	for _, fork := range forks {
		args = append(args, string(fork))
	}
	oldest, err := r.shared.run(ctx, args...)
	if err != nil && !exitedWith(err, 1) { // with no common ancestor, all history counts
		return nil, err
	}
	return r.sources(ctx, tip, objectIDs(oldest)...)
}

// requireUnpublished fails if copying the fresh commits would copy some that
// target's upstream has, and so part the two for good.
func (d *Divergence) requireUnpublished(ctx context.Context, target Ref) error {
	upstream, err := d.repo.upstreamOrOrigin(ctx, target)
	if err != nil || upstream == "" {
		return err
	}
	out, err := d.repo.shared.run(ctx, "rev-list", "--ignore-missing", string(d.commit), "^"+string(d.onto.ID), "^"+string(upstream), "--")
	if err != nil {
		return err
	}
	unpublished := objectIDs(out)
	for _, o := range d.fresh {
		if !slices.Contains(unpublished, o.ID) {
			return fmt.Errorf("it would rewrite %s, which is already on %s; bring %s up to date with that first, or use the merge strategy",
				o.ID.Short(), strings.TrimPrefix(upstream.Short(), "refs/remotes/"), target.Short())
		}
	}
	return nil
}

// upstreamOrOrigin returns branch's upstream, else its namesake on origin, else nothing.
func (r *Repo) upstreamOrOrigin(ctx context.Context, branch Ref) (Ref, error) {
	namesake := originPrefix + branch.Short()
	out, err := r.shared.run(ctx, "for-each-ref", "--format=%(refname) %(upstream)", string(branch), namesake)
	for line := range strings.Lines(out) { // sorted, so the branch comes first
		switch name, upstream, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); {
		case name == string(branch) && upstream != "":
			return Ref(upstream), err
		case name == namesake:
			return Ref(name), err
		}
	}
	return "", err
}

func revisions(tip ObjectID, excluded []ObjectID) string {
	var lines strings.Builder
	fmt.Fprintln(&lines, tip)
	for _, id := range excluded {
		fmt.Fprintf(&lines, "^%s\n", id)
	}
	return lines.String()
}

func objectIDs(text string) (ids []ObjectID) {
	for id := range strings.FieldsSeq(text) {
		ids = append(ids, ObjectID(id))
	}
	return ids
}
