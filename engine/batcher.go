package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/wb-local/wb-local/driver"
)

const (
	// groupPatience is how long one locked key may hold up its whole group.
	groupPatience = 25 * time.Millisecond
	// groupTimeout keeps a dead connection from holding up later groups.
	groupTimeout = time.Minute
	groupKeys    = 1000

	// A caller that waits for a locked key holds a connection, so only a few wait
	// at once, a turn each. A crowd would leave none for other keys, or the lease.
	lockWaiters = 2
	lockTurn    = time.Second
)

// A batcher lets concurrent callers share a commit: whatever arrives during one
// commit goes into the next. It has no goroutine while it has no work.
type batcher[T any] struct {
	commit func(ctx context.Context, items []T, patience time.Duration) error
	gather func(waiting func() int, released int) // may wait, between two commits, for more callers
	turns  chan struct{}                          // holds one value for each caller that waits for a lock

	mu       sync.Mutex
	waiting  []batched[T]
	flushing bool
}

type batched[T any] struct {
	ctx  context.Context
	item T
	keys int
	done func(error)
}

func newBatcher[T any](commit func(context.Context, []T, time.Duration) error, gather func(func() int, int)) *batcher[T] {
	return &batcher[T]{commit: commit, gather: gather, turns: make(chan struct{}, lockWaiters)}
}

// add queues an item that locks about so many keys. done is called once.
func (b *batcher[T]) add(ctx context.Context, item T, keys int, done func(error)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, batched[T]{ctx, item, keys, done})
	if !b.flushing {
		b.flushing = true
		go func() {
			b.gather(b.len, 0)
			for group := b.take(); len(group) > 0; group = b.take() {
				b.flush(group)
				b.gather(b.len, len(group))
			}
		}()
	}
}

func (b *batcher[T]) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

func (b *batcher[T]) take() []batched[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := 0
	for keys := 0; n < len(b.waiting) && keys < groupKeys; n++ {
		keys += b.waiting[n].keys
	}
	group := b.waiting[:n:n]
	if b.waiting = b.waiting[n:]; n == 0 {
		b.waiting, b.flushing = nil, false
	}
	return group
}

func (b *batcher[T]) flush(group []batched[T]) {
	live, items := group[:0], make([]T, 0, len(group))
	for _, call := range group {
		if err := call.ctx.Err(); err != nil {
			call.done(err)
			continue
		}
		live, items = append(live, call), append(items, call.item)
	}
	if len(live) == 0 {
		return
	}
	// No one caller may cancel the others, but plugins should see someone's values.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(live[0].ctx), groupTimeout)
	defer cancel()
	err := b.commit(ctx, items, groupPatience)
	for _, call := range live {
		switch {
		case err != nil && len(live) > 1:
			// Apart, only the caller at fault waits or fails.
			go func() { call.done(b.outwait(call, b.commit(call.ctx, []T{call.item}, groupPatience))) }()
		case errors.Is(err, driver.ErrLocked):
			go func() { call.done(b.outwait(call, err)) }()
		default:
			call.done(err)
		}
	}
}

// outwait repeats a call whose last try gave err, for as long as a key is locked.
func (b *batcher[T]) outwait(call batched[T], err error) error {
	for errors.Is(err, driver.ErrLocked) {
		select {
		case b.turns <- struct{}{}:
		case <-call.ctx.Done():
			return call.ctx.Err()
		}
		err = b.commit(call.ctx, []T{call.item}, lockTurn)
		<-b.turns
	}
	return err
}
