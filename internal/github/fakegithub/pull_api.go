package fakegithub

import (
	"cmp"
	"fmt"
	"slices"
)

func (p *Pull) url() string { return fmt.Sprintf("%s/pulls/%d", p.repo.url(), p.Number) }

func (p *Pull) state() string {
	if p.open() {
		return "open"
	}
	return "closed"
}

func (p *Pull) sideJSON(repo *Repo, branch string, at *commit) object {
	side := object{"label": repo.owner() + ":" + branch, "ref": branch, "sha": at.sha, "user": repo.hub.user(repo.owner()), "repo": nil}
	if !repo.settings.Hidden {
		side["repo"] = repo.cachedJSON()
	}
	return side
}

// json is a pull request as lists show it: without merged and mergeable.
func (p *Pull) json() object {
	pull := identity(p.id).with(object{
		"number": p.Number, "state": p.state(), "title": p.title, "draft": p.draft, "user": p.repo.hub.user(p.author),
		"url": p.url(), "html_url": fmt.Sprintf("%s/pull/%d", p.repo.webURL(), p.Number),
		"created_at": p.created, "updated_at": p.updated, "closed_at": orNull(p.closed),
		"head": p.sideJSON(p.headRepo, p.branch, p.head), "base": p.sideJSON(p.repo, p.base, p.baseSeen),
		"locked": false, "labels": []object{}, "author_association": "MEMBER",
		"_links": object{}.fill(object{"href": p.url()}, "self", "html", "issue", "comments", "commits", "statuses", "review_comments", "review_comment"),
	}).
		fill(nil, "body", "milestone", "assignee", "auto_merge", "merged_at", "merge_commit_sha").
		urls(p.url(), "diff", "patch", "issue", "commits", "review_comments", "review_comment", "comments", "statuses")
	switch {
	case p.landed != nil:
		pull.with(object{"merged_at": p.closed, "merge_commit_sha": p.landed.sha})
	case p.open() && p.try().merged != nil:
		pull["merge_commit_sha"] = p.trial.merged.sha
	}
	if p.stack != nil {
		pull["stack"] = object{
			"id": p.stack.id, "number": p.stack.Number, "size": len(p.stack.pulls), "position": p.position(),
			"base": object{"ref": p.stack.base, "sha": p.stack.pulls[0].baseSeen.sha},
		}
	}
	return pull
}

func (c *call) pullJSON(p *Pull) object {
	c.undescribed = c.undescribed || p.headRepo.settings.Hidden
	return p.json()
}

func listPulls(c *call) answer {
	state, base, head := cmp.Or(c.query("state"), "open"), c.query("base"), c.query("head")
	pulls := filter(c.repo.pulls, func(p *Pull) bool {
		return (state == "all" || state == p.state()) && (base == "" || base == p.base) &&
			(head == "" || head == p.headRepo.owner()+":"+p.branch)
	})
	direction := "desc"
	if c.query("sort") == "updated" {
		slices.SortStableFunc(pulls, func(a, b *Pull) int { return a.updated.Compare(b.updated) })
		direction = "asc"
	}
	if cmp.Or(c.query("direction"), direction) == "desc" {
		slices.Reverse(pulls)
	}
	return ok(page(c, pulls, c.pullJSON))
}

func getPull(c *call, p *Pull) answer {
	if p.update != nil && !lagging(&p.updateLag) {
		p.finishUpdate()
	}
	pull := c.pullJSON(p).
		with(object{"merged": p.landed != nil, "mergeable_state": "unknown", "maintainer_can_modify": false, "commits": len(p.head.since(p.baseSeen))}).
		fill(nil, "mergeable", "merged_by").
		fill(0, "comments", "review_comments", "additions", "deletions", "changed_files")
	switch {
	case lagging(&p.mergedLag):
		pull.with(object{"state": "open", "merged": false}).fill(nil, "merged_at", "closed_at", "merge_commit_sha")
	case p.landed != nil:
		pull["merged_by"] = c.user(defaultUser)
	case p.open() && !lagging(&p.try().lag):
		pull.with(object{"mergeable": p.trial.merged != nil, "mergeable_state": p.mergeableState()})
	}
	return ok(pull)
}

func (p *Pull) mergeableState() string {
	if p.try().merged == nil {
		return "dirty"
	}
	for _, rules := range append(p.repo.rulesOn(p.base), p.repo.protected[p.base]) {
		if rules.Strict && !p.head.contains(p.trial.tip) {
			return "behind"
		}
		if rules.objection(p) != "" {
			return "blocked"
		}
	}
	if slices.ContainsFunc(p.repo.results(p.head), func(r result) bool { return !r.passed }) {
		return "unstable"
	}
	return "clean"
}

func (p *Pull) reviewJSON(r review) object {
	return identity(r.id).with(object{
		"user": p.repo.hub.user(r.by), "state": r.state, "commit_id": r.of.sha, "submitted_at": r.at,
		"body": "", "author_association": "MEMBER", "_links": object{}.fill(object{"href": p.url()}, "html", "pull_request"),
	}).fill(p.url(), "html_url", "pull_request_url")
}

func listReviews(c *call, p *Pull) answer { return ok(page(c, p.reviews, p.reviewJSON)) }
