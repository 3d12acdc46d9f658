-- One row for each clone, target and remote. Every change to its entries raises
-- version first, which serializes writers and gives waiters one value to poll.
CREATE TABLE wb.queues (
    id         TEXT PRIMARY KEY,
    clone      TEXT NOT NULL,
    repository TEXT NOT NULL,
    target     TEXT NOT NULL,
    remote     TEXT NOT NULL, -- its name in that clone; empty for a local target
    github     TEXT NOT NULL DEFAULT '', -- HOST/ID of the repository, in a queue of pull requests
    version    BIGINT NOT NULL,
    intent     TEXT NOT NULL DEFAULT '', -- sealed: the swap that may be under way
    handover   TEXT NOT NULL DEFAULT ''  -- sealed: the verdicts of a search that the next driver continues
);

-- Every name under which a GitHub repository was landed in. Each has its lanes,
-- and pull requests take them all, so that a rename lets nobody past.
CREATE TABLE wb.lane_names (
    github     TEXT NOT NULL,
    repository TEXT NOT NULL,
    PRIMARY KEY (github, repository)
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
CREATE INDEX wb_entries_ended ON wb.entries (queue, ended_at, position) WHERE ended_at IS NOT NULL;
CREATE INDEX wb_entries_prefix ON wb.entries (id {{bytewise}});

-- Every run of a check, for those who wait or watch. No verdict is read from here.
CREATE TABLE wb.checks (
    position   {{serial}},
    queue      TEXT NOT NULL,
    entries    TEXT NOT NULL, -- a JSON array of entry ids; empty for the bare target
    log        TEXT NOT NULL,
    outcome    TEXT NOT NULL DEFAULT 'running', -- then a check's outcome, or 'stopped'
    started_at BIGINT NOT NULL,
    ended_at   BIGINT
);

CREATE INDEX wb_checks_queue ON wb.checks (queue, position);
CREATE INDEX wb_checks_running ON wb.checks (queue) WHERE ended_at IS NULL;
