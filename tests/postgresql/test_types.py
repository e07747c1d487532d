"""PostgreSQL's own types, as values and as keys."""

from decimal import Decimal

import pytest

from tests.postgresql.support import arrives, follow

pytestmark = pytest.mark.postgresql_only

TYPES = """CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE DOMAIN price AS numeric(8, 2); CREATE DOMAIN prices AS price[];"""
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
VALUES = [
    ("boolean", "true", True, "boolean"),
    ("bigint", "9223372036854775807", 2**63 - 1, "long"),
    ("numeric", "12345678901234567890.120", Decimal("12345678901234567890.120"), "double"),
    ("numeric", "'NaN'", None, "double"),
    ("float8", "'-Infinity'", None, "double"),
    ("real", "0.1", Decimal("0.1"), "float"),
    ("price", "9.9", Decimal("9.90"), "double"),
    ("uuid", f"'{UUID.upper()}'", UUID, "keyword"),
    ("mood", "'glad'", "glad", "keyword"),
    ("citext", "'MiXed'", "MiXed", "text"),
    ("char(5)", "'ab'", "ab", "text"),
    ("text", r"'a\b''😀'", r"a\b'😀", "text"),
    ("bytea", r"'\x00ff'", "AP8=", "binary"),
    ("jsonb", """'{"a": [1.10, null]}'""", {"a": [Decimal("1.10"), None]}, "object"),
    ("json", "'[1,\n 2]'", [1, 2], "object"),
    ("date", "'infinity'", "9999-12-31", "date"),
    ("date", "'2100-03-04 BC'", "-2099-03-04", "date"),
    ("timestamp", "'2020-01-02 03:04:05.5'", "2020-01-02T03:04:05.5", "date"),
    ("timestamptz", "'2020-01-02 03:04:05+09'", "2020-01-01T18:04:05Z", "date"),
    ("timestamptz", "'-infinity'", "0001-01-01T00:00:00Z", "date"),
    ("interval", "'1 day 2 hours'", "1 day 02:00:00", "keyword"),
    ("int4range", "'[1,5)'", "[1,5)", "keyword"),
    ("text[]", """'{a,NULL,"b,c"}'""", ["a", None, "b,c"], "text"),
    ("int[][]", "'{{1,2},{3,4}}'", [1, 2, 3, 4], "long"),
    ("int[]", "'{}'", [], "long"),
    ("mood[]", "'{sad}'", ["sad"], "keyword"),
    ("boolean[]", "'{t,f}'", [True, False], "boolean"),
    ("prices", "'{1.5,NaN}'", [Decimal("1.50"), None], "double"),
    ("timestamptz[]", "'{2020-01-02 00:00+01}'", ["2020-01-01T23:00:00Z"], "date"),
]


def test_every_type_has_its_value_and_mapping_under_any_settings_of_the_database(project):
    names = [f"c{place}" for place in range(len(VALUES))]
    columns = ", ".join(f"{name} {kind}" for name, (kind, *_) in zip(names, VALUES, strict=True))
    follow(
        project,
        f"{TYPES} CREATE TABLE things (id int PRIMARY KEY, {columns}); INSERT INTO things VALUES (1), (2)",
        f'[entity.thing]\ntable = "things"\nindex = "$things"\nfields = {names}',
    )
    odd = (
        "timezone = 'Asia/Tokyo'",
        "datestyle = 'SQL, DMY'",
        "bytea_output = escape",
        "extra_float_digits = -9",
    )
    for setting in odd:
        project.native(f"ALTER DATABASE {project.name} SET {setting}")

    for name, (_, written, *_) in zip(names, VALUES, strict=True):
        queued = len(project.outbox())
        project.native(f"UPDATE things SET {name} = {written} WHERE id = 1")
        assert len(project.outbox()) == queued + 1, name
    project.drain()

    assert list(project.document("things", 1).values()) == [shown for _, _, shown, _ in VALUES]
    assert project.document("things", 2) == dict.fromkeys(names)
    (index,) = project.http("GET", f"/{project.index('things')}/_mapping").values()
    assert [index["mappings"]["properties"][name]["type"] for name in names] == [
        mapped for *_, mapped in VALUES
    ]
    project.run("reconcile")
    project.native(f"ALTER DATABASE {project.name} RESET ALL")
    project.assert_in_step()


@pytest.mark.parametrize(
    ("kind", "first", "second", "first_id"),
    [
        ("uuid", f"'{UUID}'", "gen_random_uuid()", UUID),
        ("citext", "'Ab'", "'AB'", "Ab"),
        ("mood", "'sad'", "'glad'", "sad"),
        ("numeric", "1.0", "1.00", "1.0"),
        ("date", "'2020-01-02'", "'infinity'", "2020-01-02"),
        ("timestamptz", "'2020-01-02 09:00+09'", "now()", "2020-01-02 00:00:00"),
        ("bytea", r"'\xab'", r"'\x00'", "ab"),
    ],
)
def test_a_key_of_each_type_leads_down_the_tree_and_back(project, kind, first, second, first_id):
    follow(
        project,
        f"""{TYPES} CREATE TABLE owners (id {kind} PRIMARY KEY, name text);
        CREATE TABLE things (id int PRIMARY KEY, owner {kind} REFERENCES owners ON UPDATE CASCADE ON DELETE SET NULL);
        INSERT INTO owners VALUES ({first}, 'one'); INSERT INTO things VALUES (1, {first})""",
        """[entity.owner]
        table = "owners"
        index = "$owners"
        many.things = { table = "things", fields = ["id"] }
        [entity.thing]
        table = "things"
        index = "$things"
        one.owner = { table = "owners", fields = ["name"] }""",
    )
    assert list(project.documents("owners")) == [first_id]
    project.native("SET datestyle = 'German'; SET timezone = 'Asia/Tokyo'; SET bytea_output = escape")

    arrives(project, "UPDATE owners SET name = 'two'", "things")
    arrives(project, f"INSERT INTO things VALUES (2, {first})", "owners")
    arrives(project, f"UPDATE owners SET id = {second}", "owners")
    project.put_document("owners", "no such key", {})
    project.run("reconcile", "--repair")
    project.assert_in_step()
    arrives(project, "DELETE FROM owners", "things")


def test_its_own_expressions_work_in_the_config(project):
    follow(
        project,
        """CREATE TABLE things (id int PRIMARY KEY, "isShown" bool, tags text[], about jsonb, spot point);
        INSERT INTO things VALUES (1, true, '{a,b}', '{"colour": "red"}', '(1.5,2.5)'),
            (2, false, '{a}', '{}', NULL)""",
        """[entity.thing]
        table = "things"
        index = "$things"
        where = "\\"isShown\\" AND 'a' = ANY (tags)"
        fields = ["about ->> 'colour' AS colour", "cardinality(tags) > 1 AS has_many", "id::text AS label", "spot"]
        types = { spot = "geo_point" }""",
    )
    spot = {"lat": Decimal("2.5"), "lon": Decimal("1.5")}

    assert project.documents("things") == {
        "1": {"colour": "red", "has_many": True, "label": "1", "spot": spot}
    }
    arrives(project, 'UPDATE things SET "isShown" = NOT "isShown"', "things")
    arrives(project, "UPDATE things SET tags = '{}'", "things")
