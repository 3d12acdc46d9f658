package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/landing"
)

// safeLine is text that cannot steer a terminal, and holds no password.
func safeLine(text string) string { return display.Line(display.Redact(text)) }

func destinationName(q landing.QueueInfo) string {
	if q.Remote == "" {
		return q.Target
	}
	return q.Remote + "/" + q.Target
}

func branchList(requests []landing.Request) string {
	names := make([]string, len(requests))
	for i, request := range requests {
		names[i] = request.Name()
	}
	return someOf(names)
}

func branchesOf(entries []landing.Entry) string {
	requests := make([]landing.Request, len(entries))
	for i, entry := range entries {
		requests[i] = entry.Request
	}
	return branchList(requests)
}

// someOf lists names within one line.
func someOf(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// span gives a length of time in its two largest units.
func span(d time.Duration) string {
	const minute, hour, day = 60, 3600, 86400
	switch s := int64(max(0, d.Round(time.Second)).Seconds()); {
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd%02dh", s/day, s%day/hour)
	}
}

// shellWord quotes text so that it can be pasted into a shell.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
