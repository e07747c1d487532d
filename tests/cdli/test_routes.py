"""A change to each table rebuilds exactly the documents that catalogue.sql says it should."""

import pytest

from tests.cdli.support import differing, indexed

# Table, row id, column, and the documents that hold that value.
ROUTES = {
    "period": ("periods", 1, "period", {"artifacts": {1, 2}, "periods": {1}}),
    "provenience, in both roles": (
        "proveniences",
        1,
        "provenience",
        {"artifacts": {1, 2}, "proveniences": {1}},
    ),
    "location, through both roles": ("locations", 2, "location", {"artifacts": {3, 4}, "proveniences": {2}}),
    "region, through both roles": (
        "regions",
        1,
        "region",
        {"artifacts": {1, 2, 3, 4}, "proveniences": {1, 2}},
    ),
    "archive": ("archives", 1, "archive", {"artifacts": {1, 4}}),
    "type: root": ("artifact_types", 1, "artifact_type", {"artifacts": {1, 2, 3, 4}}),
    "type: not its sibling or parent": ("artifact_types", 2, "artifact_type", {"artifacts": {1, 2}}),
    "material: root": ("materials", 1, "material", {"artifacts": {1, 5, 6, 7}}),
    "material: not its sibling or parent": ("materials", 2, "material", {"artifacts": {1, 5}}),
    "material aspect": ("material_aspects", 1, "material_aspect", {"artifacts": {1, 6}}),
    "material color": ("material_colors", 1, "material_color", {"artifacts": {1, 5}}),
    "genre: root": ("genres", 1, "genre", {"artifacts": {1, 3, 5, 8}}),
    "genre: not its sibling or parent": ("genres", 2, "genre", {"artifacts": {1, 3}}),
    "language: root": ("languages", 1, "language", {"artifacts": {1, 2, 3, 6}}),
    "language: not its sibling or parent": ("languages", 2, "language", {"artifacts": {1, 6}}),
    "collection": ("collections", 1, "collection", {"artifacts": {1, 7}, "collections": {1}}),
    "external resource": ("external_resources", 1, "base_url", {"artifacts": {1, 4}}),
    "publication: not provenience 3": (
        "publications",
        1,
        "title",
        {"artifacts": {1, 2}, "publications": {1}},
    ),
    "publication of a provenience alone": ("publications", 3, "title", {"publications": {3}}),
    "journal": ("journals", 1, "journal", {"artifacts": {1, 2}, "publications": {1}}),
    "journal of a provenience's publication": ("journals", 2, "journal", {"publications": {3}}),
    "author of a publication": ("authors", 1, "author", {"artifacts": {1, 2}, "publications": {1}}),
    "editor of a publication": ("authors", 2, "author", {"artifacts": {4}, "publications": {2}}),
    "author credited by an event": ("authors", 3, "author", {"artifacts": {1, 5}}),
    "creator of an event": ("authors", 4, "author", {"artifacts": {1, 6}}),
    "author credited by an unapproved event": ("authors", 5, "author", {}),
    "creator of an unapproved event": ("authors", 6, "author", {}),
    "author of a provenience's publication": ("authors", 7, "author", {"publications": {3}}),
}


def write(catalogue, statement, table, row, op="update"):
    project = catalogue.project
    project.sql("BEGIN")
    if not catalogue.has_triggers:
        catalogue.outbox.enqueue_cascade(project.connection, table, row, op)
    project.sql(statement)
    project.sql("COMMIT")


class TestRenames:
    """No rename moves a link, so they can share one catalogue."""

    @pytest.mark.parametrize(("table", "row", "column", "expected"), ROUTES.values(), ids=ROUTES)
    def test_exactly_its_documents_are_rebuilt_and_change(self, captured_once, table, row, column, expected):
        project = captured_once.project
        sources, versions = indexed(project), indexed(project, "_version")
        write(captured_once, f"UPDATE {table} SET {column} = 'Renamed' WHERE id = {row}", table, row)
        project.drain()
        assert differing(versions, indexed(project, "_version")) == expected
        assert differing(sources, indexed(project)) == expected


@pytest.mark.parametrize("table", dict.fromkeys(table for table, *_ in ROUTES.values()))
def test_a_delete_reaches_its_documents_though_the_links_go_with_it(captured, table):
    write(captured, f"DELETE FROM {table} WHERE id = 1", table, 1, "delete")
    assert captured.project.drain().documents_indexed
    assert captured.drift() == {}


@pytest.mark.parametrize(
    ("statement", "op"), [("UPDATE places SET place = 'Renamed'", "update"), ("DELETE FROM places", "delete")]
)
def test_a_change_to_places_queues_nothing(captured, statement, op):
    write(captured, statement, "places", 1, op)
    assert captured.project.outbox() == []
