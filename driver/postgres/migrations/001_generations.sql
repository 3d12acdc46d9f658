-- The "C" collation sorts as Go does. The free space in each page lets a signal
-- update its row without touching an index.
CREATE TABLE wb.keys (
    kind       text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    generation bigint      NOT NULL,
    completed  bigint      NOT NULL DEFAULT 0,
    state      text        NOT NULL DEFAULT 'idle',
    detail     text        NOT NULL DEFAULT '',
    saved_at   timestamptz NOT NULL DEFAULT 'epoch',
    PRIMARY KEY (kind, key)
) WITH (fillfactor = 70);

CREATE INDEX keys_outstanding ON wb.keys (state, kind, key) WHERE state <> 'idle';

-- A sequence, because every transaction reads its newest value, whatever its snapshot.
CREATE SEQUENCE wb.floor MINVALUE 0;

CREATE TABLE wb.workers (
    id         text        PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
