package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/riverqueue/river/rivertype"
)

// A runSet holds a worker's runs, from their claim until their outcome is stored.
type runSet[Tx any] struct {
	mu      sync.Mutex
	byJob   map[*rivertype.JobRow]*assignment[Tx] // not by id: after a recovery, a job can be fetched twice
	byToken map[token]*Run[Tx]                    // nil once the outcome is on its way
	emptied broadcast
}

// An assignment is what a fetch learnt about one of its jobs.
type assignment[Tx any] struct {
	term  term
	run   *Run[Tx] // nil where the job is stale, or its key was locked
	stale bool
}

func newRunSet[Tx any]() *runSet[Tx] {
	return &runSet[Tx]{byJob: map[*rivertype.JobRow]*assignment[Tx]{}, byToken: map[token]*Run[Tx]{}}
}

func (s *runSet[Tx]) assign(job *rivertype.JobRow, a *assignment[Tx]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byJob[job] = a
	if a.run != nil {
		spare := *a.run // the handler may still be using the original when we give up on it
		s.byToken[a.run.token] = &spare
	}
}

func (s *runSet[Tx]) assignment(job *rivertype.JobRow) *assignment[Tx] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byJob[job]
}

func (s *runSet[Tx]) hasJob(id int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for job := range s.byJob {
		if job.ID == id {
			return true
		}
	}
	return false
}

// unassign returns nil where the job was not assigned.
func (s *runSet[Tx]) unassign(job *rivertype.JobRow) *assignment[Tx] {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.byJob[job]
	delete(s.byJob, job)
	return a
}

func (s *runSet[Tx]) has(t token) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.byToken[t]
	return ok
}

func (s *runSet[Tx]) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byToken)
}

// finish grants the right to give a run its outcome, once.
func (s *runSet[Tx]) finish(t token) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken[t] == nil {
		return false
	}
	s.byToken[t] = nil
	return true
}

// adopt takes on the outcome of a dead worker's run, unless that is under way.
func (s *runSet[Tx]) adopt(t token) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.byToken[t]; ok {
		return false
	}
	s.byToken[t] = nil
	return true
}

// abandon finishes every run that is still going.
func (s *runSet[Tx]) abandon() (runs []*Run[Tx]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t, run := range s.byToken {
		if run != nil {
			runs, s.byToken[t] = append(runs, run), nil
		}
	}
	return runs
}

func (s *runSet[Tx]) remove(t token) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.byToken, t); len(s.byToken) == 0 {
		s.emptied.send()
	}
}

func (s *runSet[Tx]) waitUntilEmpty(ctx context.Context) error {
	s.mu.Lock()
	left, emptied := len(s.byToken), s.emptied.next()
	s.mu.Unlock()
	if left == 0 {
		return nil
	}
	select {
	case <-emptied:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("some runs could not be recorded, and their keys will run again: %w", ctx.Err())
	}
}
