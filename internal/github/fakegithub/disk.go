package fakegithub

import (
	"os"
	"path/filepath"
)

// disk holds the repositories' files back until git first needs them. Most tests
// never do, and thousands of pull requests are tens of thousands of files.
type disk struct {
	held map[string]string // nil once flushed
}

func (d *disk) write(path, content string) {
	if d.held != nil {
		d.held[path] = content
		return
	}
	// Atomic, because git may be reading the repository.
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path+".lock", []byte(content), 0o644))
	check(os.Rename(path+".lock", path))
}

func (d *disk) read(path string) (content string, found bool) {
	if d.held != nil {
		content, found = d.held[path]
		return content, found
	}
	raw, err := os.ReadFile(path)
	return string(raw), err == nil
}

func (d *disk) remove(path string) {
	if d.held != nil {
		delete(d.held, path)
		return
	}
	check(os.Remove(path))
}

func (d *disk) flush() {
	held := d.held
	d.held = nil
	for path, content := range held {
		d.write(path, content)
	}
}
