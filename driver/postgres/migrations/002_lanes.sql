-- A row at revision 0 was made only to be locked.
CREATE TABLE wb.lanes (
    id       text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL DEFAULT 0,
    token    bigint NOT NULL DEFAULT 0,
    record   bytea
);

CREATE TABLE wb.lane_events (
    lane     text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    event    bytea  NOT NULL,
    PRIMARY KEY (lane, position)
);
