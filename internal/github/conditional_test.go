package github

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"testing"

	gogithub "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

// A pagedList has two pull requests a page. Its 304s carry no Link.
type pagedList struct {
	numbers []int
	charged int
}

func (l *pagedList) serve(w http.ResponseWriter, r *http.Request) {
	page, _ := strconv.Atoi(cmp.Or(r.URL.Query().Get("page"), "1"))
	numbers := l.numbers[min(len(l.numbers), 2*page-2):min(len(l.numbers), 2*page)]
	etag := fmt.Sprintf(`"%d"`, numbers)
	if r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	l.charged++
	w.Header().Set("ETag", etag)
	if 2*page < len(l.numbers) {
		w.Header().Set("Link", fmt.Sprintf(`<%s?page=%d>; rel="next"`, r.URL.Path, page+1))
	}
	items := []map[string]int{}
	for _, number := range numbers {
		items = append(items, map[string]int{"number": number})
	}
	_ = json.NewEncoder(w).Encode(items)
}

// requireListed lists with a new client, as the next process would.
func (l *pagedList) requireListed(ctx context.Context, t *testing.T, s *store.Store, charged int) {
	t.Helper()
	c := open(t, Config{Store: s}, l.serve)
	l.charged = 0
	var numbers []int
	for options := (gogithub.ListOptions{PerPage: 2, Page: 1}); options.Page != 0; {
		before := l.charged
		pulls, resp, err := c.API.PullRequests.List(ctx, "acme", "widgets", &gogithub.PullRequestListOptions{ListOptions: options})
		require.NoError(t, err)
		require.Equal(t, l.charged == before, resp.Header.Get(unchangedHeader) != "")
		for _, pull := range pulls {
			numbers = append(numbers, pull.GetNumber())
		}
		options.Page = resp.NextPage
	}
	require.NoError(t, c.Close())
	require.Equal(t, l.numbers, numbers)
	require.Equal(t, charged, l.charged)
}

func TestEachPageHasItsOwnETag(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		list := &pagedList{numbers: []int{1, 2, 3, 4}}
		list.requireListed(t.Context(), t, s, 3)
		list.requireListed(t.Context(), t, s, 0)

		list.numbers = []int{1, 2, 3, 5}
		list.requireListed(t.Context(), t, s, 1)

		list.numbers = []int{1, 2, 3, 5, 6} // beyond a full last page, which does not change
		list.requireListed(t.Context(), t, s, 1)

		list.requireListed(WithoutCache(t.Context()), t, s, 3)

		require.NoError(t, s.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `UPDATE wb.github_answers SET body = $1`, []byte("damaged"))
			return err
		}))
		list.requireListed(t.Context(), t, s, 3)
	})
}

func TestTheOldestAnswersMakeRoom(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		known := newAnswers(s)
		known.capacity = 3500
		for i := range 6 {
			body := make([]byte, 1000)
			_, _ = rand.Read(body)
			known.put(strconv.Itoa(i), answer{etag: "tag", body: body})
			require.NoError(t, known.flush())
			require.NoError(t, s.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
				_, err := tx.Exec(ctx, `UPDATE wb.github_answers SET stored_at = stored_at - 1000`)
				return err
			}))
		}
		for i := range 6 {
			require.Equal(t, i >= 3, known.get(t.Context(), strconv.Itoa(i)).etag != "", i)
		}
	})
}
