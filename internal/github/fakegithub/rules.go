package fakegithub

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// Rules guard a branch, as a ruleset or as classic protection. Neither shows in the other's endpoints.
type Rules struct {
	Checks     []Required
	Strict     bool // the head must contain the base's tip
	Approvals  int
	MergeQueue bool // only in a ruleset
}

// Required is a check that must pass.
type Required struct {
	Name string
	App  int64 // zero means any sender
}

// Require gives the rules that ask for the named checks and nothing else.
func Require(names ...string) Rules {
	return Rules{Checks: each(names, func(name string) Required { return Required{Name: name} })}
}

type ruleset struct {
	Rules
	id     int64
	repo   *Repo
	branch string
}

// AddRuleset puts a ruleset on a branch.
func (r *Repo) AddRuleset(branch string, rules Rules) (remove func()) {
	defer r.hub.lock()()
	added := &ruleset{rules, r.hub.newID(), r, branch}
	emit := func(action string) {
		r.emit("repository_ruleset", func() object { return object{"action": action, "repository_ruleset": added.json()} })
	}
	r.rulesets = append(r.rulesets, added)
	emit("created")
	return func() {
		defer r.hub.lock()()
		r.rulesets = filter(r.rulesets, func(other *ruleset) bool { return other != added })
		emit("deleted")
	}
}

// Protect sets a branch's classic protection.
func (r *Repo) Protect(branch string, rules Rules) (remove func()) {
	defer r.hub.lock()()
	emit := func(action string) {
		r.emit("branch_protection_rule", func() object { return object{"action": action, "rule": object{"name": branch}} })
	}
	r.protected[branch] = rules
	emit("created")
	return func() {
		defer r.hub.lock()()
		delete(r.protected, branch)
		emit("deleted")
	}
}

func (r *Repo) rulesetsOn(branch string) []*ruleset {
	return filter(r.rulesets, func(set *ruleset) bool { return set.branch == branch })
}

// rulesOn lists the rules that bind the token's merges into a branch.
func (r *Repo) rulesOn(branch string) []Rules {
	rules := each(r.rulesetsOn(branch), func(set *ruleset) Rules { return set.Rules })
	if !r.settings.Admin {
		rules = append(rules, r.protected[branch])
	}
	return rules
}

func (r *Repo) hasMergeQueue(branch string) bool {
	return slices.ContainsFunc(r.rulesetsOn(branch), func(set *ruleset) bool { return set.MergeQueue })
}

// objection says why the rules keep p from merging, if they do.
func (rules Rules) objection(p *Pull) string {
	if rules.Strict && !p.head.contains(p.try().tip) {
		return "Head branch is not up to date with the base branch."
	}
	results := p.repo.results(p.try().merged)
	if len(results) == 0 {
		results = p.repo.results(p.head)
	}
	for _, required := range rules.Checks {
		named := filter(results, func(r result) bool { return r.name == required.Name && (required.App == 0 || required.App == r.app) })
		if len(named) == 0 {
			return fmt.Sprintf("Required status check %q is expected.", required.Name)
		}
		if slices.ContainsFunc(named, func(r result) bool { return !r.passed }) {
			return fmt.Sprintf("Required status check %q is failing.", required.Name)
		}
	}
	approvals := filter(slices.Collect(maps.Values(p.verdicts())), func(state string) bool { return state == "APPROVED" })
	if len(approvals) < rules.Approvals {
		return fmt.Sprintf("At least %d approving review is required by reviewers with write access.", rules.Approvals)
	}
	return ""
}

func (rules Rules) classicChecksJSON() object {
	level := "non_admins"
	if len(rules.Checks) == 0 {
		level = "off"
	}
	return object{
		"enforcement_level": level,
		"contexts":          each(rules.Checks, func(r Required) string { return r.Name }),
		"checks":            each(rules.Checks, func(r Required) object { return object{"context": r.Name, "app_id": orNull(r.App)} }),
	}
}

func (set *ruleset) json() object {
	return identity(set.id).with(object{
		"name": "Guard " + set.branch, "target": "branch", "enforcement": "active", "source_type": "Repository", "source": set.repo.name,
	})
}

func (set *ruleset) rulesJSON() []object {
	rules := []object{}
	add := func(kind string, parameters object) {
		rules = append(rules, object{"type": kind, "parameters": parameters})
	}
	if len(set.Checks) > 0 || set.Strict {
		checks := each(set.Checks, func(r Required) object {
			if r.App == 0 {
				return object{"context": r.Name}
			}
			return object{"context": r.Name, "integration_id": r.App}
		})
		add("required_status_checks", object{"required_status_checks": checks, "strict_required_status_checks_policy": set.Strict})
	}
	if set.Approvals > 0 {
		add("pull_request", object{"required_approving_review_count": set.Approvals}.fill(false,
			"dismiss_stale_reviews_on_push", "require_code_owner_review", "require_last_push_approval", "required_review_thread_resolution"))
	}
	if set.MergeQueue {
		add("merge_queue", object{"grouping_strategy": "ALLGREEN", "merge_method": "MERGE"}.fill(5,
			"check_response_timeout_minutes", "max_entries_to_build", "max_entries_to_merge", "min_entries_to_merge", "min_entries_to_merge_wait_minutes"))
	}
	return rules
}

func branchNotFound() answer { return refuse(http.StatusNotFound, "Branch not found") }

func paidPlan(handle handler) handler {
	return func(c *call) answer {
		if c.repo.settings.FreePlan {
			return refuse(http.StatusForbidden, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
		}
		return handle(c)
	}
}

func getProtection(c *call) answer {
	rules, protected := c.repo.protected[c.param("branch")]
	switch {
	case !c.repo.settings.Admin:
		return notFound()
	case !protected:
		return refuse(http.StatusNotFound, "Branch not protected")
	}
	return ok(object{"required_status_checks": rules.classicChecksJSON().with(object{"strict": rules.Strict})})
}

func listRulesets(c *call) answer { return ok(page(c, c.repo.rulesets, (*ruleset).json)) }

func getRuleset(c *call) answer {
	set := find(c.repo.rulesets, func(set *ruleset) bool { return set.id == c.number("ruleset_id") })
	if set == nil {
		return notFound()
	}
	refs := object{"include": []string{branchRefs + set.branch}, "exclude": []string{}}
	return ok(set.json().with(object{"rules": set.rulesJSON(), "conditions": object{"ref_name": refs}}))
}

func listBranchRules(c *call) answer {
	var rules []object
	for _, set := range c.repo.rulesetsOn(c.param("branch")) {
		for _, rule := range set.rulesJSON() {
			rules = append(rules, rule.with(object{"ruleset_id": set.id, "ruleset_source_type": "Repository", "ruleset_source": c.repo.name}))
		}
	}
	return ok(page(c, rules, func(rule object) object { return rule }))
}
