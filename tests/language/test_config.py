"""`for_each`, `${..}`, the JSON Schema, and what a wrong config is told."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest

from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from toolkit import Outbox
from toolkit.bundled import SCHEMA_DIR
from toolkit.config import load_config
from toolkit.errors import ConfigError
from toolkit.harness import TOOLKIT

DOCS = Path(__file__).parents[2] / "docs"
FAMILY = """
[entity.product]
for_each = { brand = [1, 2] }
table = "products"
index = "$${STAGE:-test}_${brand}"
where = "brand_id = ${brand}"
fields = ["name", "'$${literal}' AS note"]
"""


@pytest.mark.slow
def test_a_for_each_makes_an_entity_for_each_value_and_its_name_means_them_all(project):
    project.script(SHOP_SQL)
    project.configure(FAMILY)
    project.init()

    assert list(project.run_json("backfill", "--entity", "product")["entities"]) == ["product_1", "product_2"]
    assert project.documents("test_2") == {"3": {"name": "Grinder", "note": "${literal}"}}
    assert Outbox.from_config(project.config_path).enqueue(project.connection, [1]) == 2
    project.run("enqueue", 1, "--entity", "product")
    assert [row["entity_type"] for row in project.outbox()] == ["product_1", "product_2"] * 2
    project.run("deadletters", "--entity", "product")
    project.run("reconcile")
    assert [found["total"] for found in project.run_json("search", "Grinder")] == [0, 1]
    assert "Name one of them: product_1, product_2" in project.run("explain", 1, expect=2).stderr


def test_the_environment_fills_any_string_and_an_overriding_url_is_taken_as_it_is(tmp_path, monkeypatch):
    (tmp_path / "toolkit.toml").write_text(
        '[database]\nurl = "mysql://${UNSET}"\n[search]\nurl = "http://${HOST}"\n'
        + FAMILY.replace('"$$', '"$')
    )
    for name, value in {
        "STAGE": "live",
        "HOST": "search",
        "TOOLKIT_DATABASE_URL": "mysql://u:${x}@h/d",
    }.items():
        monkeypatch.setenv(name, value)

    config = load_config(tmp_path / "toolkit.toml")

    assert (config.search.url, config.database.url) == ("http://search", "mysql://u:${x}@h/d")
    assert [entity.index for entity in config.entity.values()] == ["live_1", "live_2"]


REVIEWS = 'many.r = { table = "reviews", fields = ["stars"], %s }'
ONE_REVIEW = 'one.r = { table = "reviews", %s }'
MISTAKES = {
    'fields = ["price * 2"]': "entity.product.fields: 'price * 2' needs a name",
    'fields = ["prize AS p"]': "entity.product.fields: products has no column 'prize'. Did you mean 'price'?",
    'fields = ["RAND() AS p"]': "RAND is not allowed",
    'fields = ["(SELECT 1) AS p"]': "use a relation",
    'fields = ["id, name AS p"]': "is not an SQL expression",
    'fields = ["NOW() AS p"]': "allowed only in `where` and `when`",
    'fields = ["LPAD(name) AS p"]': "entity.product.fields",
    'fields = ["COUNT(*) AS n"]': "an aggregate goes in a `one`",
    'fields = ["name", "id AS name"]': "two fields named 'name'",
    'fields = ["id AS _id"]': "keeps the field name '_id'",
    'fields = ["name"]\ntypes = { nam = "text" }': "entity.product.types: there is no field 'nam' here. Did you",
    'fields = ["name"]\ntypes = { name = "bool" }': "entity.product.types.name cannot be 'bool'. Choose from: boolean",
    'fields = ["name"]\ntypes = { name = "boolean" }': "Compare it",
    'fields = ["name"]\ntypes = { name = "geo_point" }': "POINT(lon, lat)",
    'fields = ["id"]\nkey = "stock"': "entity.product.key: two rows of products could share a stock",
    'fields = ["id"]\nkey = ["id", "name"]': "products.name can be NULL",
    'fields = ["id"]\nwhere = "COUNT(*) > 1"': "use `require`",
    'fields = ["id"]\nwhere = "NOW() = NOW()"': "entity.product.where: NOW() must be compared",
    'fields = ["${COLUMN}"]': "entity.product.fields: ${COLUMN} has no value",
    'fields = ["${"]': "write $${",
    'fields = ["id"]\nfor_each = { a = [1, 2] }': "Use each name of the for_each in it",
    'fields = ["id"]\nfor_each = { a = [] }': "entity.product.for_each must hold lists",
    'fields = ["id"]\nfor_each = { a = [1, 1] }': "the same name",
    f'fields = ["id"]\nfor_each = {{ a = {[*range(99)]}, b = {[*range(99)]} }}': "the limit of 1,000",
    'fields = ["id"]\nancestors = { relations = true }': "[entity.product.ancestors] needs the key 'on'",
    REVIEWS % "inline = true": "[entity.product.many.r]: a list cannot be inlined",
    REVIEWS % 'pluck = "star"': "entity.product.many.r.pluck: its items have no field 'star'",
    REVIEWS % 'key_by = "id"': "Add it to `fields`",
    REVIEWS % 'require = "any"': "Choose from: some, none",
    REVIEWS % 'when = "stars = 1"': "entity.product.many.r.when: products has no column 'stars'",
    'types = { r = "keyword" }\n' + REVIEWS % 'where = "1"': "it gives objects",
    'many.r = { table = "reviews", fields = ["SUM(stars) AS s"] }': "Put them in a `one`",
    ONE_REVIEW % 'fields = ["stars", "COUNT(*) AS n"]': "stars is no aggregate",
    ONE_REVIEW % 'fields = ["stars + COUNT(*) AS n"]': "such as MAX(stars)",
    ONE_REVIEW % 'fields = ["GROUP_CONCAT(stars) AS n"]': "use a `many` with pluck",
    ONE_REVIEW % 'fields = ["SUM(stars) OVER () AS n"]': "OVER is not allowed",
    'fields = ["id"]\n' + ONE_REVIEW % 'fields = ["id"], inline = true': "two fields named 'id'",
    ONE_REVIEW % 'fields = ["id"], key_by = "id", inline = true': "would grow the mapping",
    'builder = "a:b"\nmapping = "m.json"\n' + ONE_REVIEW % 'require = "some"': "only says what to watch",
}


def test_a_mistake_names_its_place_and_the_way_to_mend_it(project, subtests):
    project.script(SHOP_SQL)
    for lines, message in MISTAKES.items():
        with subtests.test(lines[:60]):
            project.configure(f'[entity.product]\ntable = "products"\nindex = "$products"\n{lines}')
            with pytest.raises(ConfigError) as raised:
                project.init()
            assert message in str(raised.value)


def test_the_json_schema_takes_real_configs_and_refuses_wrong_ones():
    schema = json.loads(subprocess.check_output([*TOOLKIT, "scaffold", "--schema"]))
    files = [SCHEMA_DIR / "cdli" / "toolkit.toml", *Path(__file__).with_name("apps").glob("*.toml")]
    examples = [
        block for page in ("config.md", "recipes.md") for block in toml_blocks(page) if "index =" in block
    ]

    for text in [SHOP_CONFIG, *(path.read_text() for path in files), *examples]:
        jsonschema.validate(tomllib.loads(text), schema)
    for wrong in ("feilds = []", 'types = { a = "bool" }', 'one.a = { table = "t", inline = "yes" }'):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(f'[entity.a]\ntable = "t"\nindex = "i"\n{wrong}'), schema)


def toml_blocks(page):
    return re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


RECIPE_TABLES = """
    CREATE TABLE products (id INT PRIMARY KEY, name TEXT, deleted_at DATETIME, publish_at DATETIME, expire_at DATETIME);
    CREATE TABLE attributes (id SERIAL, product_id INT, name TEXT, value TEXT,
        FOREIGN KEY (product_id) REFERENCES products (id));
    CREATE TABLE product_texts (product_id INT, lang CHAR(2), title TEXT,
        FOREIGN KEY (product_id) REFERENCES products (id));
    CREATE TABLE takedowns (product_id INT, FOREIGN KEY (product_id) REFERENCES products (id));
    CREATE TABLE listings (id INT PRIMARY KEY, title TEXT, owner_type TEXT, owner_id INT);
    CREATE TABLE firms (id INT PRIMARY KEY, name TEXT);
    CREATE TABLE people (id INT PRIMARY KEY, name TEXT);
    INSERT INTO products VALUES (1, 'Kettle', NULL, '2020-01-01', NULL);
    INSERT INTO attributes VALUES (1, 1, 'colour', 'red'), (2, 1, 'weight', '1.5');
    INSERT INTO product_texts VALUES (1, 'en', 'Kettle'), (1, 'de', 'Kessel');
    INSERT INTO listings VALUES (1, 'Shop', 'firm', 1);
    INSERT INTO firms VALUES (1, 'Kaze')
"""


@pytest.mark.parametrize("recipe", toml_blocks("recipes.md"))
def test_each_recipe_works(project, recipe):
    project.script(RECIPE_TABLES)
    project.configure(recipe[recipe.index("[entity.") :].replace('index = "', 'index = "$'))
    project.init(triggers=True)

    assert {report.indexed for report in project.backfill().values()} == {1}
    project.assert_in_step()
