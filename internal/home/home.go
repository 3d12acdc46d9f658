// Package home decides where a command keeps its state: a private directory,
// and a store that is by default a SQLite file inside it.
//
// A clone remembers the first place that it used. Every later command in it
// finds the same store or fails, because two stores would mean two owners.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const sqliteFile = "wb-local.db"

// Error means that the user's settings name no usable place.
type Error struct{ problem string }

func (e *Error) Error() string { return e.problem }

// Place is a state directory and a store. In what a user asks for, either may
// be empty.
type Place struct {
	Dir string `json:"home"`
	DB  string `json:"db"` // a SQLite file's path, or a URL
}

// Find completes what the user asked for with what the clone remembers, and
// then with the defaults. gitDir is the clone's common git directory, or empty
// outside a clone. Find changes nothing.
func Find(asked Place, gitDir string) (Place, error) {
	asked, err := asked.absolute()
	if err != nil {
		return Place{}, err
	}
	remembered, err := recall(gitDir)
	if err != nil {
		return Place{}, err
	}
	found := Place{Dir: cmp.Or(asked.Dir, remembered.Dir), DB: asked.DB}
	if found.Dir == "" {
		if found.Dir, err = defaultDir(); err != nil {
			return Place{}, err
		}
	}
	if found.DB != "" {
		return found, nil
	}
	if remembered.DB != "" && sameFile(found.Dir, remembered.Dir) {
		return remembered, remembered.checkUsable(asked, gitDir)
	}
	found.DB = filepath.Join(found.Dir, sqliteFile)
	return found, nil
}

// Create makes the state directory, private to its user. A directory that
// already holds files may be shared on purpose, and keeps its mode.
func (p Place) Create() error {
	err := os.MkdirAll(p.Dir, 0o700)
	if err == nil && isEmpty(p.Dir) {
		err = os.Chmod(p.Dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot make the state directory (%w); set WB_LOCAL_HOME to one that you can write", err)
	}
	return nil
}

// HoldsStore reports whether the store is a file in the state directory.
func (p Place) HoldsStore() bool { return !p.remote() && sameFile(filepath.Dir(p.DB), p.Dir) }

func (p Place) remote() bool { return strings.Contains(p.DB, "://") }

func (p Place) absolute() (_ Place, err error) {
	// Postgres's keyword form would otherwise become the name of a new file.
	if !p.remote() && (strings.Contains(p.DB, "host=") || strings.Contains(p.DB, "dbname=") || strings.HasPrefix(p.DB, "postgres:")) {
		return Place{}, &Error{"the store must be a file's path or a URL such as postgres://user@host/database"}
	}
	if p.Dir != "" {
		p.Dir, err = filepath.Abs(p.Dir)
	}
	if err == nil && p.DB != "" && !p.remote() {
		p.DB, err = filepath.Abs(p.DB)
	}
	return p, err
}

func defaultDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "wb-local"), nil
	}
	if user, _ := os.UserHomeDir(); filepath.IsAbs(user) {
		return filepath.Join(user, ".local", "state", "wb-local"), nil
	}
	return "", &Error{"there is no home directory to keep state in; set HOME or WB_LOCAL_HOME"}
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

func sameFile(a, b string) bool {
	if a == b {
		return true
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
