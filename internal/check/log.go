package check

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const (
	maxLogSize = 16 << 20
	keptStart  = 1 << 20
	keptEnd    = 4 << 20
	cutNotice  = "\n[wb-local: the output is too long, so its middle is left out]\n"

	maxTailSize = 16 << 10
)

// A cappedLog is a file that holds the start and the end of what was written.
// The newest bytes are in it at once, so it can be followed and survives a kill.
type cappedLog struct {
	file *os.File
	size int64
	err  error // the first failure; later output is dropped, so the command is not disturbed
}

func createLog(path string) (*cappedLog, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	return &cappedLog{file: file}, err
}

func (l *cappedLog) Write(output []byte) (int, error) {
	if l.err == nil {
		_, l.err = l.file.WriteAt(output, l.size)
		l.size += int64(len(output))
	}
	if l.err == nil && l.size > maxLogSize {
		l.err = l.cutMiddle()
	}
	return len(output), nil
}

func (l *cappedLog) cutMiddle() error {
	end := io.NewSectionReader(l.file, l.size-keptEnd, keptEnd)
	moved, err := io.Copy(io.NewOffsetWriter(l.file, keptStart), io.MultiReader(strings.NewReader(cutNotice), end))
	if err != nil {
		return err
	}
	l.size = keptStart + moved
	return l.file.Truncate(l.size)
}

func (l *cappedLog) close() error {
	if err := l.file.Close(); l.err == nil {
		l.err = err
	}
	if l.err != nil {
		return fmt.Errorf("write the check's log: %w", l.err)
	}
	return nil
}

// Tail returns at most the last n lines of a log, and at most 16 KiB. The text
// is the command's own: pass it through package display before showing it.
func Tail(path string, n int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	end, err := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-maxTailSize), maxTailSize))
	if err != nil {
		return "", err
	}
	lines := strings.Split(strings.TrimRight(string(end), "\r\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n"), nil
}
