package testsuite

import (
	"sync/atomic"
	"time"
)

// Clock gives a Harness that embeds it its Advance method. The harness adds
// Offset to the clock of each driver that it opens.
type Clock struct{ offset atomic.Int64 }

// Advance moves the clock forward.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }

// Offset is how far the clock has been moved.
func (c *Clock) Offset() time.Duration { return time.Duration(c.offset.Load()) }
