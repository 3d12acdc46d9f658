package settings

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

// A setter checks one decoded value and stores it. Its error completes a
// sentence that starts with the key.
type setter func(value any) error

func (s *Settings) keys() map[string]setter {
	return map[string]setter{
		"target":        text(&s.Target, "main", gitName),
		"remote":        text(&s.Remote, "origin", gitName),
		"strategy":      text(&s.Strategy, "merge", ParseStrategy),
		"setup":         text(&s.Setup, "npm ci", command),
		"check":         text(&s.Check, "make test", command),
		"check_timeout": text(&s.CheckTimeout, "30m", timeLimit),
		"check_retries": number(&s.CheckRetries, 0, 100),
		"keep":          list(&s.Keep, "node_modules", keptPath),
		"env":           list(&s.Env, "DATABASE_URL", variableName),
		"batch":         number(&s.Batch, 1, 10_000),
		"parallel":      number(&s.Parallel, 1, maxParallel),
		"after_land":    text(&s.AfterLand, "make deploy", command),
		"shared":        boolean(&s.Shared),
	}
}

func text[T any](field *T, example string, parse func(string) (T, error)) setter {
	return func(value any) (err error) {
		written, ok := value.(string)
		if !ok {
			return fmt.Errorf("must be a string, such as %q", example)
		}
		*field, err = parse(written)
		return err
	}
}

func list(field *[]string, example string, parse func(string) (string, error)) setter {
	return func(value any) error {
		wrongType := fmt.Errorf("must be a list of strings, such as [%q]", example)
		items, ok := value.([]any)
		if !ok {
			return wrongType
		}
		for _, item := range items {
			written, ok := item.(string)
			if !ok {
				return wrongType
			}
			parsed, err := parse(written)
			if err != nil {
				return err
			}
			*field = append(*field, parsed)
		}
		return nil
	}
}

func number(field *int, least, most int64) setter {
	return func(value any) error {
		n, ok := value.(int64)
		if !ok || within(n, least, most) != nil {
			return fmt.Errorf("%w, without quotes", rangeError(least, most))
		}
		*field = int(n)
		return nil
	}
}

func within(n, least, most int64) error {
	if n < least || n > most {
		return rangeError(least, most)
	}
	return nil
}

func rangeError(least, most int64) error {
	return fmt.Errorf("must be a whole number from %d to %d", least, most)
}

func boolean(field *bool) setter {
	return func(value any) error {
		var ok bool
		if *field, ok = value.(bool); !ok {
			return errors.New("must be true or false, without quotes")
		}
		return nil
	}
}

func gitName(name string) (string, error) {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("must be a name without control characters, not %q", name)
	}
	return name, nil
}

// command treats a blank script as none: as a check it would pass every tree.
func command(script string) (string, error) {
	if strings.ContainsRune(script, 0) {
		return "", errors.New("must not contain a NUL character")
	}
	if strings.TrimSpace(script) == "" {
		return "", nil
	}
	return script, nil
}

func timeLimit(written string) (time.Duration, error) {
	limit, err := time.ParseDuration(written)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf(`must be a time above zero with its unit, such as "90s" or "30m", not %q`, written)
	}
	return limit, nil
}

func keptPath(written string) (string, error) {
	clean := path.Clean(written)
	top, _, _ := strings.Cut(clean, "/")
	if !filepath.IsLocal(clean) || top == "." || top == "~" || strings.EqualFold(top, ".git") || strings.ContainsFunc(clean, unicode.IsControl) {
		return "", fmt.Errorf(`must list paths inside the worktree, such as "node_modules", not %q`, written)
	}
	return clean, nil
}

func variableName(name string) (string, error) {
	foreign := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if name == "" || strings.ContainsFunc(name, foreign) {
		// The text is not quoted back: NAME=value may hold a secret.
		return "", errors.New(`must list names of variables, such as "DATABASE_URL", without values or patterns`)
	}
	return name, nil
}
