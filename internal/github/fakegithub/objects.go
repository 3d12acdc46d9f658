package fakegithub

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// objects is the git object directory that all repositories borrow from. It
// writes loose objects itself, since a git process for each would make a
// repository with thousands of pull requests take minutes.
type objects struct {
	disk    *disk
	dir     string
	zip     *zlib.Writer
	written map[string]bool
	commits map[string]*commit
	trees   map[string]listing
}

type commit struct {
	sha, tree, message string
	parents            []*commit
	date               time.Time
}

// listing is a whole tree, by path.
type listing map[string]entry

type entry struct{ mode, sha string }

func newObjects(disk *disk, dir string) *objects {
	return &objects{
		disk:    disk,
		dir:     dir,
		zip:     must(zlib.NewWriterLevel(nil, zlib.NoCompression)),
		written: map[string]bool{},
		commits: map[string]*commit{},
		trees:   map[string]listing{},
	}
}

func (o *objects) write(kind, content string) string {
	raw := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	sha := fmt.Sprintf("%x", sha1.Sum(raw))
	if !o.written[sha] {
		var zipped bytes.Buffer
		o.zip.Reset(&zipped)
		must(o.zip.Write(raw))
		check(o.zip.Close())
		o.disk.write(filepath.Join(o.dir, sha[:2], sha[2:]), zipped.String())
		o.written[sha] = true
	}
	return sha
}

func (o *objects) writeTree(files listing) string {
	entries, folders := listing{}, map[string]listing{}
	for path, file := range files {
		folder, rest, nested := strings.Cut(path, "/")
		if !nested {
			entries[path] = file
			continue
		}
		if folders[folder] == nil {
			folders[folder] = listing{}
		}
		folders[folder][rest] = file
	}
	for name, folder := range folders {
		entries[name+"/"] = entry{"40000", o.writeTree(folder)} // git sorts a folder as if it ended in a slash
	}
	var content strings.Builder
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(&content, "%s %s\x00%s", entries[name].mode, strings.TrimSuffix(name, "/"), must(hex.DecodeString(entries[name].sha)))
	}
	sha := o.write("tree", content.String())
	o.trees[sha] = files
	return sha
}

func (o *objects) writeCommit(tree, message string, date time.Time, parents ...*commit) *commit {
	content := "tree " + tree + "\n"
	for _, parent := range parents {
		content += "parent " + parent.sha + "\n"
	}
	who := fmt.Sprintf("%s <%s> %d +0000", defaultUser, userEmail, date.Unix())
	sha := o.write("commit", fmt.Sprintf("%sauthor %s\ncommitter %s\n\n%s\n", content, who, who, message))
	if o.commits[sha] == nil {
		o.commits[sha] = &commit{sha, tree, message, parents, date}
	}
	return o.commits[sha]
}

// since lists the commits that c has and base, which may be nil, lacks: parents first.
func (c *commit) since(base *commit) []*commit {
	var found []*commit
	seen := map[*commit]bool{nil: true}
	var visit func(*commit)
	visit = func(c *commit) {
		if !seen[c] {
			seen[c] = true
			for _, parent := range c.parents {
				visit(parent)
			}
			found = append(found, c)
		}
	}
	visit(base)
	found = nil
	visit(c)
	return found
}

func (c *commit) contains(other *commit) bool { return len(other.since(c)) == 0 }

// mergeBases lists the common ancestors that no other common ancestor descends from.
func mergeBases(a, b *commit) []*commit {
	onlyA := a.since(b)
	if len(onlyA) == 0 {
		return []*commit{a}
	}
	var bases []*commit
	for _, c := range onlyA {
		for _, parent := range c.parents {
			if !slices.Contains(onlyA, parent) && !slices.ContainsFunc(bases, func(base *commit) bool { return base.contains(parent) }) {
				bases = append(slices.DeleteFunc(bases, parent.contains), parent)
			}
		}
	}
	return bases
}
