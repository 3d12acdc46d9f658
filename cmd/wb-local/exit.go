package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/home"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/settings"
	"github.com/wb-local/wb-local/internal/store"
)

const exitCodeHelp = `Exit codes:
  0    done
  1    cancelled, or another error
  2    usage or settings
  3    the lane is held, or gave up waiting
  4    the check failed
  5    conflict
  6    blocked: a red target, uncommitted files in the way, or a remote that
       refused or is unreachable
  130  Ctrl-C`

// A code is a kind of failure: its name in JSON, and its exit code.
type code struct {
	name string
	exit int
}

var (
	codeError       = code{"error", 1}
	codeCancelled   = code{"cancelled", 1}
	codeStore       = code{"store", 1}
	codeNewerStore  = code{"newer_store", 1}
	codeParked      = code{"parked", 1}
	codeUsage       = code{"usage", 2}
	codeSettings    = code{"settings", 2}
	codeLaneHeld    = code{"lane_held", 3}
	codeLaneLost    = code{"lane_lost", 3}
	codeTimeout     = code{"timeout", 3}
	codeCheckFailed = code{"check_failed", 4}
	codeConflict    = code{"conflict", 5}
	codeBlocked     = code{"blocked", 6}
)

// classify gives an error's code. The errors of packages are listed here; a
// command gives its own their code with fail.
func classify(err error) code {
	switch {
	case errors.Is(err, driver.ErrNewerDatabase):
		return codeNewerStore
	case errors.Is(err, store.ErrUnknownScheme), errors.Is(err, engine.ErrInvalid), is[*landing.LookupError](err):
		return codeUsage
	case is[*engine.ParkedError](err):
		return codeParked
	case is[*settings.Error](err), is[*home.Error](err):
		return codeSettings
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed.code
	}
	return codeError
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

type failure struct {
	code code
	err  error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// fail gives err a code.
func fail(c code, err error) error { return &failure{c, err} }

func usagef(format string, args ...any) error { return fail(codeUsage, fmt.Errorf(format, args...)) }

// exitStatus ends the program with that code and no message, for a command
// that has already said what happened.
type exitStatus int //nolint:errname // a status is not always a fault

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// errorMessage says a cause once. Joined errors repeat it when one fault, such as
// a store that is away, fails both a step and what cleans up after it.
func errorMessage(err error) string {
	lines := strings.Split(display.Redact(err.Error()), "\n")
	return strings.Join(slices.Compact(lines), "\n")
}

// finish reports how a command ended, and returns the exit code.
func (a *app) finish(ctx context.Context, err error) int {
	if err == nil {
		if a.json && !a.printed {
			_ = a.print(struct{}{}, nil)
		}
		return 0
	}

	c := classify(err)
	status, silent := errors.AsType[exitStatus](err)
	if silent {
		c.exit = int(status)
	}
	if stop, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		c = stop.code()
		if errors.Is(err, context.Canceled) {
			err = stop
		}
	}

	message := errorMessage(err)
	if !silent {
		fmt.Fprintln(a.stderr, "wb-local:", display.Block(message))
	}
	if a.json && !a.printed {
		_ = a.print(map[string]any{"error": map[string]string{"code": c.name, "message": message}}, nil)
	}
	return c.exit
}
