-- The counter behind every document's external version. One row.
CREATE TABLE IF NOT EXISTS reindex_version (
    id      TINYINT UNSIGNED PRIMARY KEY,
    counter BIGINT UNSIGNED NOT NULL
) ENGINE = InnoDB;

-- What the poller last said of itself. One row; times are UTC.
CREATE TABLE IF NOT EXISTS reindex_poller (
    id           TINYINT UNSIGNED PRIMARY KEY,
    heartbeat_at DATETIME(6) NOT NULL,
    report       JSON NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- While an entity has a row here, every write also goes to this index.
CREATE TABLE IF NOT EXISTS reindex_rebuild (
    entity_type VARCHAR(50) PRIMARY KEY,
    index_name  VARCHAR(255) NOT NULL,
    definition  VARCHAR(64) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- Signals that a writer could not apply to the index being rebuilt. The rebuild applies them itself.
CREATE TABLE IF NOT EXISTS reindex_replay (
    id          BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    entity_type VARCHAR(50) NOT NULL,
    event_type  VARCHAR(50) NOT NULL,
    entity_ids  JSON NOT NULL,
    metadata    JSON NULL,
    KEY idx_entity (entity_type, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- The outbox's next id, about once a minute, in UTC. It dates rows, whose created_at is in any time zone.
CREATE TABLE IF NOT EXISTS reindex_mark (
    seen_at DATETIME PRIMARY KEY,
    next_id BIGINT UNSIGNED NOT NULL
) ENGINE = InnoDB;

-- The triggers as last installed, in the newest row. The server hides them from users who may not change them.
CREATE TABLE IF NOT EXISTS reindex_capture (
    id       INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    triggers JSON NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
