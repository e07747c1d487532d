"""A config that would give wrong documents, or documents that no search finds, is refused."""

import json

import pytest

from tests.healthy.support import status
from toolkit.harness.stack import local_database

PAGES = """
    CREATE TABLE pages (
        id INT PRIMARY KEY, title TEXT, public BOOL, parent_id INT, path VARCHAR(20),
        added DATETIME, spot POINT, attrs JSON, tags SET('a', 'b'), `Qty.` INT);
    INSERT INTO pages VALUES
        (1, 'Home', 1, NULL, NULL, '2024-01-31 09:30:00', NULL, '{"colour": "red", "size": 2}', 'a,b', 1),
        (2, 'Secret', 0, 1, '0001', NULL, POINT(1, 2), NULL, '', 2),
        (3, 'Child', 1, 2, '0002', NULL, NULL, NULL, 'a', 3)
"""


@pytest.fixture
def pages(project):
    project.script(PAGES)

    def configure(*lines, fields=("title",), mapping=None):
        if mapping:
            project.write("pages.json", json.dumps({"mappings": {"properties": mapping}}))
            lines += ('mapping = "pages.json"',)
        head = f'[entity.page]\ntable = "pages"\nindex = "$pages"\nfields = {json.dumps(fields)}'
        project.configure("\n".join([head, *lines]))

    project.configure_pages = configure
    return project


def found(project, query):
    return project.run_json("search", query)["total"]


def test_an_ancestor_that_fails_where_is_left_out(pages):
    pages.configure_pages('where = "public = 1"', 'ancestors = "parent_id"')
    pages.init(triggers=True)
    pages.backfill()
    assert pages.document("pages", 3)["ancestors"] == [{"title": "Home"}]

    pages.sql("UPDATE pages SET public = SIGN(id - 1)")
    pages.drain()

    assert pages.document("pages", 3)["ancestors"] == [{"title": "Secret"}]


def test_ancestors_by_a_text_column_are_refused_for_a_numeric_key(pages):
    pages.configure_pages('ancestors = "path"')

    kind = "character varying" if pages.is_postgresql else "varchar"
    assert f"entity.page.ancestors: cannot join path ({kind}(20)) to id" in pages.run("init", expect=2).stderr


@pytest.mark.parametrize("use", ['where = "is_due"', 'where = "is_shown"', 'ancestors = "is_due"'])
@pytest.mark.mysql_only
def test_a_virtual_column_that_reads_the_clock_is_refused(pages, use):
    if pages.stack.database.flavour == "mysql":
        pytest.skip("MySQL refuses such a column itself.")
    pages.sql(
        "ALTER TABLE pages ADD is_due BOOL AS (added < UTC_TIMESTAMP()), ADD is_shown BOOL AS (public AND is_due), "
        "ADD steady TEXT AS (CONCAT('user() @ rand()', UNIX_TIMESTAMP(added)))"
    )
    pages.configure_pages(use)
    assert "is computed from the clock" in pages.run("init", expect=2).stderr

    pages.configure_pages(fields=["steady"])
    pages.run("init")
    assert "is_due (changes with no write)" in pages.run("scaffold", "pages").stdout


@pytest.mark.parametrize(
    "call", ["json_visible(id)", "`json_visible`(id)", "{database}.lower(id)", "$shown(id)"]
)
@pytest.mark.mysql_only
def test_a_stored_function_is_refused_under_any_name(pages, call):
    pages.configure_pages(f'where = "{call.format(database=pages.name)} = 1"')

    assert "is not allowed" in pages.run("init", expect=2).stderr


def test_a_date_format_that_the_documents_do_not_have_is_refused(pages):
    pages.configure_pages(
        fields=["added"], mapping={"added": {"type": "date", "format": "yyyy-MM-dd HH:mm:ss"}}
    )

    refusal = pages.run("init", expect=2).stderr

    assert "does not fit added" in refusal and "ISO 8601" in refusal
    assert pages.http("GET", f"/{pages.name}*") == {}


def test_such_a_format_ignores_no_value_that_comes_later(pages):
    pages.sql("UPDATE pages SET added = NULL")
    pages.configure_pages(fields=["added"], mapping={"added": {"format": "yyyy-MM-dd HH:mm:ss"}})
    pages.run("init")
    pages.sql("UPDATE pages SET added = NOW()")

    assert "failed to parse" in pages.run("backfill", expect=1).stdout


def test_a_transform_whose_dates_the_engine_would_ignore_is_refused(pages):
    pages.write("dates.py", "def british(page):\n    return {'added': page['added'] and '31/01/2024'}")
    pages.configure_pages('transform = "dates:british"', fields=["added"])

    assert "the engine ignores its value" in pages.run("init", expect=2).stderr


@pytest.mark.mysql_only
def test_an_impossible_date_is_reported_by_doctor(pages):
    pages.script("SET sql_mode = 'ALLOW_INVALID_DATES'; UPDATE pages SET added = '2024-02-30' WHERE id = 2")
    pages.configure_pages(fields=["added"])
    pages.init()
    pages.backfill()

    assert "No search finds added in 1 document" in pages.run("doctor").stdout
    assert found(pages, "_ignored:added") == 1


@pytest.mark.slow
def test_the_properties_given_to_a_json_column_are_searchable_and_no_others_are_mapped(pages):
    pages.configure_pages(
        fields=["attrs"], mapping={"attrs": {"properties": {"colour": {"type": "keyword"}}}}
    )
    pages.run("init")
    pages.run("backfill")

    assert (found(pages, "attrs.colour:red"), found(pages, "attrs.size:2")) == (1, 0)
    assert status(pages)["healthy"]


@pytest.mark.parametrize(
    ("field", "kind", "way"), [("public", "boolean", "true or false"), ("spot", "geo_point", "latitude")]
)
def test_a_mapping_that_the_documents_cannot_fit_is_refused_by_init_and_doctor(pages, field, kind, way):
    pages.configure_pages(fields=[field])
    pages.init()
    pages.backfill()
    live = pages.http("GET", f"/{pages.name}*"), pages.documents("pages")
    pages.configure_pages(fields=[field], mapping={field: {"type": kind}})

    for said in (pages.run("init", expect=2).stderr, pages.run("doctor", expect=1).stdout):
        assert f"does not fit {field}" in said and way in said
    assert (pages.http("GET", f"/{pages.name}*"), pages.documents("pages")) == live


def test_a_transform_that_flattens_a_list_is_refused(pages):
    pages.write(
        "flat.py", "def flatten(page):\n    return {'below': [each['title'] for each in page['below']]}"
    )
    pages.configure_pages(
        'transform = "flat:flatten"',
        'many.below = { table = "pages", on = { id = "parent_id" }, fields = ["title"] }',
    )

    assert "does not fit below" in pages.run("init", expect=2).stderr


def test_one_odd_document_is_a_warning(pages):
    pages.sql("UPDATE pages SET title = IF(id = 2, 'two', '1')")
    pages.configure_pages(mapping={"title": {"type": "integer"}})

    assert "In page 2, the mapping does not take title" in pages.run("init").stderr


def test_a_trial_index_that_was_left_behind_is_swept_up(pages):
    for name, meta in (("1", {"toolkit": {"is_trial": True}}), ("2", {})):
        pages.http("PUT", f"/{pages.index('pages_v0_trial_')}{name}", {"mappings": {"_meta": meta}})
    pages.configure_pages(mapping={"title": {"type": "keyword"}})

    pages.run("init")

    assert list(pages.http("GET", f"/{pages.index('pages_v0_trial')}*")) == [pages.index("pages_v0_trial_2")]


@pytest.mark.slow
def test_a_column_whose_name_ends_in_a_dot_needs_no_rebuild(pages):
    pages.configure_pages(fields=["Qty."])
    pages.run("init")
    pages.run("backfill")

    pages.run("doctor")
    assert status(pages)["healthy"]


@pytest.mark.mysql_only
def test_a_table_outside_transactions_is_refused(pages):
    pages.sql("ALTER TABLE pages ENGINE = MyISAM")
    pages.configure_pages()

    assert "ALTER TABLE `pages` ENGINE = InnoDB" in pages.run("init", expect=2).stderr


def test_doctor_warns_of_galera(project):
    if project.stack.database.flavour == "mysql":
        pytest.skip("Galera is part of MariaDB.")
    with local_database("mariadb", ["--wsrep-on=ON", "--wsrep-provider=none"]) as node:
        node.create_database(project.name)
        project.database_url = node.url(project.name)
        project.configure('[entity.page]\ntable = "pages"\nindex = "$pages"\nfields = ["id"]')

        assert "This is a Galera node" in project.run("doctor", expect=None).stdout
