package main

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/wb-local/wb-local/internal/display"
)

const outputBuffer = 64 << 10

// fitCell makes someone else's text safe, and no wider than columns.
func fitCell(text string, columns int) string {
	if len(text) <= columns && isPlain(text) {
		return text
	}
	return fit(display.Line(text), columns)
}

// isPlain spares most cells of a long table the Unicode tables.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// width is the number of columns that a safe line takes on a terminal.
func width(line string) int {
	if isPlain(line) {
		return len(line)
	}
	return uniseg.StringWidth(line)
}

// printColumns aligns by width, where text/tabwriter would count a wide letter as one.
func printColumns(w io.Writer, rows [][]string) {
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	out := bufio.NewWriterSize(w, outputBuffer)
	defer out.Flush()
	var line []byte
	for _, row := range rows {
		line = line[:0]
		for i, cell := range row {
			line = append(append(line, cell...), strings.Repeat(" ", widths[i]-width(cell)+2)...)
		}
		_, _ = out.Write(append(bytes.TrimRight(line, " "), '\n'))
	}
}
