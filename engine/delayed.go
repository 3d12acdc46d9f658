package engine

import "time"

// delayedPause bounds how often a busy queue looks for its next delayed job.
const delayedPause = 20 * time.Millisecond

// checkDelayed is called after a fetch that left workers free.
func (w *worker[Tx]) checkDelayed(queue Queue) {
	select {
	case w.alarms[queue] <- struct{}{}:
	default:
	}
}

// watchDelayed wakes a queue when its next job falls due. Nothing in River does:
// a delayed job would wait for the next poll.
func (w *worker[Tx]) watchDelayed(queue Queue, check <-chan struct{}) {
	kinds := make([]string, 0, len(w.handlers))
	for kind := range w.handlers {
		kinds = append(kinds, riverKind(kind))
	}
	alarm := time.AfterFunc(time.Hour, func() { w.wake(queue) })
	defer alarm.Stop()
	for alive := true; alive; alive = w.sleep(delayedPause) {
		select {
		case <-check:
		case <-w.life.Done():
			return
		}
		// After an error, River's poll brings us back here.
		if wait, found, err := w.driver.NextJobDue(w.life, string(queue), kinds); err == nil && found {
			alarm.Reset(wait)
		}
	}
}
