package landing

import "sync"

// ahead starts a read in the background, and returns a function that waits for
// its result. Most of a short git call is the start of a process, so two overlap well.
func ahead[T any](read func() (T, error)) func() (T, error) {
	result := sync.OnceValues(read)
	go func() { _, _ = result() }()
	return result
}
