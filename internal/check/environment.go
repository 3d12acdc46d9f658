package check

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// inherited says who the user is and where tools, caches and the network are.
// Nothing here can pass options to a test runner, as GOFLAGS, NODE_OPTIONS or
// MAKEFLAGS can, or point it at other code, as PYTHONPATH or VIRTUAL_ENV can.
// docs/settings.md lists the same names.
var inherited = []string{
	"HOME", "USER", "LOGNAME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
	"LANG", "LANGUAGE", "TZ",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
	"GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOTOOLCHAIN", "GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB",
	"CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME", "NVM_DIR", "PYENV_ROOT", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY",
	"DEVELOPER_DIR", "SDKROOT",
}

// Environment returns what a check may see of the caller's environment, so that
// its verdict does not depend on who drives: a fixed list of variables, those
// that are named, and PATH less its entries that are relative or lie inside
// one of the worktrees.
func Environment(caller, named, worktrees []string) []string {
	var clean []string
	for _, variable := range caller {
		switch name, value, _ := strings.Cut(variable, "="); {
		case name == "PATH":
			// An empty PATH would mean the current directory.
			if path := pathOutside(worktrees, value); path != "" {
				clean = append(clean, "PATH="+path)
			}
		case slices.Contains(inherited, name), slices.Contains(named, name), strings.HasPrefix(name, "LC_"):
			clean = append(clean, variable)
		}
	}
	return clean
}

func pathOutside(worktrees []string, path string) string {
	var roots []os.FileInfo
	for _, worktree := range worktrees {
		if root, err := os.Stat(worktree); err == nil {
			roots = append(roots, root)
		}
	}
	entries := slices.DeleteFunc(filepath.SplitList(path), func(entry string) bool {
		// A link may lead into a worktree, or out of one.
		resolved, err := filepath.EvalSymlinks(entry)
		return !filepath.IsAbs(entry) || inside(roots, entry) || err == nil && inside(roots, resolved)
	})
	return strings.Join(entries, string(filepath.ListSeparator))
}

// inside compares directories rather than their names, which links and
// case-blind file systems make ambiguous.
func inside(roots []os.FileInfo, path string) bool {
	for dir := filepath.Clean(path); ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err == nil && slices.ContainsFunc(roots, func(root os.FileInfo) bool { return os.SameFile(root, info) }) {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}
