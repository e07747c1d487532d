"""Computed fields, types, aggregates, and the ways to fold a relation."""

from decimal import Decimal

import pytest

from tests.language.support import after, found, mapping
from toolkit import Outbox


def test_fields_are_renamed_and_computed_and_only_their_columns_are_watched(declare):
    shop = declare(
        """fields = ["name AS title", "price * 2 AS double", "stock > 0 AS in_stock", "UPPER(name) as `a b`"]
        types = { in_stock = "boolean" }"""
    )
    assert shop.document("products", 1) == {
        "title": "Kettle",
        "double": 41,
        "in_stock": False,
        "a b": "KETTLE",
    }
    assert [mapping(shop)[name]["type"] for name in ("title", "double", "in_stock")] == [
        "text",
        "double",
        "boolean",
    ]

    shop.sql("UPDATE products SET retired = 1")
    assert not shop.outbox()
    assert after(shop, "UPDATE products SET stock = 3")["1"]["in_stock"] is True


@pytest.mark.mysql_only
@pytest.mark.slow
def test_each_type_sets_the_value_and_the_mapping(declare):
    shop = declare(
        """fields = [
            "flag", "bits", "title", "code", "zip", "stamp", "written", "spot", "POINT(lon, lat) AS place", "attrs",
            "JSON_EXTRACT(attrs, '$.size') AS size", "DATE(written) AS day"]
        [entity.product.types]
        flag = "boolean"
        bits = "boolean"
        title = "text"
        code = "keyword"
        zip = "keyword"
        stamp = "date"
        written = "date"
        spot = "geo_point"
        attrs = "object"
        """,
        """CREATE TABLE things (id INT PRIMARY KEY, flag TINYINT, bits BIT(1), title VARBINARY(20), code BINARY(4),
            zip INT, stamp INT, written VARCHAR(20), spot POINT, lon DECIMAL(9, 6), lat DECIMAL(9, 6), attrs JSON);
        INSERT INTO things VALUES
            (1, 2, 0, 'Thé vert', 'ab', 75001, 86400, '2024-01-31 09:30:00', POINT(2.35, 48.85), -80.25, 25.5,
                '{"colour": "red", "size": 2}'),
            (2, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, 1, NULL, NULL)""",
        table="things",
    )

    assert shop.document("products", 1) == {
        **{"flag": True, "bits": False, "title": "Thé vert", "code": "ab", "zip": "75001", "size": 2},
        **{"stamp": "1970-01-02T00:00:00Z", "written": "2024-01-31T09:30:00", "day": "2024-01-31"},
        "spot": {"lat": Decimal("48.85"), "lon": Decimal("2.35")},
        "place": {"lat": Decimal("25.5"), "lon": Decimal("-80.25")},
        "attrs": {"colour": "red", "size": 2},
    }
    assert set(shop.document("products", 2).values()) == {None}
    for query in ("flag:true", "title:vert", "attrs.colour:red", "stamp:[1970-01-02 TO 1970-01-03]"):
        assert found(shop, query) == {"1"}, query
    near = {"query": {"geo_distance": {"distance": "9km", "spot": {"lat": 48.8, "lon": 2.3}}}}
    assert shop.http("POST", f"/{shop.index('products')}/_count", near)["count"] == 1


def test_bytes_that_are_no_text_fail_their_document_alone(declare):
    shop = declare(
        'fields = ["title"]\ntypes = { title = "text" }',
        "CREATE TABLE things (id INT PRIMARY KEY, title BLOB); INSERT INTO things VALUES (1, 'a'), (2, 'b')",
        table="things",
    )
    shop.sql("UPDATE things SET title = x'ff' WHERE id = 2")

    report = shop.backfill()["product"]

    assert report.indexed == 1 and "things.title cannot be read" in report.failures[2]


def test_aggregates_follow_their_rows_and_have_a_value_for_none(declare):
    shop = declare("""
        one.rating = { table = "reviews", fields = ["COUNT(*) AS count", "AVG(stars) AS mean"] }
        [entity.product.one.best]
        table = "reviews"
        where = "approved <> 0"
        fields = ["COALESCE(MAX(stars), -1) AS best"]
        inline = true
        [entity.product.one.kinds]
        table = "categories"
        through = "product_categories"
        fields = ["COUNT(DISTINCT name) AS n"]
        pluck = "n"
        """)
    assert shop.document("products", 1) == {"rating": {"count": 2, "mean": 3}, "best": 5, "kinds": 2}
    assert shop.document("products", 4) == {"rating": {"count": 0, "mean": None}, "best": -1, "kinds": 0}

    products = after(
        shop, "UPDATE reviews SET product_id = 4 WHERE id = 1; UPDATE categories SET name = 'Same'"
    )

    assert products["1"] == {"rating": {"count": 1, "mean": 1}, "best": -1, "kinds": 1}
    assert products["4"]["best"] == 5


@pytest.mark.mysql_only
def test_counting_children_does_not_fetch_them(declare):
    shop = declare('one.reviews = { table = "reviews", fields = ["COUNT(*) AS count"], pluck = "count" }')
    shop.init(drop_triggers=True)
    digits = "(SELECT 0 AS d " + " ".join(f"UNION ALL SELECT {digit}" for digit in range(1, 10)) + ")"
    number = " + ".join(f"t{place}.d * {10**place}" for place in range(5))
    tables = ", ".join(f"{digits} AS t{place}" for place in range(5))
    for first in (10, 100_010):
        shop.sql(f"INSERT INTO reviews (id, product_id) SELECT {first} + {number}, 4 FROM {tables}")
    session = shop.session()
    entity = shop.deployment().registry.entity("product", session)
    entity.build(session, [1])

    def bytes_sent():
        return int(session.rows("SHOW SESSION STATUS LIKE 'Bytes_sent'")[0][1])

    before = bytes_sent()
    assert entity.build(session, [4]).sources[4] == b'{"reviews":200000}'
    assert bytes_sent() - before < 5000


def test_inline_pluck_and_key_by_compose(declare):
    shop = declare("""
        types = { country = "keyword", tags = "keyword", reviews = "nested" }
        many.tags = { table = "categories", through = "product_categories", fields = ["name"], pluck = "name" }
        many.reviews = { table = "reviews", fields = ["stars"] }
        many.by_state = { table = "reviews", fields = ["approved", "stars"], key_by = "approved", pluck = "stars" }
        one.by_stars = { table = "reviews", fields = ["id", "stars"], key_by = "stars" }
        [entity.product.one.brand]
        table = "brands"
        fields = ["name AS brand"]
        inline = true
        one.country = { table = "countries", fields = ["name AS country"], inline = true }
        """)

    assert shop.document("products", 1) == {
        **{
            "brand": "Kaze",
            "country": "Japan",
            "tags": ["Tea", "Coffee"],
            "reviews": [{"stars": 5}, {"stars": 1}],
        },
        "by_state": {"1": [5], "0": [1]},
        "by_stars": {"5": {"id": 1, "stars": 5}, "1": {"id": 2, "stars": 1}},
    }
    assert shop.document("products", 4) == {
        "brand": None,
        "country": None,
        "tags": [],
        "reviews": [],
        "by_state": {},
        "by_stars": {},
    }
    assert [mapping(shop)[name]["type"] for name in ("country", "tags", "reviews")] == [
        "keyword",
        "keyword",
        "nested",
    ]


def test_keys_that_come_from_data_are_searchable_and_do_not_grow_the_mapping(declare):
    shop = declare(
        'many.meta = { table = "meta", on = { id = "product" }, fields = ["k", "v"], key_by = "k", pluck = "v" }',
        "CREATE TABLE meta (id SERIAL, product INT, k VARCHAR(20), v TEXT)",
    )
    before, odd = mapping(shop), "(2, '', 'a'), (2, 'a.b', 'b'), (2, 'a', NULL), (2, NULL, 'c')"
    rows = ", ".join(f"(1, 'key{number}', 'value')" for number in range(2000))

    products = after(shop, f"INSERT INTO meta (product, k, v) VALUES {rows}, {odd}")

    assert products["2"]["meta"] == {"": ["a"], "a.b": ["b"], "a": [None]}
    assert mapping(shop) == before and found(shop, "meta.key1999:value") == {"1"}


@pytest.mark.slow
def test_require_drops_the_parent_and_explain_says_which(declare):
    shop = declare("""
        where = "retired = 0"
        fields = ["name"]
        one.reviewed = { table = "reviews", where = "approved = 1", require = "some", inline = true }
        one.panned = { table = "reviews", where = "stars = 0", require = "none", inline = true }
        """)
    assert shop.documents("products") == {"1": {"name": "Kettle"}, "3": {"name": "Grinder"}}

    products = after(
        shop,
        "UPDATE reviews SET stars = 0 WHERE id = 2; UPDATE reviews SET product_id = 2 WHERE id = 3;"
        "UPDATE products SET retired = 1 WHERE id = 4",
    )

    assert list(products) == ["2"]
    assert 'panned has require = "none", and reviews has a row' in shop.run("explain", 1).stdout
    assert "reviews has no row for it that passes where (approved = 1)" in shop.run("explain", 3).stdout
    assert "fails the entity's where" in shop.run("explain", 4).stdout
    shop.run("rebuild")
    shop.run("reconcile")


def test_when_chooses_the_table_of_a_polymorphic_owner(declare):
    shop = declare(
        """
        one.brand = { table = "brands", on = { owner = "id" }, when = "kind = 'brand'", fields = ["name"] }
        one.land = { table = "countries", on = { owner = "id" }, when = "kind = 'land'", fields = ["name"] }
        """,
        "CREATE TABLE notes (id INT PRIMARY KEY, kind TEXT, owner INT); INSERT INTO notes VALUES (1, 'brand', 1)",
        table="notes",
    )
    assert shop.document("products", 1) == {"brand": {"name": "Kaze"}, "land": None}

    assert after(shop, "UPDATE notes SET kind = 'land'")["1"] == {"brand": None, "land": {"name": "Japan"}}


def test_an_ancestors_relation_reaches_the_documents_of_its_descendants(declare):
    shop = declare(
        """
        [entity.product.many.categories]
        table = "categories"
        through = "product_categories"
        ancestors = { on = { parent_id = "id" }, relations = true }
        one.label = { table = "labels", on = { id = "category" }, fields = ["label"], inline = true }
        """,
        "CREATE TABLE labels (category INT PRIMARY KEY, label TEXT)",
    )

    (matcha,) = after(shop, "INSERT INTO labels VALUES (1, 'Top')")["5"]["categories"]

    assert matcha == {"label": None, "ancestors": [{"label": "Top"}, {"label": None}]}


def test_a_transform_that_returns_none_gives_no_document(declare, project):
    project.write("cheap.py", "def keep(product):\n    return product if product['price'] < 25 else None")
    shop = declare('fields = ["price"]\ntransform = "cheap:keep"')
    assert set(shop.documents("products")) == {"1", "4", "5"}

    assert set(after(shop, "UPDATE products SET price = 50 - price")) == {"2", "3"}
    assert "transform leaves it out" in shop.run("explain", 1).stdout
    shop.run("rebuild")
    shop.run("reconcile")


@pytest.mark.parametrize("command", ["backfill", "rebuild"])
def test_a_transform_that_forgets_to_return_empties_no_index(declare, project, command):
    project.write("mine.py", "def edit(product):\n    return product")
    shop = declare('fields = ["price"]\ntransform = "mine:edit"')
    shop.write("mine.py", "def edit(product):\n    product['new'] = 1")

    assert "returned None" in shop.run("init").stderr
    assert "transform" in shop.run(command, expect=1).stderr
    assert len(shop.documents("products")) == 5


BUILDER = """
class Own:
    def build(self, connection, ids):
        rows = connection.exec_driver_sql(
            "SELECT p.id, c.name FROM products p JOIN brands b ON b.id = brand_id "
            "JOIN countries c ON c.id = country_id WHERE p.id IN (" + ",".join(map(str, ids)) + ")")
        return {key: {"made_in": name} for key, name in rows}
"""


def test_relations_beside_a_builder_say_what_to_watch(declare, project):
    project.write("own.py", BUILDER)
    project.write("own.json", "{}")
    shop = declare("""
        builder = "own:Own"
        mapping = "own.json"
        one.brand = { table = "brands", one.country = { table = "countries", fields = ["name"] } }
        """)
    assert list(mapping(shop)) == ["made_in"]

    assert after(shop, "UPDATE countries SET name = 'Nippon' WHERE id = 1")["1"] == {"made_in": "Nippon"}

    shop.init(drop_triggers=True)
    Outbox.from_config(shop.config_path).enqueue_cascade(shop.connection, "countries", 1, "delete")
    assert list(after(shop, "DELETE FROM countries WHERE id = 1")) == ["3"]
