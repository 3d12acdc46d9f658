package fakegithub

import (
	"cmp"
	"net/http"

	"github.com/google/uuid"
)

// asyncMerge is an accepted merge-async request. It is carried out once its lag is used up.
type asyncMerge struct {
	uuid    string
	request mergeRequest
	lag     int
	outcome object // nil while pending
}

func outcome(status, message string) object {
	return object{"status": status, "details": object{"message": message}}
}

func (p *Pull) mergedOutcome() object {
	return object{"status": "merged", "details": object{"message": "Pull request was merged.", "sha": p.landed.sha}}
}

func (m *asyncMerge) pending() object {
	return object{"status": "pending", "details": object{
		"message": "Merge request is in progress.", "uuid": m.uuid, "expected_head_sha": m.request.SHA,
		"merge_method": cmp.Or(m.request.Method, "default"), "merge_action": "default",
	}}
}

func mergeAsync(c *call, p *Pull) answer {
	var request mergeRequest
	waiting := find(p.asyncMerge, func(m *asyncMerge) bool { return m.outcome == nil })
	switch {
	case c.repo.settings.NoStacks:
		return notFound()
	case !c.decode(&request):
		return badJSON()
	case p.landed != nil:
		return ok(p.mergedOutcome())
	case !p.open() || p.draft:
		return answer{http.StatusBadRequest, outcome("failed", "Pull request is closed or a draft.")}
	case waiting != nil:
		return answer{http.StatusConflict, waiting.pending()}
	case request.Method != "" && c.repo.hasMergeQueue(p.base):
		return refuse(http.StatusUnprocessableEntity, "merge_method cannot be set when merging through a merge queue")
	}
	request.SHA = cmp.Or(request.SHA, p.head.sha)
	accepted := &asyncMerge{uuid: uuid.NewString(), request: request, lag: c.repo.settings.AsyncLag}
	p.asyncMerge = append(p.asyncMerge, accepted)
	if accepted.lag == 0 {
		accepted.outcome = p.landWithThoseBelow(request)
	}
	return answer{http.StatusAccepted, accepted.pending()}
}

func getMergeAsync(c *call, p *Pull) answer {
	m := find(p.asyncMerge, func(m *asyncMerge) bool { return m.uuid == c.param("uuid") })
	switch {
	case m == nil:
		return notFound()
	case lagging(&m.lag):
		return ok(m.pending())
	case m.outcome == nil:
		m.outcome = p.landWithThoseBelow(m.request)
	}
	return ok(m.outcome)
}

func (p *Pull) landWithThoseBelow(request mergeRequest) object {
	if !request.pins(p) {
		return outcome("failed", headModified)
	}
	var pulls []*Pull
	if p.stack != nil {
		pulls = filter(p.stack.pulls[:p.position()-1], (*Pull).open)
	}
	for _, next := range append(pulls, p) {
		if objection := next.objection(request); objection != "" {
			return outcome("failed", objection)
		}
		if p.repo.hasMergeQueue(next.base) {
			return outcome("enqueued", "Pull request was added to the merge queue.")
		}
		if !next.land(request) {
			return outcome("failed", notMergeable)
		}
	}
	return p.mergedOutcome()
}
