package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/wb-local/wb-local/internal/pgtest"
)

// hung ends a wait for something that will never happen.
const hung = time.Minute

type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int { return pgtest.Main(m.M) }

// TestMain puts this binary on PATH as wb-local.
func TestMain(m *testing.M) {
	testscript.Main(withPostgres{m}, map[string]func(){"wb-local": main})
}

// TestScripts runs every script on each store. Besides testscript's own,
// scripts have the conditions [sqlite] and [postgres], and the commands exits,
// await and json.
func TestScripts(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind == "postgres" {
				pgtest.Need(t)
			}
			testscript.Run(t, testscript.Params{
				Dir:  filepath.Join("testdata", "script"),
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "json": jsonField},
				Setup: func(env *testscript.Env) error {
					user := filepath.Join(env.WorkDir, ".user")
					env.Vars = append(env.Vars, isolatedEnvironment(user)...)
					if kind == "postgres" {
						env.Setenv("WB_LOCAL_DB", pgtest.NewDatabase(env.T().(testing.TB)))
					}
					return createUser(user)
				},
				Condition: func(condition string) (bool, error) {
					if condition != "sqlite" && condition != "postgres" {
						return false, errors.New("unknown condition")
					}
					return condition == kind, nil
				},
			})
		})
	}
}

// exits CODE PROGRAM [ARG...] is exec for a program that must exit with CODE.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARG...]")
	}
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// await FILE [PATTERN] waits until FILE exists and matches PATTERN.
// await -exec PATTERN PROGRAM [ARG...] runs PROGRAM until its stdout matches.
func await(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 || args[0] == "-exec" && len(args) < 3 {
		ts.Fatalf("usage: await FILE [PATTERN] | await -exec PATTERN PROGRAM [ARG...]")
	}
	pattern := regexp.MustCompile("")
	if len(args) > 1 {
		pattern = regexp.MustCompile("(?m)" + args[1])
	}
	happened := func() bool {
		if args[0] == "-exec" {
			_ = ts.Exec(args[2], args[3:]...)
			return pattern.MatchString(ts.ReadFile("stdout"))
		}
		content, err := os.ReadFile(ts.MkAbs(args[0]))
		return err == nil && pattern.Match(content)
	}
	for deadline := time.Now().Add(hung); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("still waiting after %s", hung)
		}
	}
}

// json PATH [PATTERN] checks that stdout is one JSON document, that it has a
// value at the gjson PATH (entries.0.state, 'keys.#'), and that PATTERN matches
// the whole value.
func jsonField(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) == 0 || len(args) > 2 {
		ts.Fatalf("usage: json PATH [PATTERN]")
	}
	document := ts.ReadFile("stdout")
	if !json.Valid([]byte(document)) {
		ts.Fatalf("stdout is not one JSON document")
	}
	value := gjson.Get(document, args[0])
	matches := value.Exists() && (len(args) == 1 || regexp.MustCompile("^(?s:"+args[1]+")$").MatchString(value.String()))
	if matches == negated {
		ts.Fatalf("%s is %q", args[0], strings.TrimSpace(value.Raw))
	}
}
