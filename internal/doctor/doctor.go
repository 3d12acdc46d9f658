// Package doctor looks for what would keep a clone from landing, and says how to
// mend it. It mends nothing itself, and runs none of the project's commands.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/home"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/settings"
)

// A Severity says how much a finding matters.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning" // landing works, but perhaps not as meant
	Problem Severity = "problem" // landing will fail
)

// A Topic is the part of the setup that a finding is about.
type Topic string

// The topics.
const (
	Git      Topic = "git"
	Target   Topic = "target"
	Settings Topic = "settings"
	Commands Topic = "commands"
	Store    Topic = "store"
	Queue    Topic = "queue"
)

// A Finding is one thing that was looked at. It holds no password.
type Finding struct {
	Topic    Topic    `json:"topic"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy,omitempty"` // empty if the message has it
}

type examination struct {
	repo        *git.Repo
	destination landing.Destination
	settings    settings.Settings
	findings    []Finding
}

// Examine looks at the clone around dir, and at the place that the user asks for.
func Examine(ctx context.Context, dir string, asked home.Place) []Finding {
	e := &examination{}
	if e.examineGit(ctx, dir); e.repo != nil {
		if tip, found := e.examineTarget(ctx); found {
			e.examineSettings(ctx, tip)
			e.examineOwnSettings(ctx)
			e.examineCommands(ctx)
		}
		e.examineStore(ctx, asked)
	}
	return e.findings
}

func (e *examination) notef(topic Topic, severity Severity, remedy, format string, args ...any) {
	e.findings = append(e.findings, Finding{topic, severity, display.Redact(fmt.Sprintf(format, args...)), remedy})
}

// failed notes err, if there is one, as a problem.
func (e *examination) failed(topic Topic, err error, remedy string) bool {
	if err != nil {
		e.notef(topic, Problem, remedy, "%v", err)
	}
	return err != nil
}

// otherwisef notes that a topic is fine, unless something was found.
func (e *examination) otherwisef(topic Topic, format string, args ...any) {
	if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Topic == topic }) {
		e.notef(topic, OK, "", format, args...)
	}
}
