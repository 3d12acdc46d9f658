package fakegithub

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"hash/crc32"
	"path"
	"slices"
	"strings"
)

const (
	defaultUser = "octocat"
	userEmail   = "octocat@example.com"
)

func (s *Server) user(login string) object {
	url := s.URL + "/users/" + login
	return identity(int64(crc32.ChecksumIEEE([]byte(login)))).
		with(object{"login": login, "url": url, "type": "User", "site_admin": false, "gravatar_id": ""}).
		urls(url, "avatar", "html", "followers", "following", "gists", "starred", "subscriptions", "organizations", "repos", "events", "received_events")
}

func (r *Repo) url() string { return r.hub.URL + "/repos/" + r.name }

func (r *Repo) webURL() string { return r.hub.URL + "/" + r.name }

func (r *Repo) json() object {
	allows := func(method string) bool { return slices.Contains(r.settings.MergeMethods, method) }
	return identity(r.ID).with(object{
		"name": path.Base(r.name), "full_name": r.name, "owner": r.hub.user(r.owner()),
		"url": r.url(), "html_url": r.webURL(), "clone_url": r.webURL() + ".git",
		"fork": r.parent != nil, "default_branch": r.settings.DefaultBranch, "archived": r.settings.Archived,
		"allow_merge_commit": allows("merge"), "allow_squash_merge": allows("squash"), "allow_rebase_merge": allows("rebase"),
	}).
		fill(r.created, "created_at", "updated_at", "pushed_at").
		fill(nil, "description", "homepage", "language", "license", "mirror_url").
		fill(false, "private", "disabled", "has_issues", "has_projects", "has_wiki", "has_pages", "has_discussions", "has_downloads").
		fill(0, "size", "forks", "forks_count", "watchers", "watchers_count", "open_issues", "open_issues_count",
			"stargazers_count", "subscribers_count", "network_count").
		urls(r.url(), "archive", "assignees", "blobs", "branches", "collaborators", "comments", "commits", "compare", "contents",
			"contributors", "deployments", "downloads", "events", "forks", "git", "git_commits", "git_refs", "git_tags", "hooks",
			"issue_comment", "issue_events", "issues", "keys", "labels", "languages", "merges", "milestones", "notifications",
			"pulls", "releases", "ssh", "stargazers", "statuses", "subscribers", "subscription", "svn", "tags", "teams", "trees")
}

func (r *Repo) cachedJSON() json.RawMessage {
	if r.rendered == nil {
		r.rendered = must(json.Marshal(r.json()))
	}
	return r.rendered
}

func getRepo(c *call) answer { return ok(c.repo.cachedJSON()) }

func getBranch(c *call) answer {
	name := c.param("branch")
	tip := c.repo.tip(name)
	if tip == nil {
		return branchNotFound()
	}
	url := c.repo.url() + "/branches/" + name
	classic, protected := c.repo.protected[name]
	return ok(object{
		"name": name, "commit": c.repo.commitJSON(tip), "_links": object{"self": url, "html": url},
		"protected":      protected || len(c.repo.rulesetsOn(name)) > 0,
		"protection":     object{"enabled": protected, "required_status_checks": classic.classicChecksJSON()},
		"protection_url": url + "/protection",
	})
}

func getRef(c *call) answer {
	branch, isBranch := strings.CutPrefix(c.param("ref"), "heads/")
	tip := c.repo.tip(branch)
	if !isBranch || tip == nil {
		return notFound()
	}
	return ok(object{
		"ref": branchRefs + branch, "node_id": "R_" + branch, "url": c.repo.url() + "/git/" + branchRefs + branch,
		"object": c.repo.pointer(tip.sha).with(object{"type": "commit"}),
	})
}

func (r *Repo) pointer(sha string) object {
	return object{"sha": sha, "node_id": "O_" + sha, "url": r.url() + "/commits/" + sha, "html_url": r.webURL() + "/commit/" + sha}
}

func (r *Repo) parentsJSON(of *commit) []object {
	return each(of.parents, func(parent *commit) object { return r.pointer(parent.sha) })
}

func (r *Repo) gitCommitJSON(of *commit) object {
	return r.pointer(of.sha).with(object{
		"message": of.message, "tree": r.pointer(of.tree), "parents": r.parentsJSON(of), "comment_count": 0,
		"verification": object{"verified": false, "reason": "unsigned"}.fill(nil, "signature", "payload", "verified_at"),
	}).fill(object{"name": defaultUser, "email": userEmail, "date": of.date}, "author", "committer")
}

func (r *Repo) commitJSON(of *commit) object {
	return r.pointer(of.sha).with(object{"commit": r.gitCommitJSON(of), "parents": r.parentsJSON(of)}).
		fill(nil, "author", "committer").urls(r.url(), "comments")
}

func getGitCommit(c *call, of *commit) answer { return ok(c.repo.gitCommitJSON(of)) }

func getCommit(c *call, of *commit) answer { return ok(c.repo.commitJSON(of)) }

func compare(c *call) answer {
	from, to, _ := strings.Cut(c.param("basehead"), "...")
	base, head := c.repo.resolve(from), c.repo.resolve(to)
	if base == nil || head == nil {
		return notFound()
	}
	common := mergeBases(base, head)
	if len(common) == 0 {
		return notFound()
	}
	ahead, behind := head.since(base), base.since(head)
	status := "diverged"
	switch {
	case base == head:
		status = "identical"
	case len(behind) == 0:
		status = "ahead"
	case len(ahead) == 0:
		status = "behind"
	}
	url := c.repo.url() + "/compare/" + base.sha + "..." + head.sha
	return ok(object{
		"url": url, "status": status, "ahead_by": len(ahead), "behind_by": len(behind), "total_commits": len(ahead),
		"base_commit": c.repo.commitJSON(base), "merge_base_commit": c.repo.commitJSON(common[0]),
		"commits": page(c, ahead, c.repo.commitJSON),
	}.urls(url, "html", "permalink", "diff", "patch"))
}

func getContents(c *call) answer {
	at, name := c.repo.resolve(cmp.Or(c.query("ref"), c.repo.settings.DefaultBranch)), c.param("path")
	if at == nil {
		return notFound()
	}
	content, found := c.repo.read(at, name)
	if !found {
		return notFound()
	}
	url := c.repo.url() + "/contents"
	return ok(object{
		"type": "file", "name": path.Base(name), "path": name, "sha": c.repo.listing(at.tree)[name].sha, "size": len(content),
		"encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(content)),
		"url": url, "_links": object{}.fill(url, "self", "git", "html"),
	}.urls(url, "git", "html", "download"))
}
