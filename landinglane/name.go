package landinglane

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/internal/display"
)

// ID names a lane. See [LaneID].
type ID = driver.LaneID

const (
	maxNameBytes = 1024
	maxSlugBytes = 80
)

// Name says which lane something is about, in its one spelling.
type Name struct {
	Lane       ID     `json:"lane"`
	Repository string `json:"repository"` // for a URL, host/path
	Target     string `json:"target"`     // without refs/heads/
}

// String is safe to print.
func (n Name) String() string {
	return display.Line(fmt.Sprintf("lane %s of %s", n.Target, n.Repository))
}

// LaneID names the lane of a repository and a target branch. It is stable, and
// safe as a file name, also where case is ignored.
//
// The URLs of a remote that differ only in scheme, user, password, port or a
// final ".git" name one lane, and so do "main" and "refs/heads/main".
func LaneID(repository, target string) ID { return nameOf(repository, target).Lane }

func nameOf(repository, target string) Name {
	n := Name{Repository: canonicalRepository(repository), Target: strings.TrimPrefix(target, "refs/heads/")}
	words := strings.FieldsFunc(strings.ToLower(n.Repository+" "+n.Target), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	slug := strings.Join(words, "-")
	slug = strings.TrimPrefix(slug[max(0, len(slug)-maxSlugBytes):], "-") // the end says the most
	sum := sha256.Sum256([]byte(n.Repository + "\x00" + n.Target))
	n.Lane = ID(strings.TrimPrefix(fmt.Sprintf("%s-%x", slug, sum[:10]), "-"))
	return n
}

func (n Name) validate() error {
	for _, part := range []struct{ what, text string }{{"repository", n.Repository}, {"target", n.Target}} {
		if err := validateName(part.what, part.text); err != nil {
			return err
		}
	}
	return nil
}

func validateName(what, text string) error {
	if strings.TrimSpace(text) == "" || len(text) > maxNameBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return invalid("the %s must be 1 to %d bytes of UTF-8 text", what, maxNameBytes)
	}
	return nil
}

// canonicalRepository spells a remote's address as host/path. It takes a URL apart
// by hand because git accepts passwords that net/url refuses.
func canonicalRepository(address string) string {
	address = strings.TrimSpace(address)
	host, rest, isRemote := splitURL(address)
	if !isRemote {
		host, rest, isRemote = splitSCP(address)
	}
	if isRemote {
		if host = strings.ToLower(host); host == "ssh.github.com" {
			host = "github.com"
		}
		address = host + path.Clean("/"+rest)
		if host != "" {
			address = strings.TrimSuffix(strings.TrimSuffix(address, ".git"), "/")
		}
	} else if path.IsAbs(address) {
		address = path.Clean(address)
	}
	if lower := strings.ToLower(address); strings.HasPrefix(lower, "github.com/") {
		return strings.TrimSuffix(lower, ".git") // GitHub ignores case
	}
	return address
}

// splitURL splits scheme://[user[:password]@]host[:port]/path[?query].
func splitURL(address string) (host, rest string, ok bool) {
	_, address, ok = strings.Cut(address, "://")
	if !ok {
		return "", "", false
	}
	authority, _, _ := strings.Cut(address, "/")
	address = address[strings.LastIndexByte(authority, '@')+1:]
	if passwordHasSlash(authority, address) {
		address = address[strings.LastIndexByte(address, '@')+1:]
	}
	address, _, _ = strings.Cut(address, "?")
	host, rest, _ = strings.Cut(address, "/")
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	if unescaped, err := url.PathUnescape(rest); err == nil {
		rest = unescaped
	}
	return host, rest, true
}

// passwordHasSlash reports whether what stands before a URL's first slash is only
// the start of its credentials. after is the URL past any @ in that part.
func passwordHasSlash(authority, after string) bool {
	if !strings.Contains(authority, ":") {
		return false
	}
	parsed, err := url.Parse("//" + after)
	return err != nil || !strings.ContainsAny(parsed.Host, ".[")
}

// splitSCP splits [user@]host:path. As for git, a slash before the colon makes it a path.
func splitSCP(address string) (host, rest string, ok bool) {
	head, _, _ := strings.Cut(address, "/")
	start := strings.LastIndexByte(head, '@') + 1
	from := max(start, strings.LastIndexByte(head, ']')+1)
	colon := strings.IndexByte(head[from:], ':')
	if colon < 0 {
		if start > 0 && strings.Contains(head[:start], ":") { // user:password@host/path
			return head[start:], address[len(head):], true
		}
		return "", "", false
	}
	return head[start : from+colon], address[from+colon+1:], true
}
