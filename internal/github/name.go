package github

import (
	"fmt"
	"net/url"
	"strings"
)

// A Name is a repository's name. GitHub ignores its case.
type Name struct{ Owner, Repo string }

func (n Name) String() string { return n.Owner + "/" + n.Repo }

// ParseName reads OWNER/REPO.
func ParseName(text string) (Name, error) {
	owner, repo, _ := strings.Cut(text, "/")
	if repo = strings.TrimSuffix(repo, ".git"); !isNamePart(owner) || !isNamePart(repo) {
		return Name{}, fmt.Errorf("%q is not a repository's name; write OWNER/REPO", text)
	}
	return Name{owner, repo}, nil
}

// isNamePart also keeps a name from changing the path that it is put into.
func isNamePart(part string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	return part != "" && part != "." && part != ".." && strings.Trim(part, allowed) == ""
}

// A Remote is where a git remote's URL points.
type Remote struct {
	Host string
	Name Name
}

// ParseRemote reads the https, ssh or scp-like URL of a repository. It reports
// false for any other remote, such as a path.
func ParseRemote(remote string) (Remote, bool) {
	if !strings.Contains(remote, "://") {
		host, path, ok := strings.Cut(remote, ":")
		if !ok || strings.Contains(host, "/") || strings.HasPrefix(path, "/") && !strings.Contains(host, "@") {
			return Remote{}, false
		}
		remote = "ssh://" + host + "/" + path
	}
	parsed, err := url.Parse(remote)
	if err != nil || parsed.Host == "" {
		return Remote{}, false
	}
	host := parsed.Hostname() // ssh's port is not the API's
	if parsed.Scheme == "https" {
		host = strings.TrimSuffix(parsed.Host, ":443")
	}
	if host = strings.ToLower(host); host == "ssh."+publicHost || host == "www."+publicHost {
		host = publicHost
	}
	name, err := ParseName(strings.Trim(parsed.Path, "/"))
	if err != nil {
		return Remote{}, false
	}
	return Remote{host, name}, true
}
