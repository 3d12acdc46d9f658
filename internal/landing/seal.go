package landing

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A key authenticates what a clone stores. Anyone can write to a shared store,
// so a row is obeyed only if it carries the seal of the key in this git directory.
type key []byte

// loadKey returns the clone's key, made on first use.
func loadKey(gitDir string) (key, error) {
	path := keyPath(gitDir)
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKey(path); err == nil {
			secret, err = os.ReadFile(path)
		}
	}
	// With the path mixed in, a copy of the clone is another clone.
	return key(secret).derive(gitDir), err
}

func keyPath(dir string) string { return filepath.Join(dir, "wb-local", "key") }

// createKey links a finished file into place, so racing processes agree on one whole key.
func createKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "key-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (k key) derive(label string) key {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(label))
	return mac.Sum(nil)
}

func (k key) forQueue(d Destination) key {
	return k.derive(string(d.Target) + " " + d.Remote + " " + string(d.GitHub))
}

// id is a public name for the key's holder.
func (k key) id() string { return hex.EncodeToString(k.derive("id")[:8]) }

// A sealed is a T as it is stored: a MAC, a space and JSON. Empty means none.
type sealed[T any] string

func seal[T any](k key, value T) (sealed[T], error) {
	text, err := json.Marshal(value)
	return sealed[T](hex.EncodeToString(k.derive(string(text))) + " " + string(text)), err
}

// open returns whatever can be read, for display, and whether k sealed it.
func (s sealed[T]) open(k key) (value T, authentic bool) {
	mac, text, _ := strings.Cut(string(s), " ")
	err := json.Unmarshal([]byte(text), &value)
	return value, err == nil && hmac.Equal([]byte(mac), []byte(hex.EncodeToString(k.derive(text))))
}
