package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/home"
	"github.com/wb-local/wb-local/internal/store"
)

// app is what every command shares: the streams, the global flags and the store.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	json    bool
	db      string
	session string // empty unless the user named one

	home    string          // the state directory, once a store is open
	help    strings.Builder // what cobra prints, held back so that --json can wrap it
	started bool            // the command line parsed
	printed bool
}

// print writes a command's one result: document under --json, else what text
// writes. An error that the command returns afterwards goes only to stderr.
func (a *app) print(document any, text func(w io.Writer)) error {
	a.printed = true
	out := bufio.NewWriter(a.stdout)
	if a.json {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(document); err != nil {
			return err
		}
	} else if text != nil {
		text(out)
	}
	return out.Flush()
}

// progressf writes one line to stderr, safe for a terminal.
func (a *app) progressf(format string, args ...any) {
	fmt.Fprintln(a.stderr, safeLine(fmt.Sprintf(format, args...)))
}

// warnings is a logger for a command that a person watches.
func (a *app) warnings() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{
		Level: slog.LevelWarn,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey || attr.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return attr
		},
	}))
}

// childStdout is where a user's command writes. Under --json, stdout is kept
// for the document.
func (a *app) childStdout() io.Writer {
	if a.json {
		return a.stderr
	}
	return a.stdout
}

// openStore opens the store for a command that does not act on the current
// clone. What the clone remembers is then only a default.
func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	var gitDir string
	if a.db == "" {
		gitDir = currentGitDir(ctx)
	}
	place, err := a.findPlace(gitDir)
	if err != nil {
		return nil, err
	}
	return a.open(ctx, place)
}

type storeCondition func(*store.Store) error

// openCloneStore opens the store for a command that acts on the clone with the
// common git directory gitDir, and holds that clone to this one store, unless
// the store fails a condition.
func (a *app) openCloneStore(ctx context.Context, gitDir string, conditions ...storeCondition) (*store.Store, error) {
	place, err := a.findPlace(gitDir)
	if err != nil {
		return nil, err
	}
	if err := place.Admit(gitDir); err != nil {
		return nil, err
	}
	s, err := a.open(ctx, place)
	if err != nil {
		return nil, err
	}
	for _, met := range conditions {
		err = cmp.Or(err, met(s))
	}
	if err = cmp.Or(err, place.Create()); err == nil {
		err = place.Remember(gitDir)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// withEngine calls use with an engine on the store, which it then closes.
func (a *app) withEngine(ctx context.Context, config engine.Config, use func(*engine.Engine[store.Tx]) error) error {
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	e, err := engine.New(s.Driver, config)
	if err != nil {
		return err
	}
	return use(e)
}

func (a *app) findPlace(gitDir string) (home.Place, error) {
	return home.Find(a.askedPlace(), gitDir)
}

func (a *app) askedPlace() home.Place { return home.Place{Dir: os.Getenv("WB_LOCAL_HOME"), DB: a.db} }

func (a *app) open(ctx context.Context, place home.Place) (*store.Store, error) {
	a.home = place.Dir
	if place.HoldsStore() {
		if err := place.Create(); err != nil {
			return nil, err
		}
	}
	s, err := store.Open(ctx, place.DB)
	if err != nil {
		return nil, fail(codeStore, err)
	}
	return s, nil
}

// currentGitDir returns the common git directory of the current clone, or ""
// where there is no clone or no git.
func currentGitDir(ctx context.Context) string {
	out, err := exec.CommandContext(ctx, "git", "rev-parse", "--path-format=absolute", "--git-common-dir").Output()
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(string(out), "\n")
}
