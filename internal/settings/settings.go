// Package settings reads .wb-local.toml. Every mistake in it is an *Error that
// names the line and what belongs there.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// FileName is the settings file, at the root of a repository.
	FileName = ".wb-local.toml"

	// MaxSize is the most bytes that the file may have.
	MaxSize = 64 << 10
)

// Strategy is how an entry's commits join the target.
type Strategy string

// The strategies.
const (
	Merge  Strategy = "merge"
	Squash Strategy = "squash"
	Rebase Strategy = "rebase"
)

// ParseStrategy returns the strategy of that name.
func ParseStrategy(name string) (Strategy, error) {
	if strategy := Strategy(name); strategy == Merge || strategy == Squash || strategy == Rebase {
		return strategy, nil
	}
	return "", fmt.Errorf(`must be "merge", "squash" or "rebase", not %q`, name)
}

const maxParallel = 256

// ValidateParallel fails unless that many candidates may be checked at once.
func ValidateParallel(n int) error { return within(int64(n), 1, maxParallel) }

// Settings say how a repository lands its branches.
type Settings struct {
	Target       string // empty means the default branch
	Remote       string // empty lands locally
	Strategy     Strategy
	Setup        string // like Check and AfterLand, a command for sh -c; empty if none
	Check        string
	CheckTimeout time.Duration
	CheckRetries int
	Keep         []string // clean paths, relative to a check worktree and inside it
	Env          []string // names of variables that commands get from the caller
	Batch        int
	Parallel     int
	AfterLand    string
	Shared       bool
}

// Default returns the settings of an empty file.
func Default() Settings {
	return Settings{Strategy: Merge, CheckTimeout: 30 * time.Minute, Batch: 64, Parallel: 1}
}

// Error is a mistake in the settings file.
type Error struct {
	Line    int // 0 when it concerns the whole file
	Problem string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return FileName + ": " + e.Problem
	}
	return fmt.Sprintf("%s line %d: %s", FileName, e.Line, e.Problem)
}

// Parse returns the settings in a file's content, with defaults for the rest.
func Parse(content []byte) (Settings, error) {
	if len(content) > MaxSize {
		return Settings{}, &Error{Problem: fmt.Sprintf("the file is over %d KiB; move long commands into a script", MaxSize>>10)}
	}
	document, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return Settings{}, syntaxError(err)
	}
	// TOML keeps a CR inside a multi-line string, and sh would take it for
	// part of a word.
	document = strings.ReplaceAll(document, "\r\n", "\n")

	var values map[string]any
	if err := toml.Unmarshal([]byte(document), &values); err != nil {
		return Settings{}, syntaxError(err)
	}
	settings := Default()
	keys, lines := settings.keys(), keyLines(document)
	for _, name := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return lines[a] - lines[b] }) {
		set, known := keys[name]
		if !known {
			return Settings{}, &Error{lines[name], unknownKey(name, slices.Sorted(maps.Keys(keys)))}
		}
		if err := set(values[name]); err != nil {
			return Settings{}, &Error{lines[name], name + " " + err.Error()}
		}
	}
	return settings, nil
}

func syntaxError(err error) error {
	mistake := &Error{Problem: "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		mistake.Line, _ = located.Position()
	}
	return mistake
}

// keyLines returns the first line of each top-level key. A strict decoder with
// nowhere to put anything reports them all, with their positions.
func keyLines(document string) map[string]int {
	lines := map[string]int{}
	err := toml.NewDecoder(strings.NewReader(document)).DisallowUnknownFields().Decode(&struct{}{})
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, unplaced := range slices.Backward(strict.Errors) {
			if key := unplaced.Key(); len(key) > 0 {
				lines[key[0]], _ = unplaced.Position()
			}
		}
	}
	return lines
}

func unknownKey(name string, known []string) string {
	distance := func(key string) int { return levenshtein.ComputeDistance(strings.ToLower(name), key) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= len(nearest)/2 {
		return fmt.Sprintf("unknown key %q; did you mean %q?", name, nearest)
	}
	return fmt.Sprintf("unknown key %q; the keys are %s", name, strings.Join(known, ", "))
}
