// Package display makes text from outside safe to show: it cannot steer a
// terminal, and it carries no password.
package display

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Line returns text for use within one line. Control characters, line breaks
// among them, appear as escapes such as \x1b.
func Line(text string) string { return escape(text, "") }

// Block is Line for text of many lines, such as a log: it keeps line breaks
// and tabs.
func Block(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func escape(text, keep string) string {
	var safe strings.Builder
	for _, r := range text {
		if controls(r) && !strings.ContainsRune(keep, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// These match text rather than parse URLs, because the URL that ends up in an
// error is often the one that would not parse.
var (
	urlPassword   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s:/]*:)\S*@`) })
	httpToken     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(https?://)[^\s:/@]+(:\S*)?@`) })
	namedPassword = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(password=)('[^']*'|[^\s&]+)`) })
)

// Redact hides the credentials of every URL in text. In an http URL the user
// name goes too, as it is often a token.
func Redact(text string) string {
	text = httpToken().ReplaceAllString(text, "${1}xxxxx@")
	text = urlPassword().ReplaceAllString(text, "${1}xxxxx@")
	return namedPassword().ReplaceAllString(text, "${1}xxxxx")
}
