package landing

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing/pulls"
	"github.com/wb-local/wb-local/internal/settings"
)

// A Destination is where entries land. It names their lane.
type Destination struct {
	Repository string
	Target     git.Ref
	Remote     string       // where the target is published; empty means in this clone
	GitHub     pulls.RepoID // set where pull requests land, rather than branches
}

// Locate returns where this checkout's branches land. An empty target means the
// one that the settings name, else the default branch.
func Locate(ctx context.Context, repo *git.Repo, target string) (Destination, error) {
	name := nameAhead(ctx, repo, "")
	branches, err := repo.Branches(ctx)
	if err != nil {
		return Destination{}, err
	}
	destination, _, err := locate(ctx, repo, branches, name, target, "")
	return destination, err
}

// A namer gives the repository's name for a remote, as [git.Repo.Name] does.
type namer func(remote string) (string, error)

// nameAhead asks about the likely remote while the settings, which may name another, are read.
func nameAhead(ctx context.Context, repo *git.Repo, likely string) namer {
	early := ahead(func() (string, error) { return repo.Name(ctx, likely) })
	return func(remote string) (string, error) {
		if name, err := early(); remote == likely {
			return name, err
		}
		return repo.Name(ctx, remote)
	}
}

// locate also returns the file that it went by: the default branch's.
func locate(ctx context.Context, repo *git.Repo, branches git.Branches, repository namer, target, remote string) (d Destination, file settingsFile, err error) {
	defaultRef, noDefault := branches.Default()
	defaultBranch, _ := branches.Find(defaultRef) // origin's HEAD need not exist here
	if file, err = readSettings(ctx, repo, defaultBranch.Tip.ID); err != nil {
		return d, file, err
	}
	configured, invalid := settings.Parse(file.content)
	d.Target = defaultRef
	if name := cmp.Or(target, configured.Target); name != "" {
		d.Target = git.BranchRef(name)
	} else if noDefault != nil {
		return d, file, cmp.Or(invalid, noDefault)
	}
	if branch, err := branches.Find(d.Target); err == nil {
		d.Target = branch.Ref // a symbolic ref and its branch are one lane
	}
	// Only the default branch stays open to a landing that mends its settings.
	if invalid != nil && d.Target != cmp.Or(defaultBranch.Ref, defaultRef) {
		return d, file, invalid
	}
	d.Remote = cmp.Or(remote, configured.Remote)
	d.Repository, err = repository(d.Remote)
	return d, file, err
}

// String names the target as people do: main, or origin/main.
func (d Destination) String() string { return path.Join(d.Remote, d.Target.Short()) }

type settingsFile struct {
	content   []byte
	committed bool
	commit    git.ObjectID // where it was looked for
}

// readSettings returns the file in commit, or else the one in the caller's worktree.
func readSettings(ctx context.Context, repo *git.Repo, commit git.ObjectID) (file settingsFile, err error) {
	if file.commit = commit; commit != "" {
		file.content, file.committed, err = repo.ReadFile(ctx, commit, settings.FileName)
	}
	if err != nil || file.committed || repo.Root == "" {
		return file, err
	}
	onDisk, err := os.Open(filepath.Join(repo.Root, settings.FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	} else if err != nil {
		return file, err
	}
	defer onDisk.Close()
	file.content, err = io.ReadAll(io.LimitReader(onDisk, settings.MaxSize+1))
	return file, err
}
