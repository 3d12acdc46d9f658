package faketest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
)

func TestValidationNoticesDepartures(t *testing.T) {
	NeedDescription(t)
	description, err := load()
	require.NoError(t, err)
	judge := func(route fakegithub.Route, body string, status int, answer string) error {
		request := httptest.NewRequest(http.MethodPut, "/", nil)
		request.Header.Set("Content-Type", "application/json")
		for _, name := range []string{"owner", "repo", "pull_number"} {
			request.SetPathValue(name, "1")
		}
		return validate(description, fakegithub.Exchange{
			Route: route, Request: request, RequestBody: []byte(body), Status: status, ResponseBody: []byte(answer),
		})
	}
	const merged = `{"sha": "abc", "merged": true, "message": "done"}`

	require.NoError(t, judge(fakegithub.Merge, `{"merge_method": "squash"}`, 200, merged))
	require.ErrorContains(t, judge(fakegithub.Merge, `{"merge_method": "octopus"}`, 200, merged), "the request departs")
	require.ErrorContains(t, judge(fakegithub.Merge, `{}`, 200, `{"merged": true}`), "the answer 200 departs")
	require.ErrorContains(t, judge(fakegithub.Merge, `{}`, 201, merged), "the answer 201 departs")
	require.ErrorContains(t, judge(fakegithub.Unknown, `{}`, 404, `{}`), "no such endpoint")
}
