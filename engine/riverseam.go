package engine

import (
	"context"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// This file holds the places where the engine steps between River's client and
// its driver. That interface is outside River's version promise, which is why
// River's modules are pinned together.

const insertTopic = "river_insert"

func insertNotice(queue Queue) string { return `{"queue":"` + string(queue) + `"}` }

// Hooks makes a delayed job available from the start. Fetches respect its time
// anyway, whereas a "scheduled" job waits up to five seconds for a leader.
func (pointer) Hooks() []rivertype.Hook {
	return []rivertype.Hook{river.HookInsertBeginFunc(func(_ context.Context, job *rivertype.JobInsertParams) error {
		job.State = rivertype.JobStateAvailable
		return nil
	})}
}

// silentDriver stops River from notifying, so that we can. River skips a
// notification that closely follows another, even if that one is rolled back.
type silentDriver[Tx any] struct{ riverdriver.Driver[Tx] }

func (silentDriver[Tx]) SupportsListenNotify() bool { return false }

// workerDriver routes River's fetches through a worker, and lets it start one.
type workerDriver[Tx any] struct {
	riverdriver.Driver[Tx]
	worker *worker[Tx]
}

func (d workerDriver[Tx]) GetExecutor() riverdriver.Executor {
	return fetchingExecutor[Tx]{d.Driver.GetExecutor(), d.worker}
}

func (d workerDriver[Tx]) GetListener(params *riverdriver.GetListenenerParams) riverdriver.Listener {
	return &wakingListener{Listener: d.Driver.GetListener(params), wakes: d.worker.wakes}
}

type fetchingExecutor[Tx any] struct {
	riverdriver.Executor
	worker *worker[Tx]
}

func (e fetchingExecutor[Tx]) JobGetAvailable(ctx context.Context, params *riverdriver.JobGetAvailableParams) (*riverdriver.JobGetAvailableResult, error) {
	return e.worker.fetch(ctx, *params)
}

// wakingListener adds this process's own wake-ups to the database's
// notifications. They only save time: River also polls.
type wakingListener struct {
	riverdriver.Listener
	wakes   <-chan Queue
	pending chan heard // of the database's listener, which a wake-up leaves waiting
}

type heard struct {
	notification *riverdriver.Notification
	err          error
}

// WaitForNotification is called in a loop, with one ctx, until it fails.
func (l *wakingListener) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	if l.pending == nil {
		pending := make(chan heard, 1)
		l.pending = pending
		go func() {
			notification, err := l.Listener.WaitForNotification(ctx)
			pending <- heard{notification, err}
		}()
	}
	select {
	case h := <-l.pending:
		l.pending = nil
		return h.notification, h.err
	case queue := <-l.wakes:
		return &riverdriver.Notification{Topic: insertTopic, Payload: insertNotice(queue)}, nil
	}
}
