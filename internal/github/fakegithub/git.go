package fakegithub

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const branchRefs = "refs/heads/"

// GitDir is the bare repository. Git can clone it and push to it, but such a push
// sends no webhook and moves no pull request's head.
func (r *Repo) GitDir() string {
	defer r.hub.lock()()
	r.hub.disk.flush()
	return r.dir
}

func (r *Repo) initBare() {
	// Without gc, every ref stays a file, which tip reads.
	r.hub.disk.write(filepath.Join(r.dir, "config"), "[core]\nbare = true\n[gc]\nauto = 0\n[receive]\nautogc = false\n")
	r.hub.disk.write(filepath.Join(r.dir, "objects", "info", "alternates"), must(filepath.Abs(r.hub.objects.dir))+"\n")
	r.hub.disk.write(filepath.Join(r.dir, "HEAD"), "ref: "+branchRefs+r.settings.DefaultBranch+"\n")
}

func (r *Repo) git(args ...string) (string, error) {
	r.hub.disk.flush()
	cmd := exec.Command("git", append([]string{"--git-dir", r.dir}, args...)...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	return string(out), err
}

func (r *Repo) writeRef(ref string, to *commit) {
	r.hub.disk.write(filepath.Join(r.dir, ref), to.sha+"\n")
}

// tip is nil if there is no such branch. It reads the disk, so it sees what git itself has pushed.
func (r *Repo) tip(branch string) *commit {
	if !filepath.IsLocal(branch) {
		return nil
	}
	sha, found := r.hub.disk.read(filepath.Join(r.dir, branchRefs, branch))
	if !found {
		return nil
	}
	return r.commit(strings.TrimSpace(sha))
}

// resolve finds a commit by SHA or branch, or returns nil.
func (r *Repo) resolve(name string) *commit {
	if len(name) == len(zeroSHA) && strings.Trim(name, "0123456789abcdef") == "" {
		return r.commit(name)
	}
	return r.tip(strings.TrimPrefix(strings.TrimPrefix(name, "refs/"), "heads/"))
}

func (r *Repo) mustResolve(name string) *commit {
	found := r.resolve(name)
	if found == nil {
		panic("fakegithub: " + r.name + " has no commit or branch " + name)
	}
	return found
}

func (r *Repo) commit(sha string) *commit {
	if known := r.hub.objects.commits[sha]; known != nil {
		return known
	}
	out, err := r.git("log", "-1", "--format=%T%n%P%n%ct%n%B", sha)
	if err != nil || out == "" {
		return nil
	}
	fields := strings.SplitN(out, "\n", 4)
	date := time.Unix(must(strconv.ParseInt(fields[2], 10, 64)), 0).UTC()
	read := &commit{sha, fields[0], strings.TrimSpace(fields[3]), each(strings.Fields(fields[1]), r.commit), date}
	r.hub.objects.commits[sha] = read
	return read
}

func (r *Repo) listing(tree string) listing {
	if known := r.hub.objects.trees[tree]; known != nil {
		return known
	}
	files := listing{}
	for line := range strings.SplitSeq(must(r.git("ls-tree", "-r", "-z", tree)), "\x00") {
		if about, path, found := strings.Cut(line, "\t"); found {
			fields := strings.Fields(about)
			files[path] = entry{fields[0], fields[2]}
		}
	}
	r.hub.objects.trees[tree] = files
	return files
}

func (r *Repo) read(at *commit, path string) (content string, found bool) {
	file, found := r.listing(at.tree)[path]
	if !found {
		return "", false
	}
	return must(r.git("cat-file", "blob", file.sha)), true
}

// mergeTree returns the tree that merges two commits, unless they conflict.
func (r *Repo) mergeTree(ours, theirs *commit) (tree string, clean bool) {
	if bases := mergeBases(ours, theirs); len(bases) == 1 {
		if files, apart := mergeApart(r.listing(bases[0].tree), r.listing(ours.tree), r.listing(theirs.tree)); apart {
			return r.hub.objects.writeTree(files), true
		}
	}
	out, err := r.git("merge-tree", "--write-tree", ours.sha, theirs.sha)
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.ExitCode() == 1 {
		return "", false
	}
	check(err)
	return strings.TrimSpace(out), true
}

// mergeApart merges sides that changed different files, which needs no git process.
func mergeApart(base, ours, theirs listing) (merged listing, apart bool) {
	merged = maps.Clone(ours)
	for _, side := range []listing{base, theirs} {
		for path := range side {
			file, kept := theirs[path]
			switch {
			case file == base[path] || file == ours[path]:
			case ours[path] != base[path]:
				return nil, false
			case kept:
				merged[path] = file
			default:
				delete(merged, path)
			}
		}
	}
	for path := range merged {
		for folder := filepath.Dir(path); folder != "."; folder = filepath.Dir(folder) {
			if _, isFile := merged[folder]; isFile {
				return nil, false
			}
		}
	}
	return merged, true
}

// replay puts the commits that head adds on top of tip, or returns nil if one conflicts.
func (r *Repo) replay(head, tip *commit) *commit {
	objects := r.hub.objects
	for _, picked := range head.since(tip) {
		if len(picked.parents) != 1 {
			continue
		}
		// A stand-in for tip on the picked commit's parent makes that parent the merge base.
		tree, clean := r.mergeTree(objects.writeCommit(tip.tree, "stand-in", tip.date, picked.parents[0]), picked)
		if !clean {
			return nil
		}
		tip = objects.writeCommit(tree, picked.message, r.hub.now(), tip)
	}
	return tip
}
