package webhook

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const secret = "It's a Secret to Everybody"

type door struct {
	*Receiver
	t    *testing.T
	seen map[engine.KeyID]engine.Generation
}

func onEachStore(t *testing.T, test func(t *testing.T, d *door)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		e, err := engine.New(s.Driver, engine.Config{})
		require.NoError(t, err)
		r, err := NewReceiver(s, e, secret, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		test(t, &door{r, t, map[engine.KeyID]engine.Generation{}})
	})
}

func delivery(event, body string) *http.Request {
	req := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
	req.Header.Set("X-GitHub-Event", event)
	req.Header.Set("X-GitHub-Delivery", rand.Text())
	req.Header.Set("X-Hub-Signature-256", Signature([]byte(secret), []byte(body)))
	req.Header.Set("Content-Type", "application/json")
	return req
}

func asForm(event, body string) *http.Request {
	req := delivery(event, url.Values{"payload": {body}}.Encode())
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req
}

func (d *door) send(req *http.Request) int {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, req)
	return w.Code
}

// signalled lists the keys that were signalled since the last call.
func (d *door) signalled() (keys []string) {
	for status, err := range d.engine.List(d.t.Context(), "") {
		require.NoError(d.t, err)
		if status.Generation > d.seen[status.KeyID] {
			d.seen[status.KeyID] = status.Generation
			keys = append(keys, fmt.Sprint(status.Kind, " ", status.Key))
		}
	}
	return keys
}

func (d *door) deliveries() (n int) {
	require.NoError(d.t, d.store.QueryRow(d.t.Context(), `SELECT count(*) FROM wb.deliveries`).Scan(&n))
	return n
}

func TestSignatureMatchesGitHubsExample(t *testing.T) {
	require.Equal(t, "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17", Signature([]byte(secret), []byte("Hello, World!")))
}

// wanted reads an example by another route than the receiver's.
func wanted(event string, p gjson.Result) []string {
	repo := strings.ToLower(p.Get("repository.full_name").String())
	key := func(format, path string) string { return fmt.Sprintf(format, repo, p.Get(path).String()) }
	switch event {
	case "pull_request":
		return []string{key("refresh_pr pr:%s:%s", "number"), key("resolve_stack_membership pr:%s:%s", "number")}
	case "pull_request_review", "pull_request_review_comment", "pull_request_review_thread":
		return []string{key("refresh_pr pr:%s:%s", "pull_request.number")}
	case "check_run", "check_suite":
		return []string{key("refresh_checks checks:%s:%s", event+".head_sha")}
	case "status":
		return []string{key("refresh_checks checks:%s:%s", "sha")}
	case "repository":
		return []string{"refresh_repository repo:" + repo + ":metadata"}
	case "branch_protection_rule":
		return []string{"refresh_repo_rules repo_rules:" + repo + ":rules"}
	case "push":
		if p.Get("ref").String() == "refs/heads/master" {
			return []string{"refresh_branch branch:" + repo + ":master", "refresh_repository repo:" + repo + ":metadata"}
		}
	case "installation_repositories":
		return []string{strings.ToLower(fmt.Sprintf("backfill_repo_page backfill:%s:%s:repository:1", p.Get("repositories_added.0.full_name"), p.Get("installation.id")))}
	case "installation":
		if p.Get("action").String() == "created" {
			return []string{fmt.Sprintf("backfill_installation_page installation:%s:repositories:1", p.Get("installation.id"))}
		}
		var removed []string
		for _, name := range p.Get("repositories.#.full_name").Array() {
			removed = append(removed, "refresh_repository repo:"+strings.ToLower(name.String())+":metadata")
		}
		return removed
	}
	return nil // pings, tags, and comments on issues
}

func TestEveryExamplePayloadGivesItsSignals(t *testing.T) {
	dir := os.Getenv("WB_LOCAL_TEST_WEBHOOKS")
	if dir == "" && os.Getenv("CI") == "" {
		t.Skip("set WB_LOCAL_TEST_WEBHOOKS to payload-examples/api.github.com of octokit/webhooks")
	}
	examples, _ := filepath.Glob(filepath.Join(dir, "*", "*.json"))
	require.NotEmpty(t, examples)
	onEachStore(t, func(t *testing.T, d *door) {
		for _, path := range examples {
			body, err := os.ReadFile(path)
			require.NoError(t, err)
			event := filepath.Base(filepath.Dir(path))
			for _, encode := range []func(string, string) *http.Request{delivery, asForm} {
				require.Equal(t, http.StatusAccepted, d.send(encode(event, string(body))), path)
				require.ElementsMatch(t, wanted(event, gjson.ParseBytes(body)), d.signalled(), path)
			}
		}
	})
}

const repo = `"repository": {"full_name": "O/R", "default_branch": "main", "pushed_at": 1}`

func TestWhatTheExamplesLack(t *testing.T) {
	onEachStore(t, func(t *testing.T, d *door) {
		for _, c := range []struct {
			event, fields string
			want          []string
		}{
			{"issue_comment", `"issue": {"number": 4, "pull_request": {}}`, []string{"refresh_pr pr:o/r:4"}},
			{"push", `"ref": "refs/heads/a/b", "deleted": true`, []string{"refresh_branch branch:o/r:a/b"}},
			{"push", `"ref": "refs/heads/main"`, []string{"refresh_branch branch:o/r:main", "refresh_repository repo:o/r:metadata"}},
			{"repository_ruleset", `"action": "edited"`, []string{"refresh_repo_rules repo_rules:o/r:rules"}},
			{"branch_protection_configuration", `"action": "enabled"`, []string{"refresh_repo_rules repo_rules:o/r:rules"}},
			{"installation_repositories", `"repositories_removed": [{"full_name": "O/Gone"}]`, []string{"refresh_repository repo:o/gone:metadata"}},
			{"pull_request", `"pull_request": {"number": 5, "stack": {"number": 2, "position": 1, "size": 3}}`,
				[]string{"refresh_pr pr:o/r:5", "resolve_stack_membership pr:o/r:5", "refresh_stack stack:o/r:2"}},
			{"sponsorship", `"ref": 7`, nil},
		} {
			require.Equal(t, http.StatusAccepted, d.send(delivery(c.event, "{"+repo+", "+c.fields+"}")), c.fields)
			require.ElementsMatch(t, c.want, d.signalled(), c.fields)
		}
		head, _, err := d.engine.Get(t.Context(), engine.KeyID{Kind: "refresh_repository", Key: "repo:o/r:metadata"})
		require.NoError(t, err)
		require.Equal(t, [2]any{engine.QueueBulk, engine.Flags(1)}, [2]any{head.Queue, head.Flags})
		require.Equal(t, Debounce, head.ScheduledAt.Sub(head.EventAt))
	})
}

const review = `{` + repo + `, "pull_request": {"number": 1}}`

func TestARefusedDeliveryStoresNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, d *door) {
		with := func(header, value string) *http.Request {
			req := delivery("pull_request_review", review)
			req.Header.Set(header, value)
			return req
		}
		endless := delivery("ping", "")
		endless.Body, endless.ContentLength = io.NopCloser(rand.Reader), -1
		for want, requests := range map[int][]*http.Request{
			http.StatusUnauthorized: {with("X-Hub-Signature-256", ""), with("X-Hub-Signature-256", Signature(nil, []byte(review)))},
			http.StatusBadRequest: {
				delivery("ping", "{"), delivery("push", "[]"), delivery("status", `{"sha": "abc"}`), delivery("pull_request", "{"+repo+"}"),
				delivery("status", `{`+repo+`, "sha": "a\u0000"}`), with("X-GitHub-Delivery", ""), with("X-GitHub-Event", ""),
				with("Content-Type", "application/x-www-form-urlencoded"),
			},
			http.StatusRequestEntityTooLarge: {delivery("ping", string(bytes.Repeat([]byte(" "), MaxBody))+"{}"), endless},
		} {
			for i, req := range requests {
				require.Equal(t, want, d.send(req), "request %d", i)
			}
		}
		require.Empty(t, d.signalled())
		require.Zero(t, d.deliveries())
	})
}

func TestADeliveryCountsOnceItIsStored(t *testing.T) {
	onEachStore(t, func(t *testing.T, d *door) {
		again := func(ctx context.Context) int {
			req := delivery("pull_request_review", review).WithContext(ctx)
			req.Header.Set("X-GitHub-Delivery", "the-same")
			return d.send(req)
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		require.Equal(t, http.StatusServiceUnavailable, again(cancelled))
		for _, signals := range []int{1, 0} {
			require.Equal(t, http.StatusAccepted, again(t.Context()))
			require.Len(t, d.signalled(), signals)
		}
	})
}

func TestAnEmptySecretIsRefused(t *testing.T) {
	_, err := NewReceiver(nil, nil, "", nil)
	require.Error(t, err)
}
