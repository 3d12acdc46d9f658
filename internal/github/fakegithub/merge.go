package fakegithub

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

const (
	headModified = "Head branch was modified. Review and try the merge again."
	notMergeable = "Pull Request is not mergeable"
)

type mergeRequest struct {
	SHA     string `json:"sha"`
	Method  string `json:"merge_method"`
	Title   string `json:"commit_title"`
	Message string `json:"commit_message"`
}

// pins reports whether the request suits p's head. Nothing pins the base.
func (m mergeRequest) pins(p *Pull) bool { return m.SHA == "" || m.SHA == p.head.sha }

// Merge merges as someone whom no rule binds, by "merge", "squash" or "rebase".
// It fails if the pull request is closed or conflicts.
func (p *Pull) Merge(method string) error {
	defer p.repo.hub.lock()()
	if !p.open() || !p.land(mergeRequest{Method: method}) {
		return errors.New("the pull request is closed or conflicts")
	}
	return nil
}

// objection says why the token may not merge p, if so.
func (p *Pull) objection(request mergeRequest) string {
	method := cmp.Or(request.Method, "merge")
	switch {
	case !p.open() || p.try().merged == nil:
		return notMergeable
	case p.draft:
		return "Pull Request is still a draft"
	case !slices.Contains(p.repo.settings.MergeMethods, method):
		return fmt.Sprintf("The merge method %s is not allowed on this repository.", method)
	}
	for _, rules := range p.repo.rulesOn(p.base) {
		if objection := rules.objection(p); objection != "" {
			return objection
		}
	}
	return ""
}

func (p *Pull) land(request mergeRequest) (clean bool) {
	hub, trial := p.repo.hub, p.try()
	if trial.merged == nil {
		return false
	}
	message := func(title string) string {
		return cmp.Or(request.Title, title) + "\n\n" + cmp.Or(request.Message, p.title)
	}
	switch request.Method {
	case "squash":
		p.landed = hub.objects.writeCommit(trial.merged.tree, message(fmt.Sprintf("%s (#%d)", p.title, p.Number)), hub.now(), trial.tip)
	case "rebase":
		if p.landed = p.repo.replay(p.head, trial.tip); p.landed == nil {
			return false
		}
	default:
		title := fmt.Sprintf("Merge pull request #%d from %s/%s", p.Number, p.headRepo.owner(), p.branch)
		p.landed = hub.objects.writeCommit(trial.merged.tree, message(title), hub.now(), trial.tip, p.head)
	}
	p.mergedLag = p.repo.settings.MergedLag
	p.close()
	p.repo.move(p.base, p.landed)
	if p.stack != nil {
		if above := find(p.stack.pulls[p.position():], (*Pull).open); above != nil {
			above.retarget(p.base)
		}
	}
	return true
}

func merge(c *call, p *Pull) answer {
	var request mergeRequest
	switch {
	case !c.decode(&request):
		return badJSON()
	case c.repo.settings.Archived:
		return refuse(http.StatusForbidden, "Repository was archived so is read-only.")
	case p.stack != nil:
		return refuse(http.StatusForbidden, "Merging stacked pull requests via this endpoint is not supported. Use the asynchronous merge endpoint instead.")
	case c.repo.hasMergeQueue(p.base):
		return refuse(http.StatusMethodNotAllowed, "Changes must be made through the merge queue")
	case !request.pins(p):
		return refuse(http.StatusConflict, headModified)
	}
	if objection := p.objection(request); objection != "" {
		return refuse(http.StatusMethodNotAllowed, objection)
	}
	if !p.land(request) {
		return refuse(http.StatusMethodNotAllowed, "This branch can't be rebased")
	}
	return ok(object{"sha": p.landed.sha, "merged": true, "message": "Pull Request successfully merged"})
}

func isMerged(_ *call, p *Pull) answer {
	if p.landed == nil || lagging(&p.mergedLag) {
		return notFound()
	}
	return answer{status: http.StatusNoContent}
}

func updateBranch(c *call, p *Pull) answer {
	var request struct {
		Head string `json:"expected_head_sha"`
	}
	switch {
	case !c.decode(&request):
		return badJSON()
	case request.Head != "" && request.Head != p.head.sha:
		return refuse(http.StatusUnprocessableEntity, "expected head sha didn't match current head ref.")
	case !p.open() || p.headRepo.settings.Hidden:
		return refuse(http.StatusUnprocessableEntity, "head ref does not exist")
	case p.try().merged == nil:
		return refuse(http.StatusUnprocessableEntity, "merge conflict between base and head")
	case p.head.contains(p.trial.tip):
		return refuse(http.StatusUnprocessableEntity, "There are no new commits on the base branch.")
	}
	p.update, p.updateLag = p.head, c.repo.settings.UpdateLag
	if p.updateLag == 0 {
		p.finishUpdate()
	}
	return answer{http.StatusAccepted, object{"message": "Updating pull request branch.", "url": p.url()}}
}

// finishUpdate merges the base into the head, unless something has come between.
func (p *Pull) finishUpdate() {
	from, hub := p.update, p.repo.hub
	p.update = nil
	if p.open() && p.head == from && p.try().merged != nil {
		message := fmt.Sprintf("Merge branch '%s' into %s", p.base, p.branch)
		p.headRepo.move(p.branch, hub.objects.writeCommit(p.trial.merged.tree, message, hub.now(), p.head, p.trial.tip))
	}
}
