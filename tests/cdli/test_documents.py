"""What the five documents hold, and what they must not."""

import json
from decimal import Decimal

import pytest

from schema.cdli.transform import fold, split_atf
from tests.cdli.support import indexed, search


def names(people):
    return [person["author"] for person in people]


def test_an_artifact(catalogue):
    document = catalogue.project.document("artifacts", 1)
    expected = {
        "cdli_id": ["P000001", "Q000001", "Q000002", "S000003"],
        "height": Decimal("31.5"),
        "period": "Lagaš II",
        "period_ascii": "Lagas II",
        "period_ar": "لجش",
        "provenience": "Ešnunna",
        "provenience_ascii": "Esnunna",
        "provenience_ar": "إشنونة",
        "region": "Diyālā",
        "region_ascii": "Diyala",
        "written_in": "Aššur",
        "written_in_ascii": "Assur",
        "written_in_region": "North",
        "archive_ascii": "Muranu",
        "collection": ["Kayseri Müzesi"],
        "collection_ascii": ["Kayseri Muzesi"],
        "artifact_type": "vessel > bowl > cup",
        "material": ["stone > quartz > agate"],
        "material_aspect": ["banded"],
        "material_color": ["red"],
        "genre": ["Legal > Contract > Sale"],
        "genre_comments": ["of a field"],
        "language": ["Akkadian > Babylonian > Old Babylonian"],
        "language_code": ["ob"],
        "transliteration": "a-na be-li2-ia",
        "transcription": "ana bēlīya",
        "translation": "To my lord",
        "structure": "obverse\nrest broken",
        "comments": "collated",
        "assets": [
            {
                "id": 1,
                "asset_type": "photo",
                "file_format": "jpg",
                "annotations": [{"annotation": "a seal impression"}],
            }
        ],
        "has_chemical_data": True,
        "created": "2003-01-02T03:04:05",
        "modified": "2021-05-06T07:08:09",
    }
    assert {field: document.get(field) for field in expected} == expected
    assert document["provenience_details"]["location"]["location"] == "Mound one"
    assert document["written_in_details"]["location"]["location"] == "Mound three"
    assert [each["link"]["exact_reference"] for each in document["publications"]] == ["pl. 1", "p. 20"]
    assert names(document["publications"][0]["authors"]) == ["Second writer", "Writer"]
    assert [event["id"] for event in document["update_events"]] == [2, 1]


def test_the_other_four_types(catalogue):
    documents = indexed(catalogue.project)
    assert names(documents["publications", 1]["authors"]) == ["Second writer", "Writer"]
    assert documents["publications", 1]["journal"] == {"journal": "Text Journal"}
    assert names(documents["publications", 2]["editors"]) == ["Editor"]
    site = documents["proveniences", 1]
    assert (site["provenience_ascii"], site["provenience_ar"], site["region"]) == (
        "Esnunna",
        "إشنونة",
        "Diyālā",
    )
    assert site["location"]["location"] == "Mound one"
    assert documents["collections", 1]["collection_ascii"] == "Kayseri Muzesi"
    assert [documents["periods", period]["period_ar"] for period in (1, 2)] == ["لجش", None]


def test_nothing_private_or_unapproved_is_in_any_index(catalogue):
    documents = indexed(catalogue.project)
    everything = json.dumps(list(documents.values()), default=str)
    assert "Credited" in everything
    for secret in ("example.invalid", "Unapproved", "superseded", "Nine", "Lagash deux"):
        assert secret not in everything
    assert documents["artifacts", 7]["update_events"] == []
    assert "created" not in documents["artifacts", 7]


def test_names_are_found_with_and_without_their_marks(catalogue):
    for query in (
        "Müzesi",
        "Muzesi",
        "collection:Muzesi",
        "collection_ascii:Muzesi",
        'collection.keyword:"Kayseri Müzesi"',
    ):
        assert search(catalogue.project, query) == {1, 7}, query
    assert search(catalogue.project, "genre:Contract") == {1, 3}
    assert search(catalogue.project, "S000003") == {1}


@pytest.mark.parametrize(
    ("name", "folded"),
    [("Ḫattuša", "Hattusa"), ("Diyarbakır", "Diyarbakir"), ("Łódź", "Lodz"), ("Naʾr", "Na'r")],
)
def test_folding(name, folded):
    assert fold(name) == folded


@pytest.mark.parametrize(
    ("atf", "expected"),
    [
        ("", {}),
        ("&P1 = x\r\n#atf def linktext A = Q1\r\n\r\n", {}),
        ("1'. [...] GAL~a# \n1.a. 2(N01)", {"transliteration": "[...] GAL~a#\n2(N01)"}),
        ("1.\tlugal\n2.", {"transliteration": "lugal"}),
        ("no number", {"transliteration": "no number"}),
        ("#tr: king\n#tr.de: König", {"translation": "king\nKönig"}),
        ("#note: checked", {"comments": "note: checked"}),
    ],
)
def test_splitting_atf(atf, expected):
    assert split_atf(atf) == expected


def ask(catalogue, **body):
    project = catalogue.project
    project.http("POST", f"/{project.index('artifacts')}/_refresh")
    return project.http("POST", f"/{project.index('artifacts')}/_search", body)


def ids(reply):
    return [int(hit["_id"]) for hit in reply["hits"]["hits"]]


def test_the_search_page_can_sort_and_match_identifiers(catalogue):
    by_name = [
        number
        for (number,) in catalogue.project.sql(
            "SELECT id FROM artifacts WHERE retired = 0 ORDER BY designation"
        )
    ]
    assert ids(ask(catalogue, sort=["designation.keyword"])) == by_name
    for field in (
        "museum_no.keyword",
        "excavation_no.keyword",
        "accession_no.keyword",
        "period_details.sequence",
    ):
        assert len(ids(ask(catalogue, sort=[field]))) == len(by_name)
    assert ids(ask(catalogue, sort=[{"modified": "desc"}]))[0] in (1, 5, 6)
    assert ids(ask(catalogue, query={"wildcard": {"designation.keyword": "On*"}})) == [1]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("period.keyword", "Lagaš II"),
        ("written_in.keyword", "Aššur"),
        ("material_color.keyword", "red"),
        ("is_public", 1),
        ("has_chemical_data", 1),
        ("text_kinds", "translation"),
        ("assets.asset_type", "photo"),
        ("publications.authors.author.keyword", "Writer"),
    ],
)
def test_the_search_page_has_its_facets(catalogue, field, value):
    buckets = ask(catalogue, aggs={"facet": {"terms": {"field": field}}})["aggregations"]["facet"]["buckets"]
    assert value in [bucket["key"] for bucket in buckets]


def test_an_author_and_a_year_match_within_one_publication(catalogue):
    project = catalogue.project
    project.script("""
        UPDATE publications SET year = 1900 + id;
        INSERT INTO entities_publications (entity_id, publication_id, table_name) VALUES (1, 2, 'artifacts')
    """)
    project.backfill()

    def by_the_writer_in(year):
        both = [
            {"term": {"publications.authors.author.keyword": "Writer"}},
            {"term": {"publications.year": year}},
        ]
        return sorted(
            ids(ask(catalogue, query={"nested": {"path": "publications", "query": {"bool": {"must": both}}}}))
        )

    assert (by_the_writer_in("1901"), by_the_writer_in("1902")) == ([1, 2], [])
