package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// ErrNoIdentity means that git does not know who the caller is.
var ErrNoIdentity = errors.New("git has no identity to commit with; set user.name and user.email with git config")

// An Identity is who a commit is made as.
type Identity struct {
	Name       string `json:"name"`
	Email      string `json:"email"`
	Sign       bool   `json:"sign,omitempty"`
	SigningKey string `json:"signing_key,omitempty"`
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
	if id.Sign = sign == "true"; id.Sign {
		id.SigningKey, err = r.caller.line(ctx, "config", "--default=", "user.signingkey")
	}
	return id, err
}

// CommitTree writes a commit and moves no ref.
func (r *Repo) CommitTree(ctx context.Context, tree ObjectID, parents []ObjectID, as Identity, message string) (Commit, error) {
	args := []string{"commit-tree", string(tree)}
	for _, parent := range parents {
		args = append(args, "-p", string(parent))
	}
	if as.Sign {
		args = append(args, "-S"+as.SigningKey)
	}
	id, err := r.shared.withStdin(message).withEnv(
		"GIT_AUTHOR_NAME="+as.Name, "GIT_AUTHOR_EMAIL="+as.Email,
		"GIT_COMMITTER_NAME="+as.Name, "GIT_COMMITTER_EMAIL="+as.Email,
	).line(ctx, args...)
	return Commit{ID: ObjectID(id), Tree: tree}, err
}
