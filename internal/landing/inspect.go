package landing

import (
	"context"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/settings"
	"github.com/wb-local/wb-local/internal/store"
)

// SettingsAt returns the settings for landing on a commit, and whether they are
// that commit's own rather than those of the caller's worktree.
func SettingsAt(ctx context.Context, repo *git.Repo, commit git.ObjectID) (s settings.Settings, committed bool, err error) {
	file, err := readSettings(ctx, repo, commit)
	if err != nil {
		return s, false, err
	}
	s, err = settings.Parse(file.content)
	return s, file.committed, err
}

// Admit fails if the settings forbid landing here from this store.
func (d Destination) Admit(s settings.Settings, db *store.Store) error {
	return requireStore(s.Shared && d.Remote != "", db)
}
