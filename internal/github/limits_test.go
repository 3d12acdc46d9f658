package github

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// reportQuota answers as a GitHub whose clock is an hour behind ours.
func reportQuota(w http.ResponseWriter, remaining int, resetIn time.Duration) {
	theirNow := time.Now().Add(-time.Hour)
	w.Header().Set("Date", theirNow.UTC().Format(http.TimeFormat))
	w.Header().Set("X-RateLimit-Limit", "5000")
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(remaining))
	w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(theirNow.Add(resetIn).Unix(), 10))
}

func requireLimitedFor(t *testing.T, want time.Duration, err error) {
	t.Helper()
	until, limited := LimitedUntil(err)
	require.True(t, limited, "got %v", err)
	require.Equal(t, want, time.Until(until))
}

func TestALimitPausesEveryRequest(t *testing.T) {
	for name, test := range map[string]struct {
		status, remaining   int
		retryAfter, message string
		pauses              []time.Duration
	}{
		"primary 403":    {403, 0, "", "", []time.Duration{20 * time.Minute}},
		"primary 429":    {429, 0, "", "", []time.Duration{20 * time.Minute}},
		"retry after":    {403, 4000, "7", "", []time.Duration{7 * time.Second, 7 * time.Second}},
		"only a message": {403, 4000, "", "You have exceeded a secondary rate limit", []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute}},
		"bare 429":       {429, 4000, "", "", []time.Duration{time.Minute, 2 * time.Minute}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				requests, limited := 0, true
				c := open(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
					if requests++; limited {
						reportQuota(w, test.remaining, 20*time.Minute)
						w.Header().Set("Retry-After", test.retryAfter)
						w.WriteHeader(test.status)
						fmt.Fprintf(w, `{"message": %q}`, test.message)
					}
				})
				for i, pause := range test.pauses {
					requireLimitedFor(t, pause, get(t.Context(), c))
					requireLimitedFor(t, pause, merge(t.Context(), c))
					require.Equal(t, i+1, requests)
					time.Sleep(pause)
				}
				limited = false
				require.NoError(t, get(t.Context(), c))
				limited = true
				requireLimitedFor(t, test.pauses[0], get(t.Context(), c))
			})
		})
	}
}

func TestAnotherRefusalPausesNothing(t *testing.T) {
	c := open(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		reportQuota(w, 4000, time.Hour)
		http.Error(w, `{"message": "Resource not accessible by integration"}`, http.StatusForbidden)
	})
	for range 2 {
		require.Equal(t, http.StatusForbidden, Status(get(t.Context(), c)))
	}
}

func TestLessUrgentWorkLeavesQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		remaining := 5000
		c := open(t, Config{URL: APIURL("git.example")}, func(w http.ResponseWriter, _ *http.Request) {
			remaining--
			reportQuota(w, remaining, time.Hour)
		})
		for _, step := range []struct {
			priority Priority
			left     int
		}{{Background, 1000}, {Event, 500}, {Interactive, 0}} {
			var err error
			for err == nil && remaining >= 0 {
				err = get(WithPriority(t.Context(), step.priority), c)
			}
			requireLimitedFor(t, time.Hour, err)
			require.Equal(t, step.left, c.Quota().Remaining)
		}
		time.Sleep(time.Hour)
		require.NoError(t, get(WithPriority(t.Context(), Background), c))
	})
}

func TestGitHubsOwnServiceIsPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, Config{}, func(http.ResponseWriter, *http.Request) {})
		start := time.Now()
		for range 4 {
			require.NoError(t, merge(t.Context(), c))
		}
		require.Equal(t, 3*time.Second, time.Since(start))

		background := WithPriority(t.Context(), Background)
		for range 700 {
			require.NoError(t, get(background, c))
		}
		requireLimitedFor(t, 57*time.Second, get(background, c))
		require.NoError(t, get(t.Context(), c))
		time.Sleep(57 * time.Second)
		require.NoError(t, get(background, c))
	})
}
