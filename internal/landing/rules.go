package landing

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/settings"
)

// ErrNoCheck means that nothing would be checked, and nobody said that this is fine.
var ErrNoCheck = errors.New("no check is set")

// Terms are what an entry adds to the target's settings. Entries with equal
// terms share a batch, which runs as many checks at once as its first entry asks.
type Terms struct {
	Checks       []string          `json:"checks,omitempty"`   // run after the configured one
	NoCheck      bool              `json:"no_check,omitempty"` // having no check at all is fine
	CheckTimeout time.Duration     `json:"check_timeout_ns,omitempty"`
	Strategy     settings.Strategy `json:"strategy,omitempty"`
	Parallel     int               `json:"parallel,omitempty"`
	// Settings is the file from the worktree of whoever queued, where the target had none.
	Settings string `json:"settings,omitempty"`
}

func (t Terms) equal(other Terms) bool {
	return slices.Equal(t.Checks, other.Checks) && t.NoCheck == other.NoCheck &&
		t.CheckTimeout == other.CheckTimeout && t.Strategy == other.Strategy && t.Settings == other.Settings
}

// rules are settings with an entry's terms applied.
type rules struct {
	settings.Settings
	commands []string // setup, then the checks; none if there is nothing to check

	id      string // differs whenever a verdict could
	invalid error  // what is wrong with the file; then the settings are the defaults
}

// rulesAt reads the rules that a commit sets for entries with these terms.
func rulesAt(ctx context.Context, repo *git.Repo, commit git.ObjectID, terms Terms) (rules, error) {
	content, committed, err := repo.ReadFile(ctx, commit, settings.FileName)
	return settingsFile{content: content, committed: committed}.rules(terms), err
}

func newRules(file []byte, terms Terms) rules {
	r := rules{id: fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q %q %d", file, terms.Checks, terms.CheckTimeout)))}
	if r.Settings, r.invalid = settings.Parse(file); r.invalid != nil {
		r.Settings = settings.Default()
	}
	r.Strategy, r.Parallel = cmp.Or(terms.Strategy, r.Strategy), cmp.Or(terms.Parallel, r.Parallel)
	r.CheckTimeout = cmp.Or(terms.CheckTimeout, r.CheckTimeout)
	if r.Check != "" || len(terms.Checks) > 0 {
		r.commands = slices.DeleteFunc(append([]string{r.Setup, r.Check}, terms.Checks...), func(c string) bool { return c == "" })
	}
	return r
}

// lackCheck reports whether landing under the rules would skip checking without leave.
func (r rules) lackCheck(terms Terms) bool {
	return r.invalid == nil && len(r.commands) == 0 && !terms.NoCheck
}

// rulesAt remembers the settings file of each tree, since every step asks again.
func (t *branchTurn) rulesAt(ctx context.Context, commit git.Commit, terms Terms) (rules, error) {
	file, known := t.files[commit.Tree]
	if !known {
		var err error
		if file.content, file.committed, err = t.repo.ReadFile(ctx, commit.ID, settings.FileName); err != nil {
			return rules{}, err
		}
		t.files[commit.Tree] = file
	}
	return file.rules(terms), nil
}

// rules falls back on the file that came with the terms.
func (f settingsFile) rules(terms Terms) rules {
	if !f.committed {
		return newRules([]byte(terms.Settings), terms)
	}
	return newRules(f.content, terms)
}
