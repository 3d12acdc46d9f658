package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/landinglane"
)

const (
	// firstFrame is late enough that a quick command draws nothing.
	firstFrame    = 200 * time.Millisecond
	frameInterval = time.Second
)

// showLive keeps the errands' state on the screen until stop is called.
func (d *desk) showLive(ctx context.Context, errands []errand) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	statuses := make([]landing.QueueStatus, len(errands))
	for i, e := range errands {
		statuses[i].QueueInfo = e.queue
	}
	var drawing sync.WaitGroup
	drawing.Go(func() {
		started := time.Now()
		for due := firstFrame; sleep(ctx, due); due = frameInterval - time.Since(started)%frameInterval {
			var frame []string
			for i, e := range errands {
				_ = d.ledger.Refresh(ctx, &statuses[i]) // the errand is what notices a store that stays away
				frame = append(frame, e.follower.frame(statuses[i], time.Since(started))...)
			}
			d.screen.draw(frame)
		}
	})
	return func() {
		cancel()
		drawing.Wait()
		d.screen.draw(nil)
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// frame puts numbers first in each line, since a narrow screen cuts the end.
func (f *follower) frame(s landing.QueueStatus, waited time.Duration) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var lines []string
	row := func(label, text string) { lines = append(lines, fmt.Sprintf("  %-6s %s", label, text)) }

	if first := slices.IndexFunc(s.Open, f.owns); first >= 0 {
		own := slices.DeleteFunc(slices.Clone(s.Open), func(e landing.Entry) bool { return !f.owns(e) })
		lines = append(lines, fmt.Sprintf("[%s] Landing on %s: %s", span(waited), destinationName(s.QueueInfo), branchesOf(own)))
		place := fmt.Sprintf("place %d of %d, %s", first+1, len(s.Open), own[0].State)
		if first > 0 {
			place += ", behind " + branchesOf(s.Open[:first])
		}
		row("Queue", place)
		row("Lane", laneHolder(s.Lane))
		for _, c := range s.Checks {
			row("Check", checkProgress(s, c))
			row("Log", c.Log)
		}
		if len(s.Checks) == 0 && s.UsualCheck > 0 {
			row("Check", "none running; usually takes "+span(s.UsualCheck))
		}
	}
	if a := f.activity; a.what != "" {
		lines = append(lines, fmt.Sprintf("[%s] %s: %s", span(time.Since(a.since)), f.target, a.what))
		if a.log != "" {
			row("Log", a.log)
		}
	}
	return lines
}

func laneHolder(lane landinglane.Status) string {
	holder, held := lane.Holder()
	switch {
	case lane.Corrupt != "":
		return lane.Corrupt
	case !held:
		return "free"
	case isThisProcess(holder.Owner):
		return "held by this command"
	}
	how, owner := "held", holder.Owner
	if holder.Kind == landinglane.Claimed {
		how = "claimed"
	}
	who := fmt.Sprintf("session %s on %s", owner.WBSessionID, owner.Host)
	if owner.Command != "" {
		who = fmt.Sprintf("`%s`, %s", owner.Command, who)
	}
	return fmt.Sprintf("%s for %s by %s", how, span(lane.Now.Sub(owner.AcquiredAt)), who)
}

func isThisProcess(owner landinglane.Owner) bool {
	host, _ := os.Hostname()
	return owner.PID == os.Getpid() && owner.Host == host
}

func checkProgress(s landing.QueueStatus, c landing.CheckUnderWay) string {
	progress := span(s.Lane.Now.Sub(c.StartedAt)) + " so far"
	if s.UsualCheck > 0 {
		progress += ", usually " + span(s.UsualCheck)
	}
	covered := slices.DeleteFunc(slices.Clone(s.Open), func(e landing.Entry) bool { return !slices.Contains(c.Entries, e.ID) })
	return progress + ": " + candidateName(destinationName(s.QueueInfo), covered)
}
