CREATE TABLE wb_keys (
    kind       text    NOT NULL,
    key        text    NOT NULL,
    generation integer NOT NULL,
    completed  integer NOT NULL DEFAULT 0,
    state      text    NOT NULL DEFAULT 'idle',
    detail     text    NOT NULL DEFAULT '',
    saved_at   integer NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;

CREATE INDEX wb_keys_outstanding ON wb_keys (state, kind, key) WHERE state <> 'idle';

CREATE TABLE wb_floor (generation integer NOT NULL);
INSERT INTO wb_floor VALUES (0);

CREATE TABLE wb_workers (
    id         text    PRIMARY KEY,
    expires_at integer NOT NULL
) WITHOUT ROWID;
