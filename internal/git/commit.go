package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ErrNoIdentity means that git does not know who the caller is.
var ErrNoIdentity = errors.New("git has no identity to commit with; set user.name and user.email with git config")

// An Identity is who a commit is made as.
type Identity struct {
	Name          string `json:"name"`
	Email         string `json:"email"`
	Sign          bool   `json:"sign,omitempty"`
	SigningKey    string `json:"signing_key,omitempty"`
	SigningFormat string `json:"signing_format,omitempty"`
}

func (id Identity) String() string { return fmt.Sprintf("%s <%s>", id.Name, id.Email) }

// Identity returns who a commit in the caller's worktree would be made as.
func (r *Repo) Identity(ctx context.Context) (Identity, error) {
	ident, err := r.caller.line(ctx, "var", "GIT_COMMITTER_IDENT")
	if exitedWith(err, 128) {
		return Identity{}, ErrNoIdentity
	} else if err != nil {
		return Identity{}, err
	}
	name, rest, _ := strings.Cut(ident, " <")
	email, _, _ := strings.Cut(rest, ">")
	id := Identity{Name: name, Email: email}

	// commit-tree does not read commit.gpgsign for itself.
	sign, err := r.caller.line(ctx, "config", "--type=bool", "--default=false", "commit.gpgsign")
	if id.Sign = sign == "true"; !id.Sign {
		return id, err
	}
	if id.SigningFormat, err = r.caller.line(ctx, "config", "--default=openpgp", "gpg.format"); err != nil {
		return id, err
	}
	id.SigningKey, err = r.caller.line(ctx, "config", "--default=", "user.signingkey")
	// The commit is made from another directory.
	if file := filepath.Join(r.caller.dir, id.SigningKey); id.SigningFormat == "ssh" && id.SigningKey != "" && exists(file) {
		id.SigningKey = file
	}
	return id, err
}

// An author is who wrote a change, and when.
type author struct {
	name, email string
	date        string // as git stores it; empty means the present
}

func (a author) String() string { return Identity{Name: a.name, Email: a.email}.String() }

// A draft is a commit that is not written yet.
type draft struct {
	tree    ObjectID
	parents []ObjectID
	author  author
	message string
}

// CommitTree writes a commit and moves no ref.
func (r *Repo) CommitTree(ctx context.Context, tree ObjectID, parents []ObjectID, as Identity, message string) (Commit, error) {
	return r.writeCommit(ctx, draft{tree, parents, author{name: as.Name, email: as.Email}, message}, as)
}

// scaffold writes a commit that never lands. Its parents choose the base of a merge.
func (r *Repo) scaffold(ctx context.Context, tree ObjectID, parents ...ObjectID) (ObjectID, error) {
	commit, err := r.CommitTree(ctx, tree, parents, Identity{Name: "wb-local", Email: "wb-local@invalid"}, "scaffold\n")
	return commit.ID, err
}

// signingLimit leaves time to touch a hardware key.
const signingLimit = 30 * time.Second

func (r *Repo) writeCommit(ctx context.Context, d draft, by Identity) (Commit, error) {
	git := r.shared.withStdin(d.message).withEnv(
		"GIT_AUTHOR_NAME="+d.author.name, "GIT_AUTHOR_EMAIL="+d.author.email, "GIT_AUTHOR_DATE="+d.author.date,
		"GIT_COMMITTER_NAME="+by.Name, "GIT_COMMITTER_EMAIL="+by.Email, "GIT_COMMITTER_DATE=",
		"SSH_ASKPASS_REQUIRE=never",
	)
	git.options = slices.Concat(git.options, []string{"-c", "i18n.commitEncoding=UTF-8"})
	args := []string{"commit-tree", string(d.tree)}
	for _, parent := range d.parents {
		args = append(args, "-p", string(parent))
	}
	if by.Sign {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, signingLimit, fmt.Errorf("the signer gave no answer in %s", signingLimit))
		defer cancel()
		git.options = append(git.options, "-c", "gpg.format="+by.SigningFormat)
		args = append(args, "-S"+by.SigningKey)
	}
	id, err := git.line(ctx, args...)
	if err != nil && by.Sign {
		err = fmt.Errorf("cannot sign as %s (%w); unlock the key in its agent, or mend user.signingkey", by, err)
	}
	return Commit{ID: ObjectID(id), Tree: d.tree}, err
}
