package doctor

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/wb-local/wb-local/internal/check"
)

// examineCommands looks for programs where a check would, which is not all of the caller's PATH.
func (e *examination) examineCommands(ctx context.Context) {
	s := e.settings
	worktrees, err := e.repo.Worktrees(ctx)
	if s.Check == "" || e.failed(Commands, err, "") {
		return
	}
	env := check.Environment(os.Environ(), s.Env, worktrees)
	for _, command := range []struct{ key, script string }{{"setup", s.Setup}, {"check", s.Check}, {"after_land", s.AfterLand}} {
		severity := Problem
		if command.key == "after_land" || command.key == "check" && s.Setup != "" { // setup may install it
			severity = Warning
		}
		for _, program := range programs(command.script) {
			switch {
			case found(ctx, program, env):
			case found(ctx, program, os.Environ()):
				e.notef(Commands, severity, "install it elsewhere, or install it in setup and call it by its path",
					"%s runs %s, which is only in a worktree's part of PATH, and checks do not get that", command.key, program)
			default:
				e.notef(Commands, severity, "install it", "%s runs %s, which is not on PATH", command.key, program)
			}
		}
	}
	for _, name := range s.Env {
		if _, set := os.LookupEnv(name); !set {
			e.notef(Commands, Warning, "export it in every shell that lands", "env names %s, which is not set here", name)
		}
	}
	e.otherwisef(Commands, "no program that they name is missing")
}

// programs returns the bare names that a script starts with, joined by &&. It
// stops at the first step that is anything but plain words, or may change PATH.
func programs(script string) (names []string) {
	step := regexp.MustCompile(`^\s*(?:\w+=[\w./-]* +)*([\w./][\w./+-]*)(\s[^'"\\$;|&(#\n]*)?`)
	for text := range strings.SplitSeq(strings.TrimSpace(script), "&&") {
		match := step.FindStringSubmatch(text)
		if match == nil || match[2] == "" && match[0] != text || strings.Contains(text, "PATH=") || match[1] == "." || match[1] == "source" {
			break
		}
		if name := match[1]; !strings.Contains(name, "/") && !slices.Contains(names, name) {
			names = append(names, name)
		}
		if match[0] != text {
			break
		}
	}
	return names
}

// found asks the shell, which also knows its own keywords and built-in commands.
func found(ctx context.Context, program string, env []string) bool {
	lookup := exec.CommandContext(ctx, "/bin/sh", "-c", `command -v "$0"`, program)
	lookup.Env = append([]string{}, env...) // nil would mean the caller's
	return lookup.Run() == nil
}
