"""Each column type's place in a document, by every path that writes one."""

import json
import os
from decimal import Decimal
from urllib.parse import quote

import pytest

from tests.operations.support import let_time_pass, reconciled

AWKWARD_TEXT = '😀 𒀭 \u2028 "quoted" \\ line\nbreak\x00'

# The column's type, the SQL for a value, and what the document must hold.
VALUES = [
    (
        "DECIMAL(36,18)",
        "123456789012345678.123456789012345678",
        Decimal("123456789012345678.123456789012345678"),
    ),
    ("DECIMAL(36,18)", "0.000000000000000001", Decimal("1e-18")),
    ("DECIMAL(6,2) ZEROFILL", "1.5", Decimal("1.50")),
    ("BIGINT", "9007199254740993", 2**53 + 1),
    ("BIGINT UNSIGNED", "18446744073709551615", 2**64 - 1),
    ("INT(5) ZEROFILL", "42", 42),
    ("TINYINT(1)", "1", 1),
    ("YEAR", "2024", 2024),
    ("BIT(1)", "b'1'", 1),
    ("BIT(64)", "~0", 2**64 - 1),
    ("FLOAT", "0.1", Decimal("0.1")),
    ("FLOAT", "1234567", Decimal("1234567")),
    ("DOUBLE", "0.1e0 + 0.2e0", Decimal("0.30000000000000004")),
    ("DATE", "'1999-12-31'", "1999-12-31"),
    ("DATE", "'0000-00-00'", None),
    ("DATE", "'1999-00-20'", None),
    ("DATE", "'2021-02-30'", "2021-02-30"),
    ("DATETIME", "'2020-02-03 00:00:00'", "2020-02-03T00:00:00"),
    ("DATETIME(6)", "'2020-02-03 04:05:06.000007'", "2020-02-03T04:05:06.000007"),
    ("DATETIME", "'2020-02-00 04:05:06'", None),
    ("TIMESTAMP NULL", "'2020-02-03 09:30:00'", "2020-02-03T04:00:00Z"),
    ("TIMESTAMP NULL", "0", None),
    ("TIME", "'-00:30:00'", "-00:30:00"),
    ("TIME", "'838:59:59'", "838:59:59"),
    ("ENUM('a', 'b c')", "2", "b c"),
    ("SET('x', 'y', 'z')", "'z,x'", ["x", "z"]),
    ("SET('x')", "''", []),
    ("JSON", """'{"a":\n [1, 2.5, "\\\\n"], "b": null}'""", {"a": [1, Decimal("2.5"), "\n"], "b": None}),
    ("JSON", "'\"just text\"'", "just text"),
    ("BLOB", "X'00FF10'", "AP8Q"),
    ("BINARY(2)", "X'01'", "AQA="),
    ("VARCHAR(10)", "'é€'", "é€"),
    ("CHAR(5)", "'ab'", "ab"),
    ("TEXT CHARACTER SET utf8mb4", f"_utf8mb4 X'{AWKWARD_TEXT.encode().hex()}'", AWKWARD_TEXT),
    ("TEXT", """'{"looks": "like JSON"}'""", '{"looks": "like JSON"}'),
]


def index_table(project, columns, **options):
    fields = ", ".join(f'"{name}"' for name in columns)
    project.configure(f'[entity.thing]\ntable = "things"\nindex = "$things"\nfields = [{fields}]')
    project.init(**options)


PATHS = {
    "backfill": lambda project: project.backfill(),
    "poll": lambda project: project.drain(),
    "repair": lambda project: reconciled(project, "thing", repair=True),
    "rebuild": lambda project: project.run("rebuild"),
}


@pytest.mark.parametrize(("path", "with_bytes"), [*((path, True) for path in PATHS), ("poll", False)])
@pytest.mark.mysql_only
@pytest.mark.whole_engine
def test_every_value_rule(project, path, with_bytes):
    """Rows with a binary field travel one at a time, and others are packed."""
    values = [entry for entry in VALUES if with_bytes or not entry[1].startswith("X'")]
    names = [f"c{number}" for number in range(len(values))]
    columns = ", ".join(f"{name} {kind}" for name, (kind, _, _) in zip(names, values, strict=True))
    project.script(f"""
        ALTER DATABASE {project.name} CHARACTER SET latin1;
        SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:30';
        CREATE TABLE things (id INT PRIMARY KEY, {columns}) CHARACTER SET latin1;
    """)
    index_table(project, names, triggers=True)
    project.sql(f"INSERT INTO things VALUES (1, {', '.join(sql for _, sql, _ in values)})")
    project.sql("INSERT INTO things (id) VALUES (2)")
    PATHS[path](project)

    assert project.document("things", 1) == {
        name: value for name, (*_, value) in zip(names, values, strict=True)
    }
    assert project.document("things", 2) == dict.fromkeys(names)
    assert reconciled(project, "thing").findings == []


@pytest.mark.mysql_only
@pytest.mark.slow
def test_the_poller_reconcile_and_the_application_may_be_in_three_time_zones(project):
    project.sql("CREATE TABLE things (id INT PRIMARY KEY, at TIMESTAMP NULL, local DATETIME)")
    index_table(project, ["at", "local"], triggers=True)
    project.script(
        "SET time_zone = '+13:00'; INSERT INTO things VALUES (1, '2020-02-03 13:00', '2020-02-03 13:00')"
    )
    let_time_pass(project, 300)

    def run_in(zone, *command, **options):
        return project.run(*command, "--json", env=os.environ | {"TZ": zone}, **options).stdout

    project.sql("SET GLOBAL time_zone = '-03:30'")
    try:
        lag = json.loads(run_in("NPT-5:45", "status", expect=1))["entities"]["thing"]["lag_seconds"]
        # A mistake about a zone would be a quarter of an hour or more.
        assert 300 <= lag < 300 + 900
        run_in("PST8", "poll", "--once")
        assert project.documents("things") == {
            "1": {"at": "2020-02-03T00:00:00Z", "local": "2020-02-03T13:00:00"}
        }
        assert json.loads(run_in("NPT-5:45", "reconcile"))["entities"]["thing"]["findings"] == []
    finally:
        project.sql("SET GLOBAL time_zone = DEFAULT")


@pytest.mark.parametrize("text", ["a\x1fb", "\x1f", "\x1e", ""])
def test_text_that_looks_like_packing_is_unchanged(project, text):
    project.script("""
        CREATE TABLE things (id INT PRIMARY KEY, a TEXT COLLATE utf8mb4_bin, b TEXT CHARACTER SET cp1251,
            c TEXT CHARACTER SET utf16, d TEXT CHARACTER SET latin1)
    """)
    project.sql("INSERT INTO things VALUES (1, %s, 'ж', '😀', 'é'), (2, NULL, '', %s, NULL)", [text, text])
    index_table(project, "abcd")
    project.backfill()

    assert project.documents("things") == {
        "1": {"a": text, "b": "ж", "c": "😀", "d": "é"},
        "2": {"a": None, "b": "", "c": text, "d": None},
    }


@pytest.mark.mysql_only
def test_a_packed_result_is_never_used_when_cut_short(shop):
    session = shop.session()
    entity = shop.deployment().registry.entity("product", session)
    whole = entity.build(session, [1, 2, 3, 4, 5])

    for length in range(4, 160):
        session.execute(f"SET group_concat_max_len = {length}")
        assert entity.build(session, [1, 2, 3, 4, 5]) == whole


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.mysql_only
def test_zero_and_very_large_keys_are_exact(project, path):
    project.script("CREATE TABLE things (id BIGINT UNSIGNED PRIMARY KEY, n INT)")
    index_table(project, ["n"], triggers=True)
    keys = [0, 2**53, 2**53 + 1, 2**64 - 2, 2**64 - 1]
    for key in keys:
        project.sql("INSERT INTO things VALUES (%s, 1)", [key])
    PATHS[path](project)
    assert set(project.documents("things")) == set(map(str, keys))

    project.sql("DELETE FROM things WHERE id IN (%s, %s)", [2**53 + 1, 2**64 - 1])
    project.drain()
    assert set(project.documents("things")) == {"0", str(2**53), str(2**64 - 2)}


@pytest.mark.mysql_only
@pytest.mark.whole_engine
def test_commands_take_and_show_numbers_exactly(project):
    key, digits = 2**64 - 1, "123456789012345678.123456789012345678"
    project.script(f"""
        CREATE TABLE things (id BIGINT UNSIGNED PRIMARY KEY, n DECIMAL(36,18));
        INSERT INTO things VALUES ({key - 1}, 0), ({key}, {digits})
    """)
    index_table(project, ["id", "n"])
    project.run("enqueue", key)
    project.drain()
    project.http("POST", f"/{project.index('things')}/_refresh")

    found = json.loads(project.run("search", "*", "--json").stdout, parse_float=Decimal)

    assert [hit["document"] for hit in found["hits"]] == [{"id": key, "n": Decimal(digits)}]


@pytest.mark.mysql_only
def test_json_columns_cannot_grow_the_mapping_and_lose_removed_keys(project):
    project.script("CREATE TABLE things (id INT PRIMARY KEY, extra JSON)")
    index_table(project, ["extra"], triggers=True)
    rows = ", ".join(f"({number}, JSON_OBJECT('key{number}', 1, 'both', 2))" for number in range(1100))
    project.sql(f"INSERT INTO things VALUES {rows}")
    project.drain()
    project.sql("UPDATE things SET extra = JSON_REMOVE(extra, '$.both') WHERE id = 7")
    project.drain()

    documents = project.documents("things")
    assert len(documents) == 1100
    assert documents["7"] == {"extra": {"key7": 1}}


@pytest.mark.mysql_only
def test_a_text_key_has_one_document_under_its_stored_spelling(project):
    project.script("CREATE TABLE things (id VARCHAR(600) PRIMARY KEY, n INT)")
    index_table(project, ["n"])
    odd = "a/b \"c\" 'd' \\ % 😀"
    for key in ("abc", odd, "007"):
        project.sql("INSERT INTO things VALUES (%s, 1)", [key])
    project.signal("thing", ["ABC", odd, "007"])
    project.drain()
    assert set(project.documents("things")) == {"abc", odd, "007"}

    project.init(triggers=True)
    project.sql("UPDATE things SET id = 'Abc' WHERE id = 'abc'")
    project.drain()
    assert set(project.documents("things")) == {"Abc", odd, "007"}
    assert project.document("things", quote(odd, safe="")) == {"n": 1}


def test_an_id_that_the_engine_cannot_hold_fails_alone(project):
    project.script("CREATE TABLE things (id VARCHAR(600) PRIMARY KEY, n INT)")
    project.sql("INSERT INTO things VALUES ('fine', 1), (REPEAT('x', 513), 1), ('', 1)")
    index_table(project, ["n"])

    report = project.run_json("backfill", expect=1)["entities"]["thing"]

    assert (report["indexed"], report["failed"]) == (1, 2)
    assert set(project.documents("things")) == {"fine"}
