package refresh

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wb-local/wb-local/engine"
)

// Parse returns the arguments that a key and its flags stand for.
func Parse(id engine.KeyID, flags engine.Flags) (Args, error) {
	// Parsing is lenient, and writing the key again is the test: one thing has
	// one spelling, or its signals would not coalesce.
	args := guess(id, flags)
	if args == nil || args.Signal().ID() != id || strings.Contains(id.Key+":", "::") {
		return nil, fmt.Errorf("refresh: %q is not a key of kind %s; make it with that kind's arguments", id.Key, id.Kind)
	}
	return args, nil
}

func guess(id engine.KeyID, flags engine.Flags) Args {
	var field [5]string
	copy(field[:], strings.Split(id.Key, ":"))
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(field[i], 10, 64)
		return n
	}
	repo := Repo(field[1])
	switch id.Kind {
	case KindRefreshPR:
		return PRArgs{repo, int(number(2))}
	case KindResolveStackMembership:
		return StackMembershipArgs{repo, int(number(2))}
	case KindRefreshStack:
		return StackArgs{repo, int(number(2))}
	case KindRefreshRepository:
		return RepositoryArgs{repo, flags&ObserveDefaultBranchHead != 0}
	case KindRefreshRepoRules:
		return RepoRulesArgs{repo}
	case KindRefreshChecks:
		return ChecksArgs{repo, field[2]}
	case KindRefreshBranch:
		return BranchArgs{repo, field[2]} // git allows no colon in a branch's name
	case KindBackfillRepoPage:
		return BackfillRepoPageArgs{number(2), repo, Phase(field[3]), int(number(4))}
	case KindBackfillInstallation:
		return BackfillInstallationPageArgs{number(1), Phase(field[2]), int(number(3))}
	}
	return nil
}
