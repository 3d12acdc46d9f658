package mirror

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

type pullRow struct {
	Listing
	span
	details
	gone                 bool
	changedAt, detailsAt int64
}

// savePull stores a direct read, and signals what it shows to be out of date.
func (w *write) savePull(ctx context.Context, read pullRead) error {
	rows, err := w.loadPulls(ctx, []int64{int64(read.Number)})
	if err != nil {
		return err
	}
	prior := rows[read.Number]
	if read.gone && !prior.exists() {
		return nil
	}
	row := w.merge(prior, read)
	if err := w.storePull(ctx, row); err != nil || row.gone {
		return err
	}
	if moved(prior.Listing, row.Listing) {
		for _, stack := range []int{prior.Stack, row.Stack} {
			if stack != 0 {
				w.follow(refresh.StackArgs{Repo: w.key(), Number: stack})
			}
		}
	}
	// A list may have stored this head already, so its checks can be unread with
	// no change of head. A push to the base is no reason to read thousands of them.
	_, checks, err := loadSnapshot[checkList](ctx, w.tx, w.ID, row.HeadSHA)
	if err == nil && (prior.HeadSHA != row.HeadSHA || (!checks.exists() && w.run.Queue != engine.QueueBulk)) {
		w.follow(refresh.ChecksArgs{Repo: w.key(), SHA: row.HeadSHA})
	}
	return err
}

// moved reports whether a pull request changed in a way that its stack shows.
func moved(from, to Listing) bool {
	return from.Stack != to.Stack || from.StackPosition != to.StackPosition || from.StackSize != to.StackSize ||
		from.State != to.State || from.BaseRef != to.BaseRef
}

// saveListings stores what lists gave, and counts the pull requests that are new
// to the mirror. It signals no details: the caller picks those it can afford.
func (w *write) saveListings(ctx context.Context, listings []Listing) (added int, err error) {
	for page := range slices.Chunk(listings, github.PageSize) {
		numbers := make([]int64, len(page))
		for i, l := range page {
			numbers[i] = int64(l.Number)
		}
		rows, err := w.loadPulls(ctx, numbers)
		if err != nil {
			return 0, err
		}
		var unchanged []int64
		for _, l := range page {
			prior := rows[l.Number]
			if prior.Listing == l && !prior.gone {
				unchanged = append(unchanged, int64(l.Number))
				continue
			}
			if !prior.exists() {
				added++
			}
			rows[l.Number] = w.merge(prior, pullRead{Listing: l})
			if err := w.storePull(ctx, rows[l.Number]); err != nil {
				return 0, err
			}
		}
		if err := w.renewPulls(ctx, unchanged); err != nil {
			return 0, err
		}
	}
	return added, nil
}

// merge gives the row that a read leaves.
func (w *write) merge(row pullRow, read pullRead) pullRow {
	if read.gone {
		read.Listing = row.Listing
	}
	changed := read.Listing != row.Listing || read.gone != row.gone
	differs := changed || (read.details != nil && row.detailsAt != 0 && *read.details != row.details)
	newer := w.replaces(row.span, differs, refresh.PRArgs{Repo: w.key(), Number: read.Number})
	if newer {
		if read.HeadSHA != row.HeadSHA || read.BaseRef != row.BaseRef || read.State != row.State {
			row.mergeable = ""
		}
		if changed {
			row.changedAt = w.began
		}
		row.Listing, row.gone, row.span = read.Listing, read.gone, span{w.began, w.now}
	}
	// A list that overtook this read, and agrees with it, has no details to offer.
	if read.details != nil && (newer || (!changed && w.began >= row.detailsAt)) {
		row.details, row.detailsAt, row.stored = *read.details, w.began, w.now
	}
	return row
}

func (w *write) loadPulls(ctx context.Context, numbers []int64) (map[int]pullRow, error) {
	list, args := among(numbers, int64(w.ID))
	rows, err := store.Collect(ctx, w.tx, func(row store.Row, p *pullRow) error {
		var updatedAt int64
		err := row.Scan(&p.Number, &p.Title, &p.Author, &p.State, &p.Draft, &p.HeadRef, &p.HeadSHA, &p.Fork, &p.BaseRef,
			&p.Stack, &p.StackPosition, &p.StackSize, &updatedAt, &p.gone, &p.began, &p.stored, &p.changedAt,
			&p.mergeable, &p.review, &p.detailsAt)
		p.UpdatedAt = at(updatedAt)
		return err
	}, `
		SELECT number, title, author, state, draft, head_ref, head_sha, fork, base_ref, stack, stack_position, stack_size,
			updated_at, gone, read_at, stored_at, changed_at, mergeable, review, details_at
		FROM wb.pull_requests WHERE repository = $1 AND number IN `+list, args...)
	byNumber := make(map[int]pullRow, len(rows))
	for _, row := range rows {
		byNumber[row.Number] = row
	}
	return byNumber, err
}

func (w *write) storePull(ctx context.Context, p pullRow) error {
	_, err := w.tx.Exec(ctx, `
		INSERT INTO wb.pull_requests (repository, number, title, author, state, draft, head_ref, head_sha, fork, base_ref,
			stack, stack_position, stack_size, updated_at, gone, read_at, stored_at, changed_at, mergeable, review, details_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)
		ON CONFLICT (repository, number) DO UPDATE SET title = $3, author = $4, state = $5, draft = $6, head_ref = $7,
			head_sha = $8, fork = $9, base_ref = $10, stack = $11, stack_position = $12, stack_size = $13, updated_at = $14,
			gone = $15, read_at = $16, stored_at = $17, changed_at = $18, mergeable = $19, review = $20, details_at = $21`,
		int64(w.ID), p.Number, p.Title, p.Author, string(p.State), p.Draft, p.HeadRef, p.HeadSHA, p.Fork, p.BaseRef,
		p.Stack, p.StackPosition, p.StackSize, p.UpdatedAt.UnixMilli(), p.gone, p.began, p.stored, p.changedAt,
		string(p.mergeable), string(p.review), p.detailsAt)
	return err
}

// renewPulls records that this visit found pull requests as the mirror has them.
func (w *write) renewPulls(ctx context.Context, numbers []int64) error {
	if len(numbers) == 0 {
		return nil
	}
	list, args := among(numbers, int64(w.ID), w.began, w.now)
	_, err := w.tx.Exec(ctx, `
		UPDATE wb.pull_requests SET read_at = $2, stored_at = $3
		WHERE repository = $1 AND (read_at <= $2 OR stored_at > $3) AND number IN `+list, args...)
	return err
}

// among appends values to a query's arguments, and gives their parameters as a list.
func among(values []int64, args ...any) (string, []any) {
	parameters := make([]string, len(values))
	for i, value := range values {
		args = append(args, value)
		parameters[i] = fmt.Sprintf("$%d", len(args))
	}
	return "(" + strings.Join(parameters, ", ") + ")", args
}
