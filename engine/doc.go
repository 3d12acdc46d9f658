// Package engine is a durable queue of "this key changed, refresh it" signals,
// on River.
//
//   - A storm of signals for one key costs one run, and signals during a run
//     cost exactly one more.
//   - The last signal is never lost: it commits with the caller's transaction,
//     and its key stays outstanding until a run succeeds or the key is parked.
//   - A key has one run that can commit, across queues, processes and hosts.
//
// A worker that was taken for dead may still be running. Only what it writes
// through [Run.Commit] is fenced, so other effects must bear repeating.
//
// A key's row is the truth, and a River job only points at it: a signal is one
// upsert, and inserts a job only when the key has none.
package engine
