-- One row for each clone and target. Every change to its entries raises
-- version first, which serializes writers and gives waiters one value to poll.
CREATE TABLE wb.queues (
    id         TEXT PRIMARY KEY,
    repository TEXT NOT NULL,
    target     TEXT NOT NULL,
    version    BIGINT NOT NULL,
    intent     TEXT NOT NULL DEFAULT '', -- sealed: the swap that may be under way
    handover   TEXT NOT NULL DEFAULT ''  -- sealed: the verdicts of a search that the next driver continues
);

CREATE TABLE wb.entries (
    position      {{serial}},
    id            TEXT NOT NULL UNIQUE,
    queue         TEXT NOT NULL,
    session       TEXT NOT NULL,
    request       TEXT NOT NULL, -- sealed: what to land, as whom, under which checks
    state         TEXT NOT NULL,
    reason        TEXT NOT NULL DEFAULT '',
    landed_commit TEXT NOT NULL DEFAULT '',
    receipt       TEXT NOT NULL DEFAULT '{}',
    queued_at     BIGINT NOT NULL,
    ended_at      BIGINT
);

CREATE INDEX wb_entries_open ON wb.entries (queue, position) WHERE ended_at IS NULL;
