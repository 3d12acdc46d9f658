package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wb-local/wb-local/driver"
)

// Limits on one signal, and on one call.
const (
	MaxKeyBytes  = 1024
	MaxKindBytes = 64
	MaxBatch     = 10_000
)

// ErrInvalid is wrapped by the error for a malformed kind, key, queue or batch.
// None of the batch is stored.
var ErrInvalid = errors.New("invalid signal")

// Flags are bits whose meaning a kind defines. A signal's flags stay on its key
// until a run that saw them succeeds.
type Flags uint64

// Signal says that a key needs a run. Only Kind and Key are required.
type Signal struct {
	Kind  Kind
	Key   string
	Queue Queue // empty means QueueEvent; a more urgent one moves a waiting key
	Flags Flags

	// Of each of these times, a key keeps the earliest that is outstanding.
	ScheduledAt time.Time // do not run before this
	Deadline    time.Time // observers hear of a success after this
	EventAt     time.Time // when the change happened, for observers
}

// ID returns the key that s is for.
func (s Signal) ID() KeyID { return KeyID{Kind: s.Kind, Key: s.Key} }

// On returns s for another queue.
func (s Signal) On(queue Queue) Signal {
	s.Queue = queue
	return s
}

// Ticket is one generation of a key, as a signal returns it and Wait takes it.
type Ticket struct {
	KeyID
	Generation Generation `json:"generation"`
}

// Signal stores signals, all or none, and returns a ticket for each. They are
// durable when it returns. Concurrent calls share a commit.
func (e *Engine[Tx]) Signal(ctx context.Context, signals ...Signal) ([]Ticket, error) {
	if err := validate(signals); err != nil || len(signals) == 0 {
		return nil, err
	}
	request := &signalRequest{signals: signals}
	done := make(chan error, 1)
	e.signals.add(ctx, request, len(signals), func(err error) { done <- err })
	select {
	case err := <-done:
		if err != nil {
			return nil, err
		}
		return request.tickets, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// SignalTx is Signal inside tx: the signals commit or roll back with it. Their
// keys stay locked until then, so make it tx's last step. To call it more than
// once without risking a deadlock, first Lock all the keys.
func (e *Engine[Tx]) SignalTx(ctx context.Context, tx Tx, signals ...Signal) ([]Ticket, error) {
	if err := validate(signals); err != nil || len(signals) == 0 {
		return nil, err
	}
	keys := e.in(tx)
	if err := keys.signal(ctx, signals, driver.NoLimit); err != nil {
		return nil, err
	}
	if err := keys.save(ctx); err != nil {
		return nil, err
	}
	// Where writers take turns, this fetch starts right after the commit.
	// Elsewhere it finds nothing, and the commit's notification does the job.
	e.wake(keys.issuedOn)
	return keys.tickets(signals), nil
}

type signalRequest struct {
	signals []Signal
	tickets []Ticket
}

func (e *Engine[Tx]) commitSignals(ctx context.Context, requests []*signalRequest, patience time.Duration) error {
	var all []Signal
	for _, request := range requests {
		all = append(all, request.signals...)
	}
	return e.change(ctx, func(ctx context.Context, keys *keySet[Tx]) error {
		if err := keys.signal(ctx, all, patience); err != nil {
			return err
		}
		for _, request := range requests {
			request.tickets = keys.tickets(request.signals)
		}
		return nil
	})
}

// Validate returns the error with which an engine would refuse s, or nil.
func (s Signal) Validate() error {
	if s.Queue != "" && s.Queue.rank() < 0 {
		return unknownQueue(s.Queue)
	}
	return validateID(s.ID())
}

func validate(signals []Signal) error {
	return validateBatch(signals, Signal.Validate)
}

func validateBatch[T any](batch []T, validate func(T) error) error {
	if len(batch) > MaxBatch {
		return fmt.Errorf("%w: a batch of %d is over the limit of %d; split it", ErrInvalid, len(batch), MaxBatch)
	}
	for i, item := range batch {
		if err := validate(item); err != nil {
			if len(batch) > 1 {
				return fmt.Errorf("%w (number %d of %d)", err, i+1, len(batch))
			}
			return err
		}
	}
	return nil
}

// A NUL would fail a whole batch on Postgres, and JSON would make different
// invalid keys collide.
func validateID(id KeyID) error {
	switch {
	case id.Key == "":
		return fmt.Errorf("%w: the key is empty", ErrInvalid)
	case len(id.Key) > MaxKeyBytes:
		return fmt.Errorf("%w: the key is %d bytes long, over the limit of %d; use an id or a hash", ErrInvalid, len(id.Key), MaxKeyBytes)
	case strings.ContainsRune(id.Key, 0):
		return fmt.Errorf("%w: key %.40q holds a NUL byte; encode it as text", ErrInvalid, id.Key)
	case !utf8.ValidString(id.Key):
		return fmt.Errorf("%w: key %.40q is not valid UTF-8; encode it as text", ErrInvalid, id.Key)
	}
	return ValidateKind(id.Kind)
}

// ValidateKind returns the error with which an engine would refuse kind, or nil.
func ValidateKind(kind Kind) error {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-.:/", r)
	}
	if kind == "" || len(kind) > MaxKindBytes || strings.ContainsFunc(string(kind), foreign) || strings.ContainsAny(string(kind[:1]), "-.:/") {
		return fmt.Errorf("%w: kind %.80q must be 1 to %d ASCII letters, digits or underscores, with any of -.:/ after the first", ErrInvalid, kind, MaxKindBytes)
	}
	return nil
}

func unknownQueue(queue Queue) error {
	return fmt.Errorf("%w: there is no queue %.40q; choose one of %v", ErrInvalid, queue, queues)
}

func (s Signal) demand() demand {
	return demand{
		Queue: cmp.Or(s.Queue, QueueEvent), Flags: s.Flags,
		Due: at(s.ScheduledAt), Deadline: at(s.Deadline), EventAt: at(s.EventAt),
	}
}
