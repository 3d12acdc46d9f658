package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

type stormEntry struct{ branch, state, reason, landed, receipt string }

func (st *storm) entriesWhere(condition string, args ...any) (entries []stormEntry) {
	rows, err := st.store.Query(st.t.Context(), `SELECT request, state, reason, landed_commit, receipt FROM wb.entries WHERE `+condition, args...)
	require.NoError(st.t, err)
	defer rows.Close()
	for rows.Next() {
		var e stormEntry
		var sealed string
		require.NoError(st.t, rows.Scan(&sealed, &e.state, &e.reason, &e.landed, &e.receipt))
		_, request, _ := strings.Cut(sealed, " ")
		e.branch = gjson.Get(request, "branch").String()
		entries = append(entries, e)
	}
	require.NoError(st.t, rows.Err())
	return entries
}

// requireHistory compares the round's entries with what git recorded since main was at before.
func (st *storm) requireHistory(before string) {
	target := st.repo
	if st.remote {
		target = st.in("origin.git")
		require.Equal(st.t, target.run("git", "rev-parse", "main"), st.repo.run("git", "rev-parse", "main"))
		st.requireCheckedTips(st.repo)
	}
	tips, trees := st.requireCheckedTips(target)
	tips = append(tips, before) // the reflog lacks the very first
	line := strings.Fields(target.run("git", "rev-list", "--first-parent", before+"..main"))

	commits := 0
	for i, a := range st.agents {
		entries := st.entriesWhere(`request LIKE $1`, fmt.Sprintf(`%%"branch":%q%%`, a.branch))
		for _, e := range entries {
			require.Equal(st.t, map[bool]string{true: "failed", false: "landed"}[a.broken], e.state, "%+v", e)
		}
		if a.broken {
			require.NoFileExists(st.t, st.repo.path("broken"))
			continue
		}
		// A land that follows a kill may find its branch landed, and says so.
		entries = slices.DeleteFunc(entries, func(e stormEntry) bool { return strings.Contains(e.reason, "already") })
		require.Len(st.t, entries, 1, a.branch)
		e := entries[0]
		require.Contains(st.t, line, e.landed, a.branch)
		require.Empty(st.t, gjson.Get(e.receipt, "warnings").Array())
		onto := slices.Index(tips, gjson.Get(e.receipt, "onto").String())
		require.Positive(st.t, onto, "the target never moved from where %s says", e.receipt)
		require.Equal(st.t, trees[onto-1], gjson.Get(e.receipt, "checks.0.tree").String(), a.branch)
		require.Equal(st.t, a.branch, st.repo.await("added/"+a.branch))
		require.Equal(st.t, a.branch, st.repo.await(fmt.Sprint("changed-", i)))
		if commits++; a.strategy == "rebase" {
			commits++
		}
	}
	require.Len(st.t, line, commits)
}

// requireCheckedTips returns the commits that main was moved to, newest first, and their trees.
func (st *storm) requireCheckedTips(repo *sandbox) (tips, trees []string) {
	for line := range strings.Lines(repo.run("git", "log", "--walk-reflogs", "--format=%H %T", "main")) {
		fields := strings.Fields(line)
		tips, trees = append(tips, fields[0]), append(trees, fields[1])
	}
	require.Subset(st.t, strings.Fields(st.await("passed")), trees)
	return tips, trees
}
