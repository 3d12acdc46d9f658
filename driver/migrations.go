package driver

import (
	"errors"
	"fmt"
	"io/fs"
)

// ErrNewerDatabase means that a later release has written to the database.
// Opening it changes nothing.
var ErrNewerDatabase = errors.New("the database was written by a newer release")

// Migrations is a named history of schema changes. An application passes its
// own to a driver's Open, which applies the missing steps under its lock.
type Migrations struct {
	Name  string
	Steps []string // SQL scripts, oldest first; a released step never changes
}

// LoadSteps reads migrations/*.sql from files, in the order of their names.
func LoadSteps(files fs.FS) ([]string, error) {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return nil, fmt.Errorf("list migrations: %w", err)
	}
	steps := make([]string, len(names))
	for i, name := range names {
		script, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, fmt.Errorf("read migration: %w", err)
		}
		steps[i] = string(script)
	}
	return steps, nil
}
