package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/rivo/uniseg"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	eraseBelow   = "\r\x1b[J"
	eraseLineEnd = "\x1b[K"
	cursorUp     = "\x1b[%dA"
)

// A screen is the lines at the bottom of a terminal that are drawn again and again.
// Between frames the cursor rests at their start, so that erasing them needs no
// count of lines, which a change of the window's size would spoil.
type screen struct {
	file *os.File

	mu    sync.Mutex
	drawn bool
}

// newScreen returns nil unless w is a terminal that this process may draw on.
func newScreen(w io.Writer) *screen {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" || !inForeground(file) {
		return nil
	}
	return &screen{file: file}
}

// inForeground is false for a background job, which would draw over the prompt.
func inForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// draw replaces the last frame, cutting lines to the window. No lines erase it.
func (s *screen) draw(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(lines) == 0 || !inForeground(s.file) {
		s.erase()
		return
	}
	width, height, err := term.GetSize(int(s.file.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	if room := max(1, height-1); len(lines) > room {
		lines = append(lines[:room-1:room-1], fmt.Sprintf("… and %d more lines", len(lines)-room+1))
	}
	frame := "\r"
	for _, line := range lines {
		// The last column stays empty: terminals differ on whether writing there wraps.
		frame += fit(safeLine(line), width-1) + eraseLineEnd + "\n"
	}
	fmt.Fprint(s.file, frame+eraseBelow+fmt.Sprintf(cursorUp, len(lines)))
	s.drawn = true
}

// above lets write add lasting lines; the next frame comes below them. On a nil
// screen it only calls write.
func (s *screen) above(write func()) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.erase()
	}
	write()
}

func (s *screen) erase() {
	if s.drawn && inForeground(s.file) {
		fmt.Fprint(s.file, eraseBelow)
	}
	s.drawn = false
}

// fit cuts a line to a number of columns.
func fit(line string, columns int) string {
	if uniseg.StringWidth(line) <= columns {
		return line
	}
	var kept strings.Builder
	for letters := uniseg.NewGraphemes(line); letters.Next() && letters.Width() < columns; columns -= letters.Width() {
		kept.WriteString(letters.Str())
	}
	return kept.String() + "…"
}
