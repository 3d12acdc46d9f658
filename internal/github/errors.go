package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	gogithub "github.com/google/go-github/v93/github"
)

// A LimitError means that a rate limit kept a request from taking effect.
type LimitError struct {
	Until     time.Time
	Secondary bool // too many requests in a short time, not in the hour
}

func (e *LimitError) Error() string {
	limit := "rate limit"
	if e.Secondary {
		limit = "secondary rate limit"
	}
	return fmt.Sprintf("GitHub's %s is reached until %s; try again then", limit, e.Until.Local().Format("15:04:05 MST"))
}

// LimitedUntil reports whether err is a [LimitError], and when to try again.
func LimitedUntil(err error) (time.Time, bool) {
	if limit, ok := errors.AsType[*LimitError](err); ok {
		return limit.Until, true
	}
	return time.Time{}, false
}

// An UnreachableError means that no answer came. A write may still have happened.
type UnreachableError struct {
	Host string
	Err  error
}

func (e *UnreachableError) Error() string { return fmt.Sprintf("cannot reach %s: %v", e.Host, e.Err) }
func (e *UnreachableError) Unwrap() error { return e.Err }

// A NoTokenError means that neither the environment nor gh has a token for Host.
type NoTokenError struct{ Host, Variable string }

func (e *NoTokenError) Error() string {
	return fmt.Sprintf("there is no GitHub token for %s; set %s, or run `gh auth login --hostname %[1]s`", e.Host, e.Variable)
}

// A ConfigError means that the address or the credentials cannot work as given.
type ConfigError struct{ message string }

func (e *ConfigError) Error() string { return e.message }

func configErrorf(format string, args ...any) error {
	return &ConfigError{fmt.Sprintf(format, args...)}
}

// Status returns the HTTP status with which GitHub refused a request, or 0.
// go-github's Repositories.GetBranch loses it: use API.NewRequest and API.Do.
func Status(err error) int {
	if refusal, ok := errors.AsType[*gogithub.ErrorResponse](err); ok && refusal.Response != nil {
		return refusal.Response.StatusCode
	}
	return 0
}

// IsNotFound reports a 404, which GitHub also answers for what the token may not see.
func IsNotFound(err error) bool { return Status(err) == http.StatusNotFound }

// Explain words the error of an API call for a person. The result matches
// whatever err matches. Other errors, and nil, are returned as they are.
func Explain(err error) error {
	if find[*explainedError](err) != nil {
		return err
	}
	if cause := cmp.Or(find[*LimitError](err), find[*ConfigError](err), find[*UnreachableError](err)); cause != nil {
		return &explainedError{cause.Error(), err}
	}
	status := Status(err)
	if status == 0 {
		return err
	}
	refusal, _ := errors.AsType[*gogithub.ErrorResponse](err)
	message := fmt.Sprintf("GitHub answered %d: %s", status, cmp.Or(refusal.Message, http.StatusText(status)))
	switch needed := refusal.Response.Header.Get("X-Accepted-GitHub-Permissions"); {
	case status == http.StatusNotFound:
		message = "not found, or the token has no access to it"
	case status == http.StatusUnauthorized:
		message += "; the credentials are wrong or have expired"
	case status == http.StatusForbidden && needed != "":
		message += "; the token needs " + needed
	}
	return &explainedError{message, err}
}

type explainedError struct {
	message string
	err     error
}

func (e *explainedError) Error() string { return e.message }
func (e *explainedError) Unwrap() error { return e.err }

func find[E error](err error) error {
	if found, ok := errors.AsType[E](err); ok {
		return found
	}
	return nil
}
