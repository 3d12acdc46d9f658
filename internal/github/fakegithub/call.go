package fakegithub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// call is one request. Its handler runs under the server's lock.
type call struct {
	*Server
	route   Route
	request *http.Request
	body    []byte
	line    int         // in the request log
	header  http.Header // of the answer
	repo    *Repo

	asInstallation bool
	metered        bool
	undescribed    bool
}

type handler func(*call) answer

type answer struct {
	status int
	body   any
}

// object is a JSON object.
type object map[string]any

func ok(body any) answer { return answer{http.StatusOK, body} }

func notFound() answer { return refuse(http.StatusNotFound, "Not Found") }

func refuse(status int, message string) answer {
	return answer{status, object{"message": message, "documentation_url": "https://docs.github.com/rest"}}
}

func (c *call) param(name string) string { return c.request.PathValue(name) }

func (c *call) query(name string) string { return c.request.URL.Query().Get(name) }

// number is a path parameter. What is not a number becomes zero, which names nothing.
func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.param(name), 10, 64)
	return n
}

func (c *call) decode(into any) bool {
	return len(c.body) == 0 || json.Unmarshal(c.body, into) == nil
}

func badJSON() answer { return refuse(http.StatusBadRequest, "Problems parsing JSON") }

func withPull(handle func(*call, *Pull) answer) handler {
	return func(c *call) answer {
		number := c.number("pull_number")
		if number < 1 || number > int64(len(c.repo.pulls)) {
			return notFound()
		}
		return handle(c, c.repo.pulls[number-1])
	}
}

func withCommit(param string, handle func(*call, *commit) answer) handler {
	return func(c *call) answer {
		if commit := c.repo.resolve(c.param(param)); commit != nil {
			return handle(c, commit)
		}
		return refuse(http.StatusNotFound, "No commit found for SHA: "+c.param(param))
	}
}

func (c *call) positive(name string, otherwise int) int {
	n, _ := strconv.Atoi(c.query(name))
	return cmp.Or(max(n, 0), otherwise)
}

func (c *call) pageSize() int { return min(c.positive("per_page", 30), 100) }

// link is an entry of the Link header: this request with one parameter changed.
func (c *call) link(rel, param, value string) string {
	query := c.request.URL.Query()
	query.Set(param, value)
	return fmt.Sprintf(`<%s%s?%s>; rel=%q`, c.URL, c.request.URL.EscapedPath(), query.Encode(), rel)
}

// page renders the page of items that the request asks for, and links to the next.
func page[T any](c *call, items []T, render func(T) object) []object {
	size, number := c.pageSize(), c.positive("page", 1)
	last := (len(items) + size - 1) / size
	if number < last {
		c.header.Set("Link", c.link("next", "page", strconv.Itoa(number+1))+", "+c.link("last", "page", strconv.Itoa(last)))
	}
	if number > last {
		return []object{}
	}
	return each(items[(number-1)*size:min(number*size, len(items))], render)
}

// each never returns nil, which JSON would show as null.
func each[T, R any](items []T, render func(T) R) []R {
	rendered := make([]R, len(items))
	for i, item := range items {
		rendered[i] = render(item)
	}
	return rendered
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// orNull shows a zero value as null.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// with adds fields, and returns o.
func (o object) with(fields object) object {
	for name, value := range fields {
		o[name] = value
	}
	return o
}

// fill gives each of the named fields the same value, and returns o.
func (o object) fill(value any, names ...string) object {
	for _, name := range names {
		o[name] = value
	}
	return o
}

// urls adds a NAME_url under base for each name: required fields that no client of ours follows.
func (o object) urls(base string, names ...string) object {
	for _, name := range names {
		o[name+"_url"] = base + "/" + name
	}
	return o
}

func identity(id int64) object {
	return object{"id": id, "node_id": "N_" + strconv.FormatInt(id, 10)}
}
