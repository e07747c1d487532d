-- A catalogue small enough to work out every expectation by reading it. Artifact 9 is retired.

INSERT INTO authors (id, author, email) VALUES
    (1, 'Writer', 'writer@example.invalid'),
    (2, 'Editor', 'editor@example.invalid'),
    (3, 'Credited', 'credited@example.invalid'),
    (4, 'Creator', 'creator@example.invalid'),
    (5, 'Unapproved credit', NULL),
    (6, 'Unapproved creator', NULL),
    (7, 'Site surveyor', NULL),
    (8, 'Second writer', NULL);

INSERT INTO periods (id, sequence, period) VALUES (1, 1, 'Lagaš II'), (2, 2, 'Ur III');
INSERT INTO periods_translations (id, locale, period) VALUES (1, 'ar', 'لجش'), (1, 'fr', 'Lagash deux');
INSERT INTO regions (id, region) VALUES (1, 'Diyālā'), (2, 'North');
INSERT INTO locations (id, location) VALUES (1, 'Mound one'), (2, 'Mound two'), (3, 'Mound three');
INSERT INTO places (id, place) VALUES (1, 'A place');
INSERT INTO proveniences (id, provenience, ara_name, location_id, region_id, place_id) VALUES
    (1, 'Ešnunna', 'إشنونة', 1, 1, 1),
    (2, 'Tutub', NULL, 2, 1, NULL),
    (3, 'Aššur', NULL, 3, 2, NULL);
INSERT INTO archives (id, archive) VALUES (1, 'Mūrānu'), (2, 'Egibi');

-- In each hierarchy 1 is the root, 2 and 3 are its children, and 4 is the child of 2.
INSERT INTO artifact_types (id, artifact_type, parent_id) VALUES
    (1, 'vessel', NULL), (2, 'bowl', 1), (3, 'jar', 1), (4, 'cup', 2);
INSERT INTO materials (id, material, parent_id) VALUES
    (1, 'stone', NULL), (2, 'quartz', 1), (3, 'basalt', 1), (4, 'agate', 2);
INSERT INTO genres (id, genre, parent_id) VALUES
    (1, 'Legal', NULL), (2, 'Contract', 1), (3, 'Verdict', 1), (4, 'Sale', 2);
INSERT INTO languages (id, language, parent_id, inline_code) VALUES
    (1, 'Akkadian', NULL, 'akk'), (2, 'Babylonian', 1, NULL), (3, 'Assyrian', 1, NULL), (4, 'Old Babylonian', 2, 'ob');

INSERT INTO material_aspects (id, material_aspect) VALUES (1, 'banded'), (2, 'polished');
INSERT INTO material_colors (id, material_color) VALUES (1, 'red'), (2, 'black');
INSERT INTO collections (id, collection, country_iso) VALUES (1, 'Kayseri Müzesi', 'TUR'), (2, 'Private', NULL);
INSERT INTO external_resources (id, external_resource, base_url, abbrev) VALUES
    (1, 'First corpus', 'https://one.example/', 'ONE'), (2, 'Second corpus', 'https://two.example/', 'TWO');

INSERT INTO journals (id, journal) VALUES (1, 'Text Journal'), (2, 'Survey Journal');
INSERT INTO publications (id, title, journal_id) VALUES (1, 'Edition', 1), (2, 'Volume', NULL), (3, 'Survey', 2);
INSERT INTO authors_publications (publication_id, author_id, sequence) VALUES (1, 1, 2), (1, 8, 1), (3, 7, 1);
INSERT INTO editors_publications (publication_id, editor_id) VALUES (2, 2);

INSERT INTO update_events (id, status, approved, created_by) VALUES
    (1, 'approved', '2021-05-06 07:08:09', NULL),
    (2, 'approved', '2003-01-02 03:04:05', 4),
    (3, 'submitted', NULL, 6);
INSERT INTO authors_update_events (update_event_id, author_id) VALUES (1, 3), (3, 5);

INSERT INTO artifacts (id, designation, period_id, provenience_id, written_in, archive_id, artifact_type_id, retired) VALUES
    (1, 'One',   1,    1,    3,    1,    4,    0),
    (2, 'Two',   1,    3,    1,    NULL, 2,    0),
    (3, 'Three', 2,    2,    NULL, 2,    3,    0),
    (4, 'Four',  2,    NULL, 2,    1,    1,    0),
    (5, 'Five',  NULL, 3,    NULL, NULL, NULL, 0),
    (6, 'Six',   NULL, NULL, NULL, NULL, NULL, 0),
    (7, 'Seven', NULL, NULL, NULL, NULL, NULL, 0),
    (8, 'Eight', NULL, NULL, NULL, NULL, NULL, 0),
    (9, 'Nine',  1,    1,    1,    1,    4,    1);
UPDATE artifacts SET composite_no = 'Q000001', height = 31.5, created_by = 7 WHERE id = 1;

INSERT INTO artifacts_materials (artifact_id, material_id, material_aspect_id, material_color_id) VALUES
    (1, 4, 1, 1), (5, 2, 2, 1), (6, 3, 1, 2), (7, 1, NULL, NULL), (9, 4, 1, 1);
INSERT INTO artifacts_genres (artifact_id, genre_id, comments) VALUES
    (1, 4, 'of a field'), (3, 2, NULL), (5, 3, NULL), (8, 1, NULL);
INSERT INTO artifacts_languages (artifact_id, language_id) VALUES (1, 4), (6, 2), (2, 3), (3, 1);
INSERT INTO artifacts_collections (artifact_id, collection_id) VALUES (1, 1), (7, 1), (7, 2), (8, 2);
INSERT INTO artifacts_external_resources (artifact_id, external_resource_id, external_resource_key) VALUES
    (1, 1, 'k1'), (4, 1, 'k4'), (5, 2, 'k5');
INSERT INTO artifacts_composites (artifact_id, composite_no) VALUES (1, 'Q000002'), (1, 'Q000001'), (1, 'needed');
INSERT INTO artifacts_seals (artifact_id, seal_no) VALUES (1, 'S000003');

INSERT INTO entities_publications (entity_id, table_name, publication_id, exact_reference) VALUES
    (1, 'artifacts', 1, 'pl. 1'),
    (1, 'artifacts', 1, 'p. 20'),
    (2, 'artifacts', 1, NULL),
    (4, 'artifacts', 2, NULL),
    (3, 'proveniences', 1, NULL),
    (1, 'proveniences', 3, NULL);
INSERT INTO artifacts_updates (artifact_id, update_event_id) VALUES (1, 1), (5, 1), (1, 2), (6, 2), (1, 3), (7, 3);

INSERT INTO inscriptions (id, artifact_id, is_latest, atf) VALUES
    (1, 1, 1, '&P000001 = One\n#atf: lang akk\n@obverse\n1. a-na be-li2-ia\n#tr.ts: ana bēlīya\n#tr.en: To my lord\n$ rest broken\n# collated\n>>Q000001 1'),
    (2, 1, 0, '1. superseded');
INSERT INTO artifact_assets (id, artifact_id, asset_type, file_format) VALUES (1, 1, 'photo', 'jpg'), (2, 2, 'photo', 'tif');
INSERT INTO artifact_asset_annotations (id, artifact_asset_id, annotation, is_approved) VALUES
    (1, 1, 'a seal impression', 1), (2, 1, 'Unapproved guess', 0);
INSERT INTO chemical_data (id, artifact_id) VALUES (1, 1);
