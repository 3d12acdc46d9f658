package mirror

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/github/gate"
)

func (m *Mirror) refreshChecks(ctx context.Context, r *run, args refresh.ChecksArgs) error {
	v, err := m.visit(ctx, args.Repo)
	if err != nil {
		return err
	}
	checks, err := v.fetchChecks(ctx, args.SHA)
	if err != nil {
		return err
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		_, _, err := saveSnapshot(ctx, w, args.SHA, checks, refresh.ChecksArgs{Repo: w.key(), SHA: args.SHA})
		return err
	})
}

// fetchChecks gives nil where GitHub does not find the commit.
func (v *visit) fetchChecks(ctx context.Context, sha string) (*checkList, error) {
	results, err := v.reader().Results(ctx, sha)
	if github.IsNotFound(err) || github.Status(err) == http.StatusUnprocessableEntity {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var checks checkList
	for _, result := range gate.Latest(results) {
		outcome := [...]Outcome{gate.Passed: Passing, gate.Pending: Pending, gate.Missing: Pending, gate.Failed: Failing}[result.State]
		checks = append(checks, Check{result.Name, outcome, result.Detail, result.URL})
	}
	slices.SortFunc(checks, func(a, b Check) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.URL, b.URL), cmp.Compare(a.Detail, b.Detail))
	})
	return &checks, nil
}

func (c checkList) outcome() Outcome {
	for _, outcome := range []Outcome{Failing, Pending, Passing} {
		if slices.ContainsFunc(c, func(check Check) bool { return check.Outcome == outcome }) {
			return outcome
		}
	}
	return NoChecks
}
