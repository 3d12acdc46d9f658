-- GitHub's last answer to each GET, kept so that asking again costs no quota.
-- Any row may be dropped at any time.
CREATE TABLE wb.github_answers (
    url       TEXT PRIMARY KEY,
    etag      TEXT NOT NULL,
    link      TEXT NOT NULL, -- the Link header, which a 304 need not repeat
    stored_at BIGINT NOT NULL,
    size      BIGINT NOT NULL,
    body      {{blob}} NOT NULL -- gzip
);

CREATE INDEX wb_github_answers_age ON wb.github_answers (stored_at, size);
