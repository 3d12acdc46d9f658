package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wb-local/wb-local/engine"
)

// A keyList is a list of valid keys, one a line. It waits in a nameless file,
// so that a list of any length is checked whole before any of it is stored.
type keyList struct{ *os.File }

// readKeyList copies input to its end, unless a key is not valid for signal.
func readKeyList(ctx context.Context, input io.Reader, signal engine.Signal) (keyList, error) {
	file, err := os.CreateTemp("", "wb-local-keys")
	if err != nil {
		return keyList{}, err
	}
	_ = os.Remove(file.Name())

	// A read cannot be cancelled, and Ctrl-C must not wait for one.
	copied := make(chan error, 1)
	go func() {
		copied <- scanKeys(io.TeeReader(input, file), func(line int, key string) error {
			signal.Key = key
			if err := signal.Validate(); err != nil {
				return fmt.Errorf("line %d of stdin: %w", line, err)
			}
			return nil
		})
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return keyList{}, errors.Join(err, file.Close())
	}
	return keyList{file}, nil
}

func (l keyList) each(visit func(key string) error) error {
	if _, err := l.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return scanKeys(l, func(_ int, key string) error { return visit(key) })
}

func scanKeys(input io.Reader, visit func(line int, key string) error) error {
	lines := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	lines.Split(scanLines)
	line := 1
	for ; lines.Scan(); line++ {
		if key := strings.TrimSpace(lines.Text()); key != "" {
			if err := visit(line, key); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return usagef("line %d of stdin is over the limit of %d bytes for a key; put one key on each line", line, engine.MaxKeyBytes)
	}
	return lines.Err()
}

// scanLines is bufio.ScanLines, with a lone CR ending a line too.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
