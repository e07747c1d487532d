-- The queue. An application adds a row in the same transaction as the change that it signals.
CREATE TABLE IF NOT EXISTS reindex_outbox (
    id           BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    entity_type  VARCHAR(50) NOT NULL,
    entity_ids   JSON NOT NULL,
    event_type   VARCHAR(50) NOT NULL,
    metadata     JSON NULL,
    status       ENUM('pending', 'processing', 'done', 'failed') NOT NULL DEFAULT 'pending',
    retry_count  TINYINT UNSIGNED NOT NULL DEFAULT 0,
    retry_after  DATETIME NULL,
    created_at   DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
    locked_at    DATETIME NULL,
    processed_at DATETIME NULL,
    error        TEXT NULL,
    claimed_by   BIGINT UNSIGNED NULL,
    crashes      TINYINT UNSIGNED NOT NULL DEFAULT 0,
    KEY idx_claim (status, retry_after, created_at),
    KEY idx_lane (status, entity_type, event_type, retry_after, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
