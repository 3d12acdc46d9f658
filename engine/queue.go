package engine

import "slices"

// Queue names a pool of workers. A backlog in one queue delays no other.
type Queue string

// The queues, most urgent first.
const (
	QueueInteractive Queue = "interactive" // a person is waiting
	QueueEvent       Queue = "event"       // something reported a change
	QueueBulk        Queue = "bulk"        // pages of a fan-out
	QueueSweep       Queue = "sweep"       // data is getting old
	QueueReconcile   Queue = "reconcile"   // planning sweeps, healing gaps
	QueueDrift       Queue = "drift"       // sampling for silent differences
	QueuePruner      Queue = "pruner"      // deleting what has expired
)

var (
	queues         = [...]Queue{QueueInteractive, QueueEvent, QueueBulk, QueueSweep, QueueReconcile, QueueDrift, QueuePruner}
	defaultWorkers = [len(queues)]int{4, 8, 4, 4, 2, 1, 1}
)

// Queues lists the queues, most urgent first.
func Queues() []Queue { return slices.Clone(queues[:]) }

// rank is 0 for the most urgent queue, and -1 for a queue that is not ours.
func (q Queue) rank() int { return slices.Index(queues[:], q) }
