-- The copy of GitHub. Times are Unix milliseconds on the database's clock, except
-- updated_at, which is GitHub's. A row's read began at read_at and had ended by
-- stored_at; together they order reads that different keys made.
CREATE TABLE wb.repositories (
    id             BIGINT PRIMARY KEY, -- GitHub's, which survives a rename
    full_name      TEXT NOT NULL DEFAULT '',
    default_branch TEXT NOT NULL DEFAULT '',
    archived       BOOLEAN NOT NULL DEFAULT FALSE,
    gone           BOOLEAN NOT NULL DEFAULT FALSE,
    read_at        BIGINT NOT NULL DEFAULT 0,
    stored_at      BIGINT NOT NULL DEFAULT 0,
    listed_at      BIGINT NOT NULL DEFAULT 0 -- when the last whole listing of pull requests began
);

-- Every name that a repository has answered to, in lower case.
CREATE TABLE wb.repository_names (
    name       TEXT PRIMARY KEY,
    repository BIGINT NOT NULL,
    read_at    BIGINT NOT NULL
);

CREATE TABLE wb.pull_requests (
    repository     BIGINT NOT NULL,
    number         BIGINT NOT NULL,
    title          TEXT NOT NULL,
    author         TEXT NOT NULL,
    state          TEXT NOT NULL,
    draft          BOOLEAN NOT NULL,
    head_ref       TEXT NOT NULL,
    head_sha       TEXT NOT NULL,
    fork           TEXT NOT NULL, -- empty where the head is in the repository itself
    base_ref       TEXT NOT NULL,
    stack          BIGINT NOT NULL,
    stack_position BIGINT NOT NULL,
    stack_size     BIGINT NOT NULL,
    updated_at     BIGINT NOT NULL,
    gone           BOOLEAN NOT NULL,
    read_at        BIGINT NOT NULL,
    stored_at      BIGINT NOT NULL,
    changed_at     BIGINT NOT NULL, -- when a read last found the columns above different
    -- What lists leave out.
    mergeable      TEXT NOT NULL,
    review         TEXT NOT NULL,
    details_at     BIGINT NOT NULL,
    sampled_at     BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (repository, number)
);

CREATE INDEX wb_pull_requests_stack ON wb.pull_requests (repository, stack) WHERE stack <> 0;

-- What is read and replaced whole: a commit's checks, a stack, a repository's
-- rules, and the tip of its default branch.
CREATE TABLE wb.snapshots (
    repository BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    state      TEXT NOT NULL, -- the one word of body that queries select by
    body       TEXT NOT NULL, -- JSON
    gone       BOOLEAN NOT NULL,
    read_at    BIGINT NOT NULL,
    stored_at  BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (repository, kind, name)
);

-- Keyed by name, because a backfill starts before the id is known.
CREATE TABLE wb.backfills (
    name     TEXT PRIMARY KEY,
    version  BIGINT NOT NULL,
    phase    TEXT NOT NULL,
    progress TEXT NOT NULL -- JSON
);

-- Pull requests that a sample found to differ from GitHub.
CREATE TABLE wb.drift (
    repository  BIGINT NOT NULL,
    number      BIGINT NOT NULL,
    expected    TEXT NOT NULL, -- what GitHub answered
    escalated   BOOLEAN NOT NULL,
    found_at    BIGINT NOT NULL,
    resolved_at BIGINT,
    PRIMARY KEY (repository, number)
);
