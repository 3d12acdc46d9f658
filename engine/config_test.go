package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDefaultsRecoverWithinFifteenSeconds(t *testing.T) {
	config, err := Config{}.withDefaults()
	require.NoError(t, err)
	require.Less(t, config.Lease+config.Heartbeat+pollPause, 15*time.Second)
}

func TestDefaultBackoffGrowsWithJitterUpToACap(t *testing.T) {
	for failures, ceiling := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 10: 5 * time.Minute, 1000: 5 * time.Minute} {
		seen := map[time.Duration]bool{}
		for range 20 {
			wait := defaultBackoff(failures)
			require.True(t, ceiling*3/4 <= wait && wait <= ceiling, "%s after %d failures", wait, failures)
			seen[wait] = true
		}
		require.Greater(t, len(seen), 1)
	}
}

func TestContradictorySettingsAreRefused(t *testing.T) {
	for cause, config := range map[string]Config{
		"negative":            {MaxAttempts: -1},
		"too short":           {Lease: time.Second, Heartbeat: time.Second},
		`no queue "evnet"`:    {Queues: map[Queue]int{"evnet": 1}},
		"at least one worker": {Queues: map[Queue]int{QueueEvent: -1}},
	} {
		_, err := config.withDefaults()
		require.ErrorContains(t, err, cause)
	}
}
