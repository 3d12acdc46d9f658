-- The webhook deliveries whose signals are stored. A delivery only says what to
-- read again, so its body is not kept.
CREATE TABLE wb.deliveries (
    id          TEXT PRIMARY KEY,
    event       TEXT NOT NULL,
    received_at BIGINT NOT NULL
);

CREATE INDEX wb_deliveries_age ON wb.deliveries (received_at);
