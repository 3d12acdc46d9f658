package display

import (
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"
)

func controls(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// JSON returns a writer for JSON text that escapes the controls which encoders
// let through. The document's meaning stays the same.
func JSON(w io.Writer) io.Writer { return &jsonWriter{w: w} }

type jsonWriter struct {
	w       io.Writer
	partial []byte // a character that the last write cut in two
}

func (j *jsonWriter) Write(p []byte) (int, error) {
	const del = 0x7f
	if len(j.partial) == 0 && !slices.ContainsFunc(p, func(b byte) bool { return b >= del }) {
		return j.w.Write(p)
	}
	text := slices.Concat(j.partial, p)
	safe := make([]byte, 0, len(text))
	for len(text) > 0 && utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		if r >= del && controls(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, text[:size]...)
		}
		text = text[size:]
	}
	j.partial = text
	if _, err := j.w.Write(safe); err != nil {
		return 0, err
	}
	return len(p), nil
}
