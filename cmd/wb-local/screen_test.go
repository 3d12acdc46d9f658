package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/landinglane"
)

func TestALineIsCutByColumns(t *testing.T) {
	for line, want := range map[string]string{"short": "short", "exactly": "exactly", "one too long": "one to…", "a日本語の枝": "a日本…"} {
		require.Equal(t, want, fit(line, 7))
	}
}

func TestAFrameSaysWhereAnEntryStands(t *testing.T) {
	now := time.Now()
	entry := func(name string, state landing.State) landing.Entry {
		return landing.Entry{Request: landing.Request{ID: landing.EntryID(name), Branch: name}, State: state}
	}
	holder := landinglane.Owner{WBSessionID: "agent-1", Host: "build", Command: "wb-local land theirs", AcquiredAt: now.Add(-70 * time.Second)}
	status := landing.QueueStatus{
		QueueInfo:  landing.QueueInfo{Target: "main", Remote: "origin"},
		Lane:       landinglane.Status{Now: now, Operation: &landinglane.Record{Owner: holder}},
		Open:       []landing.Entry{entry("theirs", landing.Checking), entry("mine", landing.Checking), entry("later", landing.Queued)},
		Checks:     []landing.CheckUnderWay{{Entries: []landing.EntryID{"theirs", "mine"}, Log: "check.log", StartedAt: now.Add(-12 * time.Second)}},
		UsualCheck: 45 * time.Second,
	}
	require.Equal(t, []string{
		"[1m05s] Landing on origin/main: mine",
		"  Queue  place 2 of 3, checking, behind theirs",
		"  Lane   held for 1m10s by `wb-local land theirs`, session agent-1 on build",
		"  Check  12s so far, usually 45s: origin/main with theirs, mine",
		"  Log    check.log",
	}, (&desk{}).follow("origin/main", "mine").frame(status, 65*time.Second))
}
