package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A workload is one job, done our way and the yardstick's.
type workload struct {
	name, store string
	unit        unit
	goal        float64 // the ratio; zero where it is only reported

	// Each does the job once, and fails if the job's result is wrong.
	ours, yardstick func(context.Context) (sample, error)

	cleanUp func() // may be nil
}

type unit string

const (
	signalsPerSecond unit = "signals/s"
	keysPerSecond    unit = "keys/s"
	seconds          unit = "s"
	milliseconds     unit = "ms"
)

func (u unit) isRate() bool { return strings.HasSuffix(string(u), "/s") }

type sample struct {
	value  float64
	beside map[string]float64 // figures to read with it, named with their units
}

type result struct {
	Name      string          `json:"name"`
	Store     string          `json:"store"`
	Ours      float64         `json:"ours"`
	Yardstick float64         `json:"yardstick"`
	Unit      unit            `json:"unit"`
	Ratio     float64         `json:"ratio"` // higher is better for us
	Goal      float64         `json:"goal,omitempty"`
	Met       bool            `json:"met"` // the goal, if there is one
	Beside    map[string]pair `json:"beside,omitempty"`
}

type pair struct {
	Ours      float64 `json:"ours"`
	Yardstick float64 `json:"yardstick"`
}

// measure alternates the sides, and who goes first, so that a machine's drift
// favours neither.
func (w workload) measure(ctx context.Context, rounds int) (result, error) {
	if w.cleanUp != nil {
		defer w.cleanUp()
	}
	sides := [2]func(context.Context) (sample, error){w.ours, w.yardstick}
	var samples [2][]sample
	for turn := range 2 * rounds {
		side := (turn + turn/2) % 2
		runtime.GC()
		s, err := sides[side](ctx)
		if err != nil {
			return result{}, fmt.Errorf("%s: %w", [2]string{"ours", "the yardstick"}[side], err)
		}
		samples[side] = append(samples[side], s)
	}
	medians := func(figure func(sample) float64) pair {
		var both [2]float64
		for side := range samples {
			var values []float64
			for _, s := range samples[side] {
				values = append(values, figure(s))
			}
			both[side] = percentile(values, 50)
		}
		return pair{both[0], both[1]}
	}
	m := medians(func(s sample) float64 { return s.value })
	r := result{Name: w.name, Store: w.store, Ours: m.Ours, Yardstick: m.Yardstick, Unit: w.unit, Goal: w.goal, Beside: map[string]pair{}}
	if r.Ratio = m.Yardstick / m.Ours; w.unit.isRate() {
		r.Ratio = m.Ours / m.Yardstick
	}
	for name := range samples[0][0].beside {
		r.Beside[name] = medians(func(s sample) float64 { return s.beside[name] })
	}
	// A storm counts only while its workers keep up.
	r.Met = r.Ratio >= r.Goal && r.Beside[p99ToStart].Ours <= 2*r.Beside[p99ToStart].Yardstick
	return r, nil
}

func (r result) String() string {
	line := fmt.Sprintf("%-17s %-8s %8s against %8s %-9s %6.2f×", r.Name, r.Store, figure(r.Ours), figure(r.Yardstick), r.Unit, r.Ratio)
	if r.Goal > 0 {
		line += fmt.Sprintf("  %s the goal of %g×", map[bool]string{true: "meets", false: "MISSES"}[r.Met], r.Goal)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Beside)) {
		line += fmt.Sprintf("; %s %s against %s", name, figure(r.Beside[name].Ours), figure(r.Beside[name].Yardstick))
	}
	return line
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

// percentile takes the nearest rank.
func percentile[T cmp.Ordered](values []T, p float64) (found T) {
	if len(values) == 0 {
		return found
	}
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p/100*float64(len(values))))-1]
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
