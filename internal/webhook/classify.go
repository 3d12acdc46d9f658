package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/mirror"
)

// A payload holds only what we need of any event. GitHub gives some other
// fields different types in different events.
type payload struct {
	Action       string
	Repository   repository
	Installation struct{ ID int64 }

	PullRequest struct {
		Number int
		Stack  *stack
	} `json:"pull_request"`
	Issue struct {
		Number      int
		PullRequest *struct{} `json:"pull_request"`
	}
	CheckRun   commitPointer `json:"check_run"`
	CheckSuite commitPointer `json:"check_suite"`
	SHA        string
	Ref        string

	Repositories []repository
	Added        []repository `json:"repositories_added"`
	Removed      []repository `json:"repositories_removed"`
}

type repository struct {
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
}

type commitPointer struct {
	HeadSHA string `json:"head_sha"`
}

type stack struct{ Number, Position, Size int }

// news is what a delivery tells us to read again.
type news struct {
	signals []engine.Signal

	// A pull request's stack needs reading only if the mirror has it otherwise.
	pull  refresh.PRArgs
	stack *stack
}

// classifiers has an entry for each event that can change the mirror.
var classifiers = map[string]func(*payload, refresh.Repo) []engine.Signal{
	"pull_request": func(p *payload, repo refresh.Repo) []engine.Signal {
		pull := refresh.PRArgs{Repo: repo, Number: p.PullRequest.Number}
		return signals(pull, refresh.StackMembershipArgs(pull))
	},
	"pull_request_review":         reviewed,
	"pull_request_review_comment": reviewed,
	"pull_request_review_thread":  reviewed,
	"issue_comment": func(p *payload, repo refresh.Repo) []engine.Signal {
		if p.Issue.PullRequest == nil {
			return nil
		}
		return signals(refresh.PRArgs{Repo: repo, Number: p.Issue.Number})
	},

	// By commit, since their lists of pull requests leave out forks.
	"check_run": func(p *payload, repo refresh.Repo) []engine.Signal {
		return signals(refresh.ChecksArgs{Repo: repo, SHA: p.CheckRun.HeadSHA})
	},
	"check_suite": func(p *payload, repo refresh.Repo) []engine.Signal {
		return signals(refresh.ChecksArgs{Repo: repo, SHA: p.CheckSuite.HeadSHA})
	},
	"status": func(p *payload, repo refresh.Repo) []engine.Signal {
		return signals(refresh.ChecksArgs{Repo: repo, SHA: p.SHA})
	},

	"push": pushed,
	"repository": func(_ *payload, repo refresh.Repo) []engine.Signal {
		return signals(refresh.RepositoryArgs{Repo: repo, ObserveDefaultBranchHead: true})
	},
	"branch_protection_rule":          rulesChanged,
	"branch_protection_configuration": rulesChanged,
	"repository_ruleset":              rulesChanged,
	"installation":                    installed,
	"installation_repositories":       installed,
}

func reviewed(p *payload, repo refresh.Repo) []engine.Signal {
	return signals(refresh.PRArgs{Repo: repo, Number: p.PullRequest.Number})
}

func rulesChanged(_ *payload, repo refresh.Repo) []engine.Signal {
	if repo == "" { // an organization's ruleset; the sweep will find its effect
		return nil
	}
	return signals(refresh.RepoRulesArgs{Repo: repo})
}

func pushed(p *payload, repo refresh.Repo) []engine.Signal {
	branch, isBranch := strings.CutPrefix(p.Ref, "refs/heads/")
	if !isBranch {
		return nil
	}
	all := signals(refresh.BranchArgs{Repo: repo, Branch: branch})
	if branch == p.Repository.DefaultBranch {
		// Pushes arrive in any order, so none of them can be taken for the tip.
		all = append(all, refresh.RepositoryArgs{Repo: repo, ObserveDefaultBranchHead: true}.Signal().On(engine.QueueBulk))
	}
	return all
}

func installed(p *payload, _ refresh.Repo) (all []engine.Signal) {
	added, removed := p.Added, p.Removed
	switch p.Action {
	case "deleted", "suspend":
		removed = p.Repositories
	case "created", "unsuspend", "new_permissions_accepted":
		// Its list of repositories may be cut short or missing.
		all = signals(refresh.BackfillInstallationPageArgs{InstallationID: p.Installation.ID, Phase: mirror.FirstInstallationPhase, Page: 1})
	}
	for _, r := range added {
		page := refresh.BackfillRepoPageArgs{InstallationID: p.Installation.ID, Repo: mirror.Repo(r.FullName), Phase: mirror.FirstRepoPhase, Page: 1}
		all = append(all, page.Signal())
	}
	for _, r := range removed {
		all = append(all, refresh.RepositoryArgs{Repo: mirror.Repo(r.FullName)}.Signal())
	}
	return all
}

func signals(pointers ...refresh.Args) []engine.Signal {
	all := make([]engine.Signal, len(pointers))
	for i, pointer := range pointers {
		all[i] = pointer.Signal()
	}
	return all
}

// classify fails only on a body that GitHub would not send.
func classify(event string, body []byte) (news, error) {
	signalsFor := classifiers[event]
	if signalsFor == nil {
		if !json.Valid(body) {
			return news{}, errors.New("the body is not JSON")
		}
		return news{}, nil
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return news{}, fmt.Errorf("the body is not the JSON of that event: %w", err)
	}
	repo := mirror.Repo(p.Repository.FullName)
	n := news{signals: signalsFor(&p, repo)}
	for _, s := range n.signals {
		_, err := refresh.Parse(s.ID(), s.Flags)
		if err != nil || s.Validate() != nil || lacksNumber(s) {
			return news{}, errors.New("the body lacks a valid repository, number, commit or branch")
		}
	}
	if event == "pull_request" {
		n.pull, n.stack = refresh.PRArgs{Repo: repo, Number: p.PullRequest.Number}, p.PullRequest.Stack
	}
	return n, nil
}

func lacksNumber(s engine.Signal) bool {
	args, _ := refresh.Parse(s.ID(), 0)
	pull, isPull := args.(refresh.PRArgs)
	return isPull && pull.Number <= 0
}
