package main

import (
	"bytes"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/wb-local/wb-local/internal/display"
)

// fitCell makes someone else's text safe, and no wider than columns.
func fitCell(text string, columns int) string {
	if text = display.Line(text); width(text) <= columns {
		return text
	}
	return fit(text, columns)
}

// width is the number of columns that a safe line takes on a terminal.
func width(line string) int {
	if strings.ContainsFunc(line, func(r rune) bool { return r > '~' }) {
		return uniseg.StringWidth(line)
	}
	return len(line)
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
	var line []byte
	for _, row := range rows {
		line = line[:0]
		for i, cell := range row {
			line = append(append(line, cell...), strings.Repeat(" ", widths[i]-width(cell)+2)...)
		}
		_, _ = w.Write(append(bytes.TrimRight(line, " "), '\n'))
	}
}
