"""Each write path of CDLI's application reaches search, by enqueue calls and by triggers."""

from dataclasses import dataclass, field

import pytest

from tests.cdli.support import differing, indexed, search


@dataclass
class WritePath:
    sql: str
    changes: dict[str, set[int]]
    query: str
    finds: set[int]
    """The artifacts that `query` finds afterwards."""
    ids: list[int] = field(default_factory=list)
    cascades: list[tuple[str, object, str]] = field(default_factory=list)


PATHS = {
    "approval: artifacts, an annotation, an entity's edit and an entity's delete": WritePath(
        "UPDATE update_events SET status = 'approved', approved = '2024-01-01' WHERE id = 3;"
        "INSERT INTO artifacts (id, designation) VALUES (10, 'Ten'); "
        "INSERT INTO artifacts_updates (artifact_id, update_event_id) VALUES (10, 3);"
        "INSERT INTO artifact_asset_annotations (artifact_asset_id, annotation, is_approved) VALUES (2, 'x', 1);"
        "UPDATE genres SET genre = 'Ruling' WHERE id = 3; DELETE FROM collections WHERE id = 2",
        {"artifacts": {1, 2, 5, 7, 8, 10}, "collections": {2}},
        "modified:2024-01-01",
        {1, 7, 10},
        ids=[1, 7, 10, 2],
        cascades=[("genres", 3, "update"), ("collections", 2, "delete")],
    ),
    "approval of an annotation alone": WritePath(
        "UPDATE artifact_asset_annotations SET is_approved = 1 WHERE id = 2",
        {"artifacts": {1}},
        "assets.annotations.annotation:guess",
        {1},
        ids=[1],
    ),
    "retire": WritePath(
        "UPDATE artifacts SET retired = 1 WHERE id = 2", {"artifacts": {2}}, "id:2", set(), ids=[2]
    ),
    "unpublish": WritePath(
        "UPDATE artifacts SET is_public = 0 WHERE id = 2", {"artifacts": {2}}, "is_public:false", {2}, ids=[2]
    ),
    "asset add": WritePath(
        "INSERT INTO artifact_assets (artifact_id, asset_type) VALUES (3, 'lineart')",
        {"artifacts": {3}},
        "assets.asset_type:lineart",
        {3},
        ids=[3],
    ),
    "asset edit, to another artifact": WritePath(
        "UPDATE artifact_assets SET artifact_id = 4 WHERE id = 2",
        {"artifacts": {2, 4}},
        "assets.asset_type:photo",
        {1, 4},
        ids=[2, 4],
    ),
    "asset delete": WritePath(
        "DELETE FROM artifact_assets WHERE id = 1",
        {"artifacts": {1}},
        "assets.asset_type:photo",
        {2},
        ids=[1],
    ),
    "asset metadata": WritePath(
        "UPDATE artifact_assets SET asset_type = 'detail', file_format = 'png' WHERE id = 2",
        {"artifacts": {2}},
        "assets.asset_type:detail",
        {2},
        ids=[2],
    ),
    "a new inscription": WritePath(
        "UPDATE inscriptions SET is_latest = 0 WHERE artifact_id = 1;"
        "INSERT INTO inscriptions (artifact_id, atf, is_latest) VALUES (1, '1. qi2-bi2-ma', 1)",
        {"artifacts": {1}},
        'transliteration:"qi2-bi2-ma" AND NOT translation:lord',
        {1},
        ids=[1],
    ),
    "an inscription's resolution": WritePath(
        "UPDATE inscriptions SET atf = '1. um-ma' WHERE id = 1", {"artifacts": {1}}, '"um-ma"', {1}, ids=[1]
    ),
    "chemical data delete": WritePath(
        "DELETE FROM chemical_data WHERE id = 1", {"artifacts": {1}}, "has_chemical_data:true", set(), ids=[1]
    ),
    "chemistry upload": WritePath(
        "INSERT INTO chemical_data (artifact_id) VALUES (3), (4), (3)",
        {"artifacts": {3, 4}},
        "has_chemical_data:true",
        {1, 3, 4},
        ids=[3, 4, 3],
    ),
    "external resource edit": WritePath(
        "UPDATE external_resources SET abbrev = 'UNO' WHERE id = 1",
        {"artifacts": {1, 4}},
        "external_resources.abbrev:UNO",
        {1, 4},
        cascades=[("external_resources", 1, "update")],
    ),
    "external resource delete": WritePath(
        "DELETE FROM external_resources WHERE id = 1",
        {"artifacts": {1, 4}},
        "_exists_:external_resources.abbrev",
        {5},
        cascades=[("external_resources", 1, "delete")],
    ),
    "author edit": WritePath(
        "UPDATE authors SET author = 'Scholar' WHERE id = 1",
        {"artifacts": {1, 2}, "publications": {1}},
        "Scholar",
        {1, 2},
        cascades=[("authors", 1, "update")],
    ),
    "author delete, by all four routes": WritePath(
        "DELETE FROM authors WHERE id IN (1, 2, 3, 4)",
        {"artifacts": {1, 2, 4, 5, 6}, "publications": {1, 2}},
        "Editor OR Credited OR Creator OR publications.authors.id:1",
        set(),
        cascades=[("authors", author, "delete") for author in (1, 2, 3, 4)],
    ),
    "journal edit": WritePath(
        "UPDATE journals SET journal = 'Annals' WHERE id = 1",
        {"artifacts": {1, 2}, "publications": {1}},
        "Annals",
        {1, 2},
        cascades=[("journals", 1, "update")],
    ),
    "journal delete": WritePath(
        "DELETE FROM journals WHERE id = 1",
        {"artifacts": {1, 2}, "publications": {1}},
        "Journal",
        set(),
        cascades=[("journals", 1, "delete")],
    ),
    "archive edit": WritePath(
        "UPDATE archives SET archive = 'Nappāhu' WHERE id = 1",
        {"artifacts": {1, 4}},
        "archive_ascii:Nappahu",
        {1, 4},
        cascades=[("archives", 1, "update")],
    ),
    "region edit": WritePath(
        "UPDATE regions SET region = 'Upland' WHERE id = 2",
        {"artifacts": {1, 2, 5}, "proveniences": {3}},
        "Upland",
        {2, 5},
        cascades=[("regions", 2, "update")],
    ),
    "edit of an approved event": WritePath(
        "INSERT INTO authors_update_events (update_event_id, author_id) VALUES (2, 7)",
        {"artifacts": {1, 6}},
        "surveyor",
        {1, 6},
        ids=[1, 6],
    ),
    "an Arabic name alone": WritePath(
        "UPDATE periods_translations SET period = 'سلالة' WHERE id = 1 AND locale = 'ar'",
        {"artifacts": {1, 2}, "periods": {1}},
        "سلالة",
        {1, 2},
        cascades=[("periods_translations", {"id": 1, "locale": "ar"}, "update")],
    ),
}


@pytest.mark.parametrize("path", PATHS.values(), ids=PATHS)
def test_a_write_path_reaches_search(captured, path):
    project = captured.project
    before = indexed(project)
    assert search(project, path.query) != path.finds
    project.sql("BEGIN")
    if not captured.has_triggers:
        captured.outbox.enqueue(project.connection, path.ids)
        for cascade in path.cascades:
            captured.outbox.enqueue_cascade(project.connection, *cascade)
    project.script(f"{path.sql}; COMMIT")
    project.drain()
    assert differing(before, indexed(project)) == path.changes
    assert search(project, path.query) == path.finds
