package settings

import (
	"fmt"
	"strconv"
	"strings"
)

// A Draft is the few settings that a new file starts with.
type Draft struct {
	Target string   `json:"target,omitempty"`
	Setup  string   `json:"setup"`
	Check  string   `json:"check"`
	Keep   []string `json:"keep"`
}

// File returns the draft as a settings file, in which what is empty is an example in a comment.
func (d Draft) File() []byte {
	var file strings.Builder
	key := func(comment, name string, given bool, value, example string) {
		if !given {
			name, value = "# "+name, example
		}
		fmt.Fprintf(&file, "\n# %s\n%s = %s\n", comment, name, value)
	}
	kept := make([]string, len(d.Keep))
	for i, path := range d.Keep {
		kept[i] = quote(path)
	}
	file.WriteString("# How wb-local lands branches here. The copy on the target's tip counts.\n")
	if d.Target != "" {
		key("The branch to land on.", "target", true, quote(d.Target), "")
	}
	key("Installs dependencies before each check, in a clean worktree.", "setup", d.Setup != "", quote(d.Setup), `"make deps"`)
	key("Must pass on the merged tree, and change no tracked file.", "check", d.Check != "", quote(d.Check), `"make test"`)
	key("Untracked paths that survive between checks, such as build caches.", "keep", len(kept) > 0, "["+strings.Join(kept, ", ")+"]", `[".cache"]`)
	return []byte(file.String())
}

// quote writes a TOML string, whose escapes are Go's for text without control characters.
func quote(text string) string { return strconv.Quote(text) }
