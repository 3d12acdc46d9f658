package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/landing"
)

func (d *desk) printStatus(w io.Writer, o landing.Overview) {
	line := func(format string, args ...any) { fmt.Fprintln(w, safeLine(fmt.Sprintf(format, args...))) }
	for _, lane := range o.Lanes {
		if lane.Corrupt != "" {
			line("%s", lane.Corrupt)
			continue
		}
		line("Lane %s of %s", lane.Target, lane.Repository)
		if len(lane.Waiters) > 0 {
			line("  %s; %d in line", laneHolder(lane), len(lane.Waiters))
		} else {
			line("  %s", laneHolder(lane))
		}
	}
	if len(o.Lanes) > 0 {
		line("")
	}

	for _, queue := range o.Queues {
		if len(queue.Open) > 0 {
			line("Queue for %s", d.queueName(queue.QueueInfo))
			d.printQueue(w, queue, o)
			line("")
		}
	}
	if len(openListings(o)) == 0 {
		line("Nothing is queued.")
	}
	for _, queue := range o.Queues {
		switch name, status := d.queueName(queue.QueueInfo), queue.AfterLand; {
		case status == nil:
		case status.State == engine.Parked:
			line("after_land failed for %s: %s", name, status.Error)
			line("  to run it again: %s", drainAdvice(queue.QueueInfo))
		case status.State == engine.Running:
			line("after_land is running for %s.", name)
		default:
			line("after_land is still to run for %s; to run it: %s", name, drainAdvice(queue.QueueInfo))
		}
	}

	if len(o.Recent) > 0 {
		if len(openListings(o)) == 0 {
			line("")
		}
		line("Recent results")
		rows := [][]string{{"ENTRY", "BRANCH", "STATE", "AGO", "TARGET", "BY", "DETAIL"}}
		for _, e := range o.Recent {
			rows = append(rows, []string{
				string(e.ID), e.Name(), string(e.State), span(o.Now.Sub(e.EndedAt)), d.queueName(e.QueueInfo), e.By.Name,
				cmp.Or(e.Reason, "as "+e.LandedCommit.Short()),
			})
		}
		d.printTable(w, rows)
	}
}

func (d *desk) printQueue(w io.Writer, queue landing.QueueStatus, o landing.Overview) {
	rows := [][]string{{"#", "ENTRY", "BRANCH", "STATE", "AGE", "BY"}}
	for i, e := range queue.Open {
		rows = append(rows, []string{strconv.Itoa(i + 1), string(e.ID), e.Name(), string(e.State), span(o.Now.Sub(e.QueuedAt)), e.By.Name})
	}
	d.printTable(w, rows)
	for _, c := range queue.Checks {
		fmt.Fprintf(w, "  check: %s\n  log: %s\n", safeLine(checkProgress(queue, c)), safeLine(c.Log))
	}
	if queue.Unattended() {
		fmt.Fprintln(w, "  no command is landing these; run:", drainAdvice(queue.QueueInfo))
	}
}

func (d *desk) queueName(q landing.QueueInfo) string {
	switch {
	case d.repo == nil:
		return destinationName(q) + " of " + q.Repository
	case !q.ThisClone:
		return destinationName(q) + " (another clone)"
	}
	return destinationName(q)
}

func drainAdvice(q landing.QueueInfo) string {
	if q.ThisClone {
		return "wb-local drain"
	}
	return "wb-local drain, in the clone that it was queued from"
}

// printTable aligns by columns on the screen, which wide letters take two of.
func (d *desk) printTable(w io.Writer, rows [][]string) {
	const widestCell = 28 // on a terminal, so that one long name does not push the rest out of sight
	onTerminal := newScreen(d.stdout) != nil
	last := len(rows[0]) - 1
	widths := make([]int, len(rows[0]))
	for _, cells := range rows {
		for i := range cells {
			if cells[i] = safeLine(cells[i]); onTerminal && i < last {
				cells[i] = fit(cells[i], widestCell)
			}
			widths[i] = max(widths[i], uniseg.StringWidth(cells[i]))
		}
	}
	for _, cells := range rows {
		for i, cell := range cells[:last] {
			cells[i] += strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "  "))
	}
}
