package fakegithub

import (
	"maps"
	"slices"
)

// Route is an endpoint: its method, and its path as GitHub's OpenAPI description spells it.
type Route string

// The endpoints that the fake serves.
const (
	GetRepo         Route = "GET /repos/{owner}/{repo}"
	GetBranch       Route = "GET /repos/{owner}/{repo}/branches/{branch}"
	GetProtection   Route = "GET /repos/{owner}/{repo}/branches/{branch}/protection"
	ListRulesets    Route = "GET /repos/{owner}/{repo}/rulesets"
	GetRuleset      Route = "GET /repos/{owner}/{repo}/rulesets/{ruleset_id}"
	ListBranchRules Route = "GET /repos/{owner}/{repo}/rules/branches/{branch}"

	GetRef       Route = "GET /repos/{owner}/{repo}/git/ref/{ref}"
	GetGitCommit Route = "GET /repos/{owner}/{repo}/git/commits/{commit_sha}"
	GetCommit    Route = "GET /repos/{owner}/{repo}/commits/{ref}"
	Compare      Route = "GET /repos/{owner}/{repo}/compare/{basehead}"
	GetContents  Route = "GET /repos/{owner}/{repo}/contents/{path}"

	ListPulls   Route = "GET /repos/{owner}/{repo}/pulls"
	GetPull     Route = "GET /repos/{owner}/{repo}/pulls/{pull_number}"
	ListReviews Route = "GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews"
	ListStacks  Route = "GET /repos/{owner}/{repo}/stacks"
	GetStack    Route = "GET /repos/{owner}/{repo}/stacks/{stack_number}"

	ListCheckRuns    Route = "GET /repos/{owner}/{repo}/commits/{ref}/check-runs"
	ListCheckSuites  Route = "GET /repos/{owner}/{repo}/commits/{ref}/check-suites"
	GetStatus        Route = "GET /repos/{owner}/{repo}/commits/{ref}/status"
	ListWorkflowRuns Route = "GET /repos/{owner}/{repo}/actions/runs"

	UpdateBranch  Route = "PUT /repos/{owner}/{repo}/pulls/{pull_number}/update-branch"
	Merge         Route = "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge"
	IsMerged      Route = "GET /repos/{owner}/{repo}/pulls/{pull_number}/merge"
	MergeAsync    Route = "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge-async"
	GetMergeAsync Route = "GET /repos/{owner}/{repo}/pulls/{pull_number}/merge-async/{uuid}"

	CreateToken           Route = "POST /app/installations/{installation_id}/access_tokens"
	ListInstallationRepos Route = "GET /installation/repositories"
	ListDeliveries        Route = "GET /app/hook/deliveries"
	Redeliver             Route = "POST /app/hook/deliveries/{delivery_id}/attempts"

	// AnyRoute makes an interceptor see every request.
	AnyRoute Route = "*"
	// Unknown is the route of a request for something that the fake does not serve.
	Unknown Route = "unknown"
)

// Routes lists the endpoints that the fake serves.
func Routes() []Route {
	return slices.Sorted(maps.Keys(handlers()))
}

func handlers() map[Route]handler {
	return map[Route]handler{
		GetRepo:         getRepo,
		GetBranch:       getBranch,
		GetProtection:   paidPlan(getProtection),
		ListRulesets:    paidPlan(listRulesets),
		GetRuleset:      paidPlan(getRuleset),
		ListBranchRules: paidPlan(listBranchRules),

		GetRef:       getRef,
		GetGitCommit: withCommit("commit_sha", getGitCommit),
		GetCommit:    withCommit("ref", getCommit),
		Compare:      compare,
		GetContents:  getContents,

		ListPulls:   listPulls,
		GetPull:     withPull(getPull),
		ListReviews: withPull(listReviews),
		ListStacks:  listStacks,
		GetStack:    getStack,

		ListCheckRuns:    withCommit("ref", listCheckRuns),
		ListCheckSuites:  withCommit("ref", listCheckSuites),
		GetStatus:        withCommit("ref", getStatus),
		ListWorkflowRuns: listWorkflowRuns,

		UpdateBranch:  withPull(updateBranch),
		Merge:         withPull(merge),
		IsMerged:      withPull(isMerged),
		MergeAsync:    withPull(mergeAsync),
		GetMergeAsync: withPull(getMergeAsync),

		CreateToken:           createToken,
		ListInstallationRepos: listInstallationRepos,
		ListDeliveries:        listDeliveries,
		Redeliver:             redeliver,
	}
}
