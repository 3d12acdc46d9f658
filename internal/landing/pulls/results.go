package pulls

import (
	"context"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/github/gate"
)

// Report reads a commit's statuses and check runs.
func (r *Repo) Report(ctx context.Context, commit git.ObjectID) (github.Report, error) {
	return retried(ctx, r, func() (github.Report, error) { return r.reader.Report(ctx, string(commit)) })
}

// ReportOn is the head's report, in which GitHub's trial merge has the last word if it has the same tree.
func (r *Repo) ReportOn(ctx context.Context, p Pull, tree git.ObjectID) (github.Report, error) {
	report, err := r.Report(ctx, p.Head)
	if err != nil || p.MergeCommit == "" {
		return report, err
	}
	trial, err := r.Report(ctx, p.MergeCommit)
	if err != nil || len(trial.Results)+len(trial.Unfinished) == 0 {
		return report, err
	}
	trialTree, err := r.Tree(ctx, p.MergeCommit)
	if trialTree == tree {
		report.Results = gate.Prefer(trial.Results, report.Results)
		report.Unfinished = append(report.Unfinished, trial.Unfinished...)
	}
	return report, err
}
