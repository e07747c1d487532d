"""The workload is derived from the tree, so it must suit schemas that were not made for it."""

import json

import pytest

AWKWARD_SQL = """
CREATE TABLE `order %s` (code CHAR(2) PRIMARY KEY, title VARCHAR(40) NOT NULL UNIQUE);
CREATE TABLE parts (
    sku VARCHAR(6) PRIMARY KEY, grade CHAR(1) NOT NULL, secret VARCHAR(20), made VARCHAR(10) NOT NULL,
    size VARCHAR(10) NOT NULL, mail VARCHAR(30) NOT NULL CHECK (mail LIKE '%@%'), state VARCHAR(10) NOT NULL,
    name VARCHAR(8) NOT NULL UNIQUE, serial INT NOT NULL UNIQUE, twice INT AS (serial * 2) STORED,
    code CHAR(2) NOT NULL, FOREIGN KEY (code) REFERENCES `order %s` (code) ON UPDATE CASCADE);
CREATE TABLE notes (sku VARCHAR(6) NOT NULL, body TEXT, FOREIGN KEY (sku) REFERENCES parts (sku));
INSERT INTO `order %s` VALUES ('aa', 'First'), ('bb', 'Second');
INSERT INTO parts (sku, grade, made, size, mail, state, name, serial, code) VALUES
    ('A/1', 'a', '2020-01-01', '2x3', 'a@b', 'live', 'Bolt', 7000001, 'aa'),
    ('é 2', 'b', '2021-01-01', '4x5', 'c@d', 'live', 'Nut', 7000002, 'bb'),
    ('c3', 'c', '2022-01-01', '6x7', 'e@f', 'gone', 'Pin', 7000003, 'bb');
INSERT INTO notes VALUES ('A/1', 'one'), ('A/1', 'one'), ('c3', NULL);
"""
AWKWARD_CONFIG = """
[entity.part]
table = "parts"
index = "parts"
where = "state = 'live'"
fields = ["grade", "secret", "made", "size", "mail", "state", "name", "serial", "twice"]
transform = "tidy:tidy"
mapping = "parts.json"
one.order = { table = "order %s", fields = ["title"] }
many.notes = { table = "notes", fields = ["body"] }
"""
TIDY = """
def tidy(part):
    del part["secret"]
    part["width"], part["height"] = part.pop("size").split("x")
    return {"label": f"Part {part.pop('name').upper()}!", **part}
"""


@pytest.mark.parametrize("scenario", ["chaos", "change-to-searchable"])
@pytest.mark.slow
@pytest.mark.mysql_only
def test_keys_checks_filters_transforms_and_mappings(play, user_files, scenario):
    (user_files / "dump.sql").write_text(AWKWARD_SQL)
    (user_files / "toolkit.toml").write_text(AWKWARD_CONFIG)
    (user_files / "tidy.py").write_text(TIDY)
    mapping = {"mappings": {"properties": {"made": {"type": "date", "format": "yyyy-MM-dd"}}}}
    (user_files / "parts.json").write_text(json.dumps(mapping))
    result = play(scenario, duration=4)
    assert result.verdict == "passed", result.reason


def test_new_keys_that_look_like_stamps_are_not_taken_for_them(play, user_files, story):
    (user_files / "dump.sql").write_text(
        "CREATE TABLE t (id INT PRIMARY KEY, secret TEXT, name TEXT); INSERT INTO t VALUES (7000001, 'a', 'b')"
    )
    (user_files / "hide.py").write_text("def hide(row):\n    return row | {'secret': None}\n")
    (user_files / "toolkit.toml").write_text(
        '[entity.t]\ntable = "t"\nindex = "t"\nfields = ["id", "secret", "name"]\ntransform = "hide:hide"'
    )
    result = play(story('world.expect_arrival(world.workload.edit(), "an edit arrives")'))
    assert result.verdict == "passed", result.reason


def test_an_entity_with_its_own_builder(play, user_files):
    (user_files / "own.py").write_text(
        "class Own:\n"
        "    def build(self, connection, ids):\n"
        "        listed = ', '.join(map(str, ids))\n"
        "        rows = connection.exec_driver_sql(f'SELECT id, name FROM products WHERE id IN ({listed})')\n"
        "        return {key: {'title': name} for key, name in rows}\n"
    )
    (user_files / "own.json").write_text("{}")
    (user_files / "toolkit.toml").write_text(
        '[entity.p]\ntable = "products"\nindex = "p"\nbuilder = "own:Own"\nmapping = "own.json"'
    )
    result = play("lost-reply")
    assert result.verdict == "passed", result.reason


@pytest.mark.parametrize(
    ("field", "scenario", "reason"),
    [
        ("retired", "engine-down", "too few documents to edit"),
        ("name", "cascade-fairness", "needs a cascade"),
    ],
)
def test_a_schema_that_cannot_support_a_scenario_says_why(play, user_files, field, scenario, reason):
    (user_files / "dump.sql").write_text(
        "CREATE TABLE t (id INT PRIMARY KEY, name TEXT, retired BOOL); INSERT INTO t VALUES (1, 'a', 0)"
    )
    (user_files / "toolkit.toml").write_text(f'[entity.t]\ntable = "t"\nindex = "t"\nfields = ["{field}"]')
    result = play(scenario)
    assert result.verdict == "inconclusive"
    assert reason in result.reason


@pytest.mark.slow
def test_every_route_is_listed_with_what_it_reached(play, user_files):
    with (user_files / "toolkit.toml").open("a") as config:
        config.write(
            '[entity.brand.many.depots]\ntable = "warehouses"\non = { id = "id" }\nfields = ["name"]\n'
        )
    result = play("every-route")
    (coverage,) = result.history.coverage
    assert result.verdict == "passed", result.reason
    assert {route for route, _, *reached in coverage.rows if reached == ["yes"] * 4} == {
        *("product", "product.brand", "product.brand.country", "product.reviews", "product.categories"),
        *("product.categories.link", "product.categories.ancestors", "brand", "brand.country"),
    }
    assert coverage.gaps == ["brand.depots (insert, edit, move, delete): warehouses has no row to copy"]


@pytest.mark.slow
@pytest.mark.mysql_only
def test_every_route_on_awkward_keys(play, user_files):
    (user_files / "dump.sql").write_text(AWKWARD_SQL)
    (user_files / "toolkit.toml").write_text(AWKWARD_CONFIG.replace('mapping = "parts.json"', ""))
    (user_files / "tidy.py").write_text(TIDY)
    result = play("every-route")
    assert result.verdict == "passed", result.reason


def test_a_mapping_that_ignores_malformed_values_is_no_failure(play, user_files):
    (user_files / "lenient.json").write_text('{"settings": {"index.mapping.ignore_malformed": true}}')
    config = user_files / "toolkit.toml"
    config.write_text(
        config.read_text().replace("[entity.product]", '[entity.product]\nmapping = "lenient.json"')
    )
    result = play("partial-bulk")
    assert result.verdict == "passed", result.reason


def test_a_transform_that_hides_the_stamp_of_a_new_row_is_no_failure(play, user_files):
    (user_files / "hide.py").write_text(
        "def hide(row):\n    return row if row['notes'] else {'hidden': True}\n"
    )
    (user_files / "dump.sql").write_text(
        "CREATE TABLE t (id INT PRIMARY KEY, name TEXT); CREATE TABLE notes (id INT PRIMARY KEY, body TEXT);"
        + "".join(
            f"INSERT INTO t VALUES ({n}, 'a'); INSERT INTO notes VALUES ({n}, 'b');" for n in range(1, 40)
        )
    )
    (user_files / "toolkit.toml").write_text(
        '[entity.t]\ntable = "t"\nindex = "t"\nfields = ["name"]\ntransform = "hide:hide"\n'
        'many.notes = { table = "notes", on = { id = "id" }, fields = ["body"] }'
    )
    result = play("change-to-searchable")
    assert result.verdict == "inconclusive" and "the transform hides" in result.reason
