package home

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

func memoryFile(gitDir string) string { return filepath.Join(gitDir, "wb-local-store.json") }

// Admit fails if the clone has used another store than p's.
func (p Place) Admit(gitDir string) error {
	remembered, err := recall(gitDir)
	if err != nil || remembered.DB == "" || sameFile(remembered.DB, p.storeName()) {
		return err
	}
	return refusal(gitDir, "this clone uses the store %s, not %s, and two stores would mean two owners; set WB_LOCAL_DB to the first",
		remembered.DB, p.storeName())
}

// Remember binds a clone that has no store yet to p, and is otherwise Admit.
// Call it once the store has opened, so that a mistyped one is not kept.
func (p Place) Remember(gitDir string) error {
	// The lock settles first commands that disagree.
	dir, err := os.Open(gitDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, err := os.Stat(memoryFile(gitDir)); err != nil {
		if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
			return fmt.Errorf("lock %s: %w", gitDir, err)
		}
	}
	if _, err := os.Stat(memoryFile(gitDir)); err == nil {
		return p.Admit(gitDir)
	}

	record, err := json.Marshal(Place{Dir: p.Dir, DB: p.storeName()})
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(memoryFile(gitDir), append(record, '\n'), 0o644, renameio.WithTempDir(gitDir)); err != nil {
		return fmt.Errorf("record this clone's store: %w", err)
	}
	return dir.Sync()
}

// recall returns the zero Place for a clone that remembers none.
func recall(gitDir string) (Place, error) {
	var remembered Place
	if gitDir == "" {
		return remembered, nil
	}
	record, err := os.ReadFile(memoryFile(gitDir))
	if errors.Is(err, fs.ErrNotExist) {
		return remembered, nil
	}
	if err != nil || json.Unmarshal(record, &remembered) != nil || remembered.Dir == "" || remembered.DB == "" {
		return Place{}, refusal(gitDir, "this clone's record of its store cannot be read; restore it")
	}
	return remembered, nil
}

// checkUsable fails if a remembered store cannot stand in for one that the
// user did not name.
func (p Place) checkUsable(asked Place, gitDir string) error {
	if p.remote() {
		return refusal(gitDir, "this clone uses the store %s; set WB_LOCAL_DB to its URL", p.DB)
	}
	// A store that was removed is made again only by the user whose default it
	// is. To anyone else, in a container say, it may just be out of sight.
	ownDir, _ := defaultDir()
	if _, err := os.Stat(p.DB); err != nil && p.DB != filepath.Join(cmp.Or(asked.Dir, ownDir), sqliteFile) {
		return refusal(gitDir, "this clone uses the store %s, which cannot be found from here; make it visible", p.DB)
	}
	return nil
}

// storeName identifies the store, and leaves out credentials and options.
func (p Place) storeName() string {
	if !p.remote() {
		return p.DB
	}
	address, err := url.Parse(p.DB)
	if err != nil {
		return "an invalid URL"
	}
	query := address.Query()
	host := cmp.Or(query.Get("host"), strings.ToLower(address.Hostname()))
	port := cmp.Or(query.Get("port"), address.Port(), "5432")
	database := cmp.Or(query.Get("dbname"), strings.TrimPrefix(address.Path, "/"))
	return fmt.Sprintf("postgres://%s:%s/%s", host, port, database)
}

func refusal(gitDir, format string, args ...any) error {
	return &Error{fmt.Sprintf(format, args...) + ", or to change stores, let the queue empty and delete " + memoryFile(gitDir)}
}
