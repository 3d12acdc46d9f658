package github

import (
	"context"

	gogithub "github.com/google/go-github/v93/github"
)

// PageSize is the most items that GitHub puts on a page.
const PageSize = 100

// Page asks for one page of a list. The first is 1.
func Page(number int) gogithub.ListOptions {
	return gogithub.ListOptions{Page: number, PerPage: PageSize}
}

// MayContinue reports whether to ask for the next page. That includes the one
// after a full last page whose stored answer could hide it: see linkPastFullPage.
func MayContinue(resp *gogithub.Response) bool { return resp != nil && resp.NextPage != 0 }

// EveryPage joins the pages of a list.
func EveryPage[T any](ctx context.Context, list func(ctx context.Context, page int) (items []T, more bool, err error)) ([]T, error) {
	var all []T
	for page := 1; ; page++ {
		items, more, err := list(ctx, page)
		if all = append(all, items...); err != nil || !more {
			return all, err
		}
	}
}

// AllPages is [EveryPage] for a call of go-github's.
func AllPages[T any](ctx context.Context, list func(gogithub.ListOptions) ([]T, *gogithub.Response, error)) ([]T, error) {
	return EveryPage(ctx, func(_ context.Context, page int) ([]T, bool, error) {
		items, resp, err := list(Page(page))
		return items, MayContinue(resp), err
	})
}
