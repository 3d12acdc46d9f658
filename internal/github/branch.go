package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/github/gate"
)

// A Reader reads one repository's branches, rules and checks. It retries nothing.
type Reader struct {
	api         *gogithub.Client
	owner, repo string
}

// Reader returns a reader for the repository of that name.
func (c *Client) Reader(name Name) Reader { return Reader{c.API, name.Owner, name.Repo} }

// A Branch is a branch at one moment.
type Branch struct {
	Name string
	Tip  string // empty if it has no commit yet

	classic *gogithub.RequiredStatusChecks
}

// Branch reads a branch. It does without go-github's GetBranch, which loses the status of a refusal.
func (r Reader) Branch(ctx context.Context, name string) (Branch, error) {
	var found *gogithub.Branch
	req, err := r.api.NewRequest(ctx, http.MethodGet, fmt.Sprintf("repos/%s/%s/branches/%s", r.owner, r.repo, url.PathEscape(name)), nil)
	if err == nil {
		_, err = r.api.Do(req, &found)
	}
	return Branch{name, found.GetCommit().GetSHA(), found.GetProtection().GetRequiredStatusChecks()}, err
}

// Rules are what GitHub demands of a landing on a branch.
type Rules struct {
	Required   []gate.Requirement
	MergeQueue bool // GitHub's own is in charge
}

// Rules joins a branch's classic protection and its rulesets, neither of which
// shows the other. Rules that cannot be read are an error, never "none".
func (r Reader) Rules(ctx context.Context, branch Branch) (Rules, error) {
	pages, err := AllPages(ctx, func(page gogithub.ListOptions) ([]*gogithub.BranchRules, *gogithub.Response, error) {
		active, resp, err := r.api.Repositories.ListRulesForBranch(ctx, r.owner, r.repo, branch.Name, &page)
		return []*gogithub.BranchRules{active}, resp, err
	})
	planHasNone := Status(err) == http.StatusForbidden && Says(err, "upgrade to github")
	if err != nil && !planHasNone {
		return Rules{}, err
	}

	var rules Rules
	for _, check := range branch.classic.GetChecks() {
		rules.require(check.Context, check.GetAppID())
	}
	for _, name := range branch.classic.GetContexts() {
		if !slices.ContainsFunc(rules.Required, func(r gate.Requirement) bool { return r.Name == name }) {
			rules.require(name, 0)
		}
	}
	for _, active := range pages {
		rules.MergeQueue = rules.MergeQueue || len(active.GetMergeQueue()) > 0
		for _, rule := range active.GetRequiredStatusChecks() {
			for _, check := range rule.Parameters.RequiredStatusChecks {
				rules.require(check.Context, check.GetIntegrationID())
			}
		}
	}
	return rules, nil
}

func (r *Rules) require(name string, app int64) { // -1 is GitHub's word for any
	r.Required = append(r.Required, gate.Requirement{Name: name, App: gate.AppID(max(app, 0))})
}

// Says reports whether GitHub's message, in lower case, has the phrase. Some refusals differ in nothing else.
func Says(err error, phrase string) bool {
	refusal, ok := errors.AsType[*gogithub.ErrorResponse](err)
	return ok && strings.Contains(strings.ToLower(refusal.Message), phrase)
}
