-- The record comes last, so that reading the revision never walks a long one.
CREATE TABLE wb_lanes (
    id       TEXT    PRIMARY KEY,
    revision INTEGER NOT NULL,
    token    INTEGER NOT NULL,
    record   BLOB
);

CREATE TABLE wb_lane_events (
    lane     TEXT    NOT NULL,
    position INTEGER NOT NULL,
    event    BLOB    NOT NULL,
    PRIMARY KEY (lane, position)
) WITHOUT ROWID;
