package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFreedSlotsGoToTheMostUrgentStarvedQueue(t *testing.T) {
	var woken []Queue
	s := slots{limit: 2, wake: func(q Queue) { woken = append(woken, q) }}
	require.Equal(t, 2, s.take(QueueBulk, 4))
	require.Zero(t, s.take(QueueSweep, 4))
	require.Zero(t, s.take(QueueInteractive, 4))

	s.give(1)
	require.Equal(t, 1, s.take(QueueInteractive, 4))
	s.give(1)
	require.Equal(t, []Queue{QueueInteractive, QueueSweep}, woken)
}
