"""The checker against documents written out in full, so that it is never judged by the builder."""

from decimal import Decimal

import pytest

from toolkit.config import load_config
from toolkit.harness.checker import expected_documents


def expected(project, entity):
    return expected_documents(load_config(project.config_path), entity, project.connection)


def test_every_kind_of_relation(shop):
    shop.sql("UPDATE products SET retired = 1 WHERE id = 2")
    products = expected(shop, "product")
    assert sorted(products) == ["1", "3", "4", "5"]
    kitchen = {"name": "Kitchen"}
    assert products["1"] == {
        "id": 1,
        "name": "Kettle",
        "price": Decimal("20.50"),
        "brand": {"name": "Kaze", "country": {"name": "Japan"}},
        "reviews": [{"stars": 5}],
        "categories": [{"name": "Tea", "ancestors": [kitchen]}, {"name": "Coffee", "ancestors": [kitchen]}],
    }
    assert products["4"] == {
        "id": 4,
        "name": "Cup",
        "price": 4,
        "brand": None,
        "reviews": [],
        "categories": [],
    }
    assert products["5"]["categories"][0]["ancestors"] == [kitchen, {"name": "Tea"}]


@pytest.mark.mysql_only
def test_values_in_any_time_zone(project):
    project.script("""
        SET sql_mode = '', time_zone = '+00:00';
        CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, d DECIMAL(36, 18), f FLOAT, b BIT(64), day DATE,
            at DATETIME(3), ts TIMESTAMP(2) NULL, span TIME, s SET('a', 'b'), j JSON, raw BLOB, y YEAR);
        INSERT INTO t VALUES (18446744073709551615, 1.000000000000000001, 16777.217, ~0, '1999-00-20',
            '2020-01-02 03:04:05.600', '2020-01-02 03:04:05.60', '-00:30:00', 'b,a', '{"k": [1.10]}', X'00FF', 1999);
        SET time_zone = '+05:30';
    """)
    fields = '["id", "d", "f", "b", "day", "at", "ts", "span", "s", "j", "raw", "y"]'
    project.configure(f'[entity.t]\ntable = "t"\nindex = "$t"\nfields = {fields}')
    assert expected(project, "t") == {
        str(2**64 - 1): {
            "id": 2**64 - 1,
            "d": Decimal("1.000000000000000001"),
            "f": Decimal("16777.217"),
            "b": 2**64 - 1,
            "day": None,
            "at": "2020-01-02T03:04:05.600",
            "ts": "2020-01-02T03:04:05.60Z",
            "span": "-00:30:00",
            "s": ["a", "b"],
            "j": {"k": [Decimal("1.1")]},
            "raw": "AP8=",
            "y": 1999,
        }
    }


@pytest.mark.mysql_only
def test_junction_order_collation_cycles_and_transform(project):
    project.script("""
        CREATE TABLE posts (slug VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY, up VARCHAR(9)) CHARSET utf8mb4;
        CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(9), shown BOOL);
        CREATE TABLE tagged (post VARCHAR(9) CHARSET latin1, tag INT, weight INT);
        INSERT INTO posts VALUES ('a', 'b'), ('b', 'a'), ('A', NULL);
        INSERT INTO tags VALUES (1, 'x', 1), (2, 'y', 1), (3, 'hidden', 0);
        INSERT INTO tagged VALUES ('A', 1, 1), ('a', 2, 1), ('a', 1, 5), ('a', 3, 9), ('a', 4, 9), ('a', 1, 5);
    """)
    project.write("tidy.py", "def tidy(post):\n    return {'key': post.pop('slug'), **post}\n")
    project.configure("""
        [entity.post]
        table = "posts"
        index = "$posts"
        fields = ["slug"]
        ancestors = "up"
        transform = "tidy:tidy"
        [entity.post.many.tags]
        table = "tags"
        fields = ["name"]
        where = "tags.shown"
        order_by = "name desc"
        [entity.post.many.tags.through]
        table = "tagged"
        parent = { slug = "post" }
        child = { tag = "id" }
        fields = ["weight"]
        order_by = "weight desc"
    """)
    tags = [
        {"name": name, "link": {"weight": weight}} for name, weight in zip("xxyx", (5, 5, 1, 1), strict=True)
    ]
    assert expected(project, "post") == {
        "a": {"key": "a", "tags": tags, "ancestors": [{"slug": "b"}]},
        "A": {"key": "A", "tags": tags, "ancestors": []},
        "b": {"key": "b", "tags": [], "ancestors": [{"slug": "a"}]},
    }


def test_an_entity_with_its_own_builder_is_asked(shop):
    shop.write(
        "own.py", "class Own:\n    def build(self, _, ids):\n        return {i: {'n': i} for i in ids}\n"
    )
    shop.configure(
        '[entity.p]\ntable = "products"\nindex = "$p"\nwhere = "id < 3"\nbuilder = "own:Own"\nmapping = "m.json"'
    )
    assert expected(shop, "p") == {"1": {"n": 1}, "2": {"n": 2}}
