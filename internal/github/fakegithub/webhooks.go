package fakegithub

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Delivery is a webhook. A test drops, doubles and reorders deliveries by what
// it does with those that TakeDeliveries gave it.
type Delivery struct {
	GUID  string
	Event string
	Body  []byte

	action string
	repoID int64
}

type hook struct {
	url, secret string
	waiting     []Delivery
	attempts    []*attempt
}

// attempt is a line of the App's delivery log.
type attempt struct {
	Delivery
	id         int64
	at         time.Time
	status     int // zero if nobody answered
	redelivery bool
}

// SetHook says where webhooks go. Events before the first call produce none.
func (s *Server) SetHook(url, secret string) {
	defer s.lock()()
	s.hook.url, s.hook.secret = url, secret
}

// TakeDeliveries hands over the webhooks of all that happened since the last call, in order.
func (s *Server) TakeDeliveries() []Delivery {
	defer s.lock()()
	taken := s.hook.waiting
	s.hook.waiting = nil
	return taken
}

// Deliver signs and posts a webhook, and returns the answer's status, or zero if there was none.
func (s *Server) Deliver(d Delivery) int { return s.send(d, false) }

// Drop logs a delivery as failed without sending it, so that the App can ask for it again.
func (s *Server) Drop(d Delivery) { s.logAttempt(d, 0, false) }

func (s *Server) send(d Delivery, redelivery bool) (status int) {
	unlock := s.lock()
	url, secret := s.hook.url, s.hook.secret
	unlock()

	signature := hmac.New(sha256.New, []byte(secret))
	signature.Write(d.Body)
	request := must(http.NewRequest(http.MethodPost, url, bytes.NewReader(d.Body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", d.Event)
	request.Header.Set("X-GitHub-Delivery", d.GUID)
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	client := http.Client{Transport: s.http.Client().Transport, Timeout: 10 * time.Second}
	if response, err := client.Do(request); err == nil {
		status = response.StatusCode
		_ = response.Body.Close()
	}
	s.logAttempt(d, status, redelivery)
	return status
}

func (s *Server) logAttempt(d Delivery, status int, redelivery bool) {
	defer s.lock()()
	s.hook.attempts = append(s.hook.attempts, &attempt{d, s.newID(), s.now(), status, redelivery})
}

// emit takes a function, so that no payload is rendered when nobody listens.
func (r *Repo) emit(event string, payload func() object) {
	if r.hub.hook.url != "" && !r.settings.Uninstalled {
		r.hub.queue(event, r.ID, object{"repository": r.cachedJSON()}.with(payload()))
	}
}

func (r *Repo) emitPush(branch, before, after string) {
	r.emit("push", func() object {
		return object{
			"ref": branchRefs + branch, "before": before, "after": after, "created": before == zeroSHA, "deleted": after == zeroSHA,
			"repository": r.json().fill(r.created.Unix(), "created_at", "pushed_at"), // numbers in this event alone
		}
	})
}

func (r *Repo) emitInstallation() {
	if r.hub.hook.url == "" {
		return
	}
	action := "added"
	if r.settings.Uninstalled {
		action = "removed"
	}
	payload := object{"action": action}.fill([]object{}, "repositories_added", "repositories_removed")
	payload["repositories_"+action] = []object{identity(r.ID).with(object{"full_name": r.name})}
	r.hub.queue("installation_repositories", 0, payload)
}

func (s *Server) queue(event string, repoID int64, payload object) {
	action, _ := payload["action"].(string)
	payload.with(object{"installation": identity(InstallationID), "sender": s.user(defaultUser)})
	s.hook.waiting = append(s.hook.waiting, Delivery{uuid.NewString(), event, must(json.Marshal(payload)), action, repoID})
}

func (a *attempt) json() object {
	status := "OK"
	if a.status/100 != 2 {
		status = "failed to deliver"
	}
	return object{
		"id": a.id, "guid": a.GUID, "event": a.Event, "action": orNull(a.action), "delivered_at": a.at, "redelivery": a.redelivery,
		"status": status, "status_code": a.status, "duration": 0.01, "installation_id": InstallationID, "repository_id": orNull(a.repoID),
	}
}

// listDeliveries pages by cursor, newest first.
func listDeliveries(c *call) answer {
	cursor := int64(c.positive("cursor", 0))
	attempts := filter(c.hook.attempts, func(a *attempt) bool { return cursor == 0 || a.id <= cursor })
	slices.Reverse(attempts)
	if size := c.pageSize(); len(attempts) > size {
		c.header.Set("Link", c.link("next", "cursor", strconv.FormatInt(attempts[size].id, 10)))
		attempts = attempts[:size]
	}
	return ok(each(attempts, (*attempt).json))
}

func redeliver(c *call) answer {
	first := find(c.hook.attempts, func(a *attempt) bool { return a.id == c.number("delivery_id") })
	switch {
	case first == nil:
		return notFound()
	case c.now().Sub(first.at) > 3*24*time.Hour:
		return refuse(http.StatusUnprocessableEntity, "Deliveries older than 3 days cannot be redelivered")
	}
	c.afterUnlock = append(c.afterUnlock, func() { c.send(first.Delivery, true) })
	return answer{http.StatusAccepted, object{}}
}
