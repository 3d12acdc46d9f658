package statuspage

import (
	"fmt"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/display"
)

// text holds no password, and no control character to disguise it. The template escapes the rest.
func text(value any) string { return display.Line(display.Redact(fmt.Sprint(value))) }

// words spells out a constant such as timed_out.
func words(constant any) string { return strings.ReplaceAll(text(constant), "_", " ") }

// took gives a length of time in one unit, so that the page seldom changes under its reader.
func took(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return "<1s"
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}
