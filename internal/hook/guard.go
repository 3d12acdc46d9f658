package hook

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/landinglane"
)

// A Call is one run of a hook by git.
type Call struct {
	Name        Name
	Remote, URL string    // the arguments of pre-push
	Updates     io.Reader // its standard input
}

// Moves returns the destination whose target the call is about to move, if it is.
// It needs no store, so work on other branches never waits for one.
func (c Call) Moves(ctx context.Context, repo *git.Repo) (d landing.Destination, moves bool, err error) {
	if d, err = landing.Locate(ctx, repo, ""); errors.Is(err, git.ErrNoDefaultBranch) {
		return d, false, nil
	} else if err != nil {
		return d, false, err
	}
	if c.Name != PrePush {
		current, err := repo.CurrentBranch(ctx)
		if errors.Is(err, git.ErrDetached) {
			return d, false, nil
		}
		return d, current == d.Target, err
	}

	updates := bufio.NewScanner(c.Updates)
	for updates.Scan() {
		// A line ends with the remote's ref and its old commit. The first field may hold spaces.
		fields := strings.Fields(updates.Text())
		moves = moves || len(fields) >= 4 && git.Ref(fields[len(fields)-2]) == d.Target
	}
	if !moves {
		return d, false, updates.Err()
	}
	// A fork's branch of the same name has a lane of its own.
	if d.Repository, err = repo.Name(ctx, c.Remote); errors.Is(err, git.ErrUnknownRemote) {
		d.Repository, err = c.URL, nil
	}
	return d, true, err
}

// InLanding reports whether repo is one of the private worktrees under the state
// directory home. A landing runs pre-push there, while it holds the lane itself.
func InLanding(repo *git.Repo, home string) bool {
	private, err := filepath.EvalSymlinks(filepath.Join(home, "worktrees"))
	return err == nil && strings.HasPrefix(repo.Root, private+string(filepath.Separator))
}

// Obstacle returns who keeps session from moving the lane's target, or nil. The
// claimant may move it, and so may a command that the running operation started.
func Obstacle(lane landinglane.Status, session landinglane.SessionID) *landinglane.ConflictError {
	holder, held := lane.Holder()
	claimant := lane.Claim != nil && lane.Claim.Owner.WBSessionID == session
	if !held || claimant || lane.CheckNesting() != nil {
		return nil
	}
	return &landinglane.ConflictError{Record: holder, Now: lane.Now}
}
