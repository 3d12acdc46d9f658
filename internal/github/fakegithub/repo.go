package fakegithub

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const zeroSHA = "0000000000000000000000000000000000000000"

// Files maps paths to their new contents. Empty content deletes a file.
type Files map[string]string

// Settings are a repository's options, and the switches for GitHub's quirks.
type Settings struct {
	DefaultBranch string   // starts as main
	MergeMethods  []string // starts as merge, squash and rebase
	Archived      bool
	Hidden        bool // deleted, or out of the token's sight: 404, and null as a pull request's head repository
	Uninstalled   bool // the App has no access
	Admin         bool // the token may read classic protection, and its merges bypass it
	FreePlan      bool // rulesets answer 403 "Upgrade to GitHub Pro"
	NoStacks      bool // stacks and merge-async answer 404
	WritesGet301  bool // a write to a former name gets 301, not 307

	// GitHub does some work later. These count the reads that come too early for it.
	MergeableLag int // reads of a pull request with mergeable null, after its head or base moved
	UpdateLag    int // reads of a pull request with the old head, after update-branch
	MergedLag    int // reads of a pull request, or of its merge, that say "open" after it was merged
	AsyncLag     int // polls of merge-async that say "pending"
}

// Repo is a repository.
type Repo struct {
	ID int64

	hub      *Server
	name     string
	dir      string
	created  time.Time
	settings Settings
	parent   *Repo
	rendered json.RawMessage // json(), which every pull request holds twice
	onPush   func(branch, sha string)

	pulls     []*Pull
	proposed  map[string][]*Pull // by the branch of this repository that is their head
	stacks    []*Stack
	rulesets  []*ruleset
	protected map[string]Rules
	suites    map[*commit][]*suite
	statuses  map[*commit][]*status
	workflows map[string]int64
}

// NewRepo creates OWNER/REPO, with one commit on main.
func (s *Server) NewRepo(fullName string) *Repo {
	defer s.lock()()
	r := s.newRepo(fullName)
	readme := listing{"README.md": {"100644", s.objects.write("blob", "# "+fullName+"\n")}}
	r.writeRef(branchRefs+"main", s.objects.writeCommit(s.objects.writeTree(readme), "Start", s.now()))
	r.emitInstallation()
	return r
}

// Fork copies the default branch to a new repository, where the App is not installed.
func (r *Repo) Fork(fullName string) *Repo {
	defer r.hub.lock()()
	fork := r.hub.newRepo(fullName)
	fork.parent, fork.settings.Uninstalled = r, true
	fork.writeRef(branchRefs+"main", r.tip(r.settings.DefaultBranch))
	return fork
}

func (s *Server) newRepo(fullName string) *Repo {
	r := &Repo{
		ID: s.newID(), hub: s, name: fullName, created: s.now(),
		settings:  Settings{DefaultBranch: "main", MergeMethods: []string{"merge", "squash", "rebase"}},
		proposed:  map[string][]*Pull{},
		protected: map[string]Rules{},
		suites:    map[*commit][]*suite{},
		statuses:  map[*commit][]*status{},
		workflows: map[string]int64{},
	}
	r.dir = filepath.Join(s.dir, strconv.FormatInt(r.ID, 10)+".git")
	r.initBare()
	s.repos = append(s.repos, r)
	s.names[strings.ToLower(fullName)] = r
	return r
}

// Name is the present OWNER/REPO.
func (r *Repo) Name() string {
	defer r.hub.lock()()
	return r.name
}

// Rename renames or transfers the repository. Its former name redirects until another repository takes it.
func (r *Repo) Rename(fullName string) {
	defer r.hub.lock()()
	oldOwner, oldName, _ := strings.Cut(r.name, "/")
	r.name, r.rendered = fullName, nil
	r.hub.names[strings.ToLower(fullName)] = r
	r.emit("repository", func() object {
		if r.owner() != oldOwner {
			return object{"action": "transferred", "changes": object{"owner": object{"from": object{"user": r.hub.user(oldOwner)}}}}
		}
		return object{"action": "renamed", "changes": object{"repository": object{"name": object{"from": oldName}}}}
	})
}

// Configure changes the settings.
func (r *Repo) Configure(change func(*Settings)) {
	defer r.hub.lock()()
	old := r.settings
	change(&r.settings)
	r.rendered = nil
	r.initBare()
	if old.Uninstalled != r.settings.Uninstalled {
		r.emitInstallation()
	}
	if old.DefaultBranch != r.settings.DefaultBranch || old.Archived != r.settings.Archived {
		r.emit("repository", func() object { return object{"action": "edited"} })
	}
}

// OnPush plays CI: it calls react whenever a branch gets a new tip, by a merge or
// update-branch too, before whoever moved it hears back.
func (r *Repo) OnPush(react func(branch, sha string)) {
	defer r.hub.lock()()
	r.onPush = react
}

// Push commits files to a branch, and returns the SHA. A new branch starts from the default one.
func (r *Repo) Push(branch string, files Files) string {
	defer r.hub.lock()()
	objects, parent := r.hub.objects, cmp.Or(r.tip(branch), r.tip(r.settings.DefaultBranch))
	tree := maps.Clone(r.listing(parent.tree))
	for path, content := range files {
		delete(tree, path)
		if content != "" {
			tree[path] = entry{"100644", objects.write("blob", content)}
		}
	}
	message := "Change " + strings.Join(slices.Sorted(maps.Keys(files)), ", ") + " on " + branch
	pushed := objects.writeCommit(objects.writeTree(tree), message, r.hub.now(), parent)
	r.move(branch, pushed)
	return pushed.sha
}

// SetBranch creates a branch, or forces it, at a SHA or at another branch's tip.
func (r *Repo) SetBranch(branch, at string) {
	defer r.hub.lock()()
	r.move(branch, r.mustResolve(at))
}

// DeleteBranch deletes a branch, which closes the pull requests from it and into it.
func (r *Repo) DeleteBranch(branch string) {
	defer r.hub.lock()()
	before := r.mustResolve(branch)
	r.hub.disk.remove(filepath.Join(r.dir, branchRefs, branch))
	r.emitPush(branch, before.sha, zeroSHA)
	for _, p := range slices.Concat(r.proposed[branch], filter(r.pulls, func(p *Pull) bool { return p.base == branch })) {
		if p.open() {
			p.close()
		}
	}
}

// Tip is the SHA of a branch.
func (r *Repo) Tip(branch string) string {
	defer r.hub.lock()()
	return r.mustResolve(branch).sha
}

// Tree is the SHA of the tree of a commit or branch.
func (r *Repo) Tree(at string) string {
	defer r.hub.lock()()
	return r.mustResolve(at).tree
}

// File is a file's content at a commit or branch, or empty if there is none.
func (r *Repo) File(at, path string) string {
	defer r.hub.lock()()
	content, _ := r.read(r.mustResolve(at), path)
	return content
}

func (r *Repo) move(branch string, to *commit) {
	before := cmp.Or(r.tip(branch), &commit{sha: zeroSHA})
	r.writeRef(branchRefs+branch, to)
	r.emitPush(branch, before.sha, to.sha)
	for _, p := range r.proposed[branch] {
		if p.open() {
			p.follow()
			p.changed("synchronize")
		}
	}
	if react := r.onPush; react != nil {
		r.hub.afterUnlock = append(r.hub.afterUnlock, func() { react(branch, to.sha) })
	}
}

func (r *Repo) owner() string {
	owner, _, _ := strings.Cut(r.name, "/")
	return owner
}
