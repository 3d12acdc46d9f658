package engine

import (
	"slices"
	"sync"
)

// slots enforces Config.MaxRuns. It limits fetches, not handlers, so that a
// full process leaves keys for others.
type slots struct {
	limit int // zero means none
	wake  func(Queue)

	mu      sync.Mutex
	taken   int
	starved []Queue // those that got fewer than they wanted
}

func (s *slots) take(queue Queue, wanted int) int {
	if s.limit == 0 {
		return wanted
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(wanted, s.limit-s.taken)
	s.taken += n
	if n == 0 && !slices.Contains(s.starved, queue) {
		s.starved = append(s.starved, queue)
	}
	return n
}

// give returns slots, and offers them to the most urgent starved queue. If its
// fetch leaves any unused, they come back here for the next.
func (s *slots) give(n int) {
	if s.limit == 0 || n == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken -= n
	if len(s.starved) > 0 {
		slices.SortFunc(s.starved, func(a, b Queue) int { return a.rank() - b.rank() })
		s.wake(s.starved[0])
		s.starved = s.starved[1:]
	}
}
