-- A reconstruction of the tables that CDLI's search reads. docs/cdli.md lists the names that are guesses.

CREATE TABLE authors (
    id          INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    author      VARCHAR(255) NOT NULL,
    `last`      VARCHAR(255),
    `first`     VARCHAR(255),
    institution VARCHAR(255),
    orcid_id    VARCHAR(255),
    email       VARCHAR(255)
) CHARACTER SET utf8mb4;

CREATE TABLE periods (
    id         INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    sequence   INT,
    period     VARCHAR(255) NOT NULL,
    name       VARCHAR(255),
    time_range VARCHAR(255)
) CHARACTER SET utf8mb4;

CREATE TABLE periods_translations (
    id     INT UNSIGNED NOT NULL,
    locale VARCHAR(5) NOT NULL,
    period VARCHAR(255),
    PRIMARY KEY (id, locale),
    FOREIGN KEY (id) REFERENCES periods (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE regions (
    id     INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    region VARCHAR(255) NOT NULL
) CHARACTER SET utf8mb4;

CREATE TABLE locations (
    id                         INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    location                   VARCHAR(255),
    location_latitude_wgs1984  DECIMAL(9, 6),
    location_longitude_wgs1984 DECIMAL(9, 6)
) CHARACTER SET utf8mb4;

-- No document reads this table.
CREATE TABLE places (
    id    INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    place VARCHAR(255) NOT NULL
) CHARACTER SET utf8mb4;

CREATE TABLE proveniences (
    id          INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    provenience VARCHAR(255) NOT NULL,
    ara_name    VARCHAR(255),
    location_id INT UNSIGNED,
    region_id   INT UNSIGNED,
    place_id    INT UNSIGNED,
    FOREIGN KEY (location_id) REFERENCES locations (id) ON DELETE SET NULL,
    FOREIGN KEY (region_id) REFERENCES regions (id) ON DELETE SET NULL,
    FOREIGN KEY (place_id) REFERENCES places (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE archives (
    id      INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    archive VARCHAR(255) NOT NULL
) CHARACTER SET utf8mb4;

CREATE TABLE artifact_types (
    id            INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_type VARCHAR(255) NOT NULL,
    parent_id     INT UNSIGNED,
    FOREIGN KEY (parent_id) REFERENCES artifact_types (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE materials (
    id        INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    material  VARCHAR(255) NOT NULL,
    parent_id INT UNSIGNED,
    FOREIGN KEY (parent_id) REFERENCES materials (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE genres (
    id        INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    genre     VARCHAR(255) NOT NULL,
    parent_id INT UNSIGNED,
    FOREIGN KEY (parent_id) REFERENCES genres (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE languages (
    id          INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    language    VARCHAR(255) NOT NULL,
    parent_id   INT UNSIGNED,
    inline_code VARCHAR(255),
    FOREIGN KEY (parent_id) REFERENCES languages (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE material_aspects (
    id              INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    material_aspect VARCHAR(255) NOT NULL
) CHARACTER SET utf8mb4;

CREATE TABLE material_colors (
    id             INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    material_color VARCHAR(255) NOT NULL
) CHARACTER SET utf8mb4;

CREATE TABLE collections (
    id                 INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    collection         VARCHAR(255) NOT NULL,
    collection_url     VARCHAR(255),
    slug               VARCHAR(255),
    country_iso        VARCHAR(3),
    collection_actor   VARCHAR(255),
    collection_holding VARCHAR(255),
    license_id         VARCHAR(255)
) CHARACTER SET utf8mb4;

CREATE TABLE external_resources (
    id                INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    external_resource VARCHAR(255) NOT NULL,
    base_url          VARCHAR(255),
    project_url       VARCHAR(255),
    abbrev            VARCHAR(255)
) CHARACTER SET utf8mb4;

CREATE TABLE journals (
    id      INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    journal VARCHAR(255) NOT NULL
) CHARACTER SET utf8mb4;

CREATE TABLE publications (
    id            INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    designation   VARCHAR(255),
    bibtexkey     VARCHAR(255),
    year          VARCHAR(20),
    title         VARCHAR(1000),
    publisher     VARCHAR(255),
    series        VARCHAR(255),
    entry_type_id INT UNSIGNED,
    journal_id    INT UNSIGNED,
    FOREIGN KEY (journal_id) REFERENCES journals (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE authors_publications (
    id             INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    publication_id INT UNSIGNED NOT NULL,
    author_id      INT UNSIGNED NOT NULL,
    sequence       INT NOT NULL DEFAULT 0,
    FOREIGN KEY (publication_id) REFERENCES publications (id) ON DELETE CASCADE,
    FOREIGN KEY (author_id) REFERENCES authors (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE editors_publications (
    id             INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    publication_id INT UNSIGNED NOT NULL,
    editor_id      INT UNSIGNED NOT NULL,
    sequence       INT NOT NULL DEFAULT 0,
    FOREIGN KEY (publication_id) REFERENCES publications (id) ON DELETE CASCADE,
    FOREIGN KEY (editor_id) REFERENCES authors (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE update_events (
    id         INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    status     ENUM('created', 'submitted', 'approved', 'declined') NOT NULL DEFAULT 'created',
    approved   DATETIME,
    created_by INT UNSIGNED,
    FOREIGN KEY (created_by) REFERENCES authors (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE authors_update_events (
    id              INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    update_event_id INT UNSIGNED NOT NULL,
    author_id       INT UNSIGNED NOT NULL,
    FOREIGN KEY (update_event_id) REFERENCES update_events (id) ON DELETE CASCADE,
    FOREIGN KEY (author_id) REFERENCES authors (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts (
    id                         INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    designation                VARCHAR(255),
    museum_no                  VARCHAR(255),
    accession_no               VARCHAR(255),
    excavation_no              VARCHAR(255),
    composite_no               VARCHAR(255),
    seal_no                    VARCHAR(255),
    elevation                  VARCHAR(255),
    findspot_square            VARCHAR(255),
    stratigraphic_level        VARCHAR(255),
    artifact_preservation      VARCHAR(255),
    surface_preservation       VARCHAR(255),
    dates_referenced           VARCHAR(255),
    alternative_years          VARCHAR(255),
    accounting_period          VARCHAR(255),
    condition_description      TEXT,
    seal_information           TEXT,
    findspot_comments          TEXT,
    provenience_comments       TEXT,
    period_comments            TEXT,
    dates_referenced_comments  TEXT,
    artifact_type_comments     TEXT,
    artifact_comments          TEXT,
    cdli_comments              TEXT,
    retired_comments           TEXT,
    height                     DECIMAL(9, 1),
    width                      DECIMAL(9, 1),
    thickness                  DECIMAL(9, 1),
    weight                     DECIMAL(9, 1),
    is_public                  BOOLEAN NOT NULL DEFAULT 1,
    is_atf_public              BOOLEAN NOT NULL DEFAULT 1,
    are_images_public          BOOLEAN NOT NULL DEFAULT 1,
    is_provenience_uncertain   BOOLEAN NOT NULL DEFAULT 0,
    is_period_uncertain        BOOLEAN NOT NULL DEFAULT 0,
    is_artifact_type_uncertain BOOLEAN NOT NULL DEFAULT 0,
    is_archive_uncertain       BOOLEAN NOT NULL DEFAULT 0,
    is_school_text             BOOLEAN NOT NULL DEFAULT 0,
    is_artifact_fake           BOOLEAN NOT NULL DEFAULT 0,
    has_fragments              BOOLEAN NOT NULL DEFAULT 0,
    destroyed                  BOOLEAN NOT NULL DEFAULT 0,
    unlocated                  BOOLEAN NOT NULL DEFAULT 0,
    anepigraphic               BOOLEAN NOT NULL DEFAULT 0,
    retired                    BOOLEAN NOT NULL DEFAULT 0,
    provenience_id             INT UNSIGNED,
    written_in                 INT UNSIGNED,
    period_id                  INT UNSIGNED,
    artifact_type_id           INT UNSIGNED,
    archive_id                 INT UNSIGNED,
    redirect_artifact_id       INT UNSIGNED,
    created_by                 INT UNSIGNED,
    FOREIGN KEY (provenience_id) REFERENCES proveniences (id) ON DELETE SET NULL,
    FOREIGN KEY (written_in) REFERENCES proveniences (id) ON DELETE SET NULL,
    FOREIGN KEY (period_id) REFERENCES periods (id) ON DELETE SET NULL,
    FOREIGN KEY (artifact_type_id) REFERENCES artifact_types (id) ON DELETE SET NULL,
    FOREIGN KEY (archive_id) REFERENCES archives (id) ON DELETE SET NULL,
    FOREIGN KEY (redirect_artifact_id) REFERENCES artifacts (id) ON DELETE SET NULL,
    FOREIGN KEY (created_by) REFERENCES authors (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_materials (
    id                 INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id        INT UNSIGNED NOT NULL,
    material_id        INT UNSIGNED NOT NULL,
    material_aspect_id INT UNSIGNED,
    material_color_id  INT UNSIGNED,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE,
    FOREIGN KEY (material_id) REFERENCES materials (id) ON DELETE CASCADE,
    FOREIGN KEY (material_aspect_id) REFERENCES material_aspects (id) ON DELETE SET NULL,
    FOREIGN KEY (material_color_id) REFERENCES material_colors (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_genres (
    id          INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id INT UNSIGNED NOT NULL,
    genre_id    INT UNSIGNED NOT NULL,
    comments    TEXT,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE,
    FOREIGN KEY (genre_id) REFERENCES genres (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_languages (
    id          INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id INT UNSIGNED NOT NULL,
    language_id INT UNSIGNED NOT NULL,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE,
    FOREIGN KEY (language_id) REFERENCES languages (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_collections (
    id            INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id   INT UNSIGNED NOT NULL,
    collection_id INT UNSIGNED NOT NULL,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE,
    FOREIGN KEY (collection_id) REFERENCES collections (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_external_resources (
    id                    INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id           INT UNSIGNED NOT NULL,
    external_resource_id  INT UNSIGNED NOT NULL,
    external_resource_key VARCHAR(255),
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE,
    FOREIGN KEY (external_resource_id) REFERENCES external_resources (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_composites (
    id           INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id  INT UNSIGNED NOT NULL,
    composite_no VARCHAR(255) NOT NULL,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_seals (
    id          INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id INT UNSIGNED NOT NULL,
    seal_no     VARCHAR(255) NOT NULL,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifacts_updates (
    id              INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id     INT UNSIGNED NOT NULL,
    update_event_id INT UNSIGNED NOT NULL,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE,
    FOREIGN KEY (update_event_id) REFERENCES update_events (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

-- entity_id names a row of whichever table table_name says, so it can have no foreign key.
CREATE TABLE entities_publications (
    id                   INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    entity_id            INT UNSIGNED NOT NULL,
    table_name           VARCHAR(64) NOT NULL,
    publication_id       INT UNSIGNED NOT NULL,
    exact_reference      VARCHAR(255),
    publication_type     VARCHAR(255),
    publication_comments TEXT,
    KEY (entity_id),
    FOREIGN KEY (publication_id) REFERENCES publications (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE inscriptions (
    id              INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id     INT UNSIGNED NOT NULL,
    atf             MEDIUMTEXT,
    is_latest       BOOLEAN NOT NULL DEFAULT 0,
    update_event_id INT UNSIGNED,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE,
    FOREIGN KEY (update_event_id) REFERENCES update_events (id) ON DELETE SET NULL
) CHARACTER SET utf8mb4;

CREATE TABLE artifact_assets (
    id          INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id INT UNSIGNED NOT NULL,
    asset_type  VARCHAR(255),
    file_format VARCHAR(255),
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE artifact_asset_annotations (
    id                INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_asset_id INT UNSIGNED NOT NULL,
    annotation        TEXT,
    is_approved       BOOLEAN NOT NULL DEFAULT 0,
    FOREIGN KEY (artifact_asset_id) REFERENCES artifact_assets (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;

CREATE TABLE chemical_data (
    id           INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    artifact_id  INT UNSIGNED NOT NULL,
    measurements TEXT,
    FOREIGN KEY (artifact_id) REFERENCES artifacts (id) ON DELETE CASCADE
) CHARACTER SET utf8mb4;
