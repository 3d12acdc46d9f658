package driver

// LaneReader reads lanes.
type LaneReader interface{}

// LaneWriter changes lanes.
type LaneWriter interface{}
