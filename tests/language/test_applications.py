"""WordPress and PrestaShop, from a config alone. Each document is also made here, by plain queries."""

from decimal import Decimal
from itertools import product
from pathlib import Path
from random import Random

import pymysql
import pytest

from tests.support.shared_data import data_file
from toolkit.harness.subject.dumps import Dump

APPS = Path(__file__).with_name("apps")
ROUNDS = 3
# The dump has none. Each product gets one that has ended, one to come, one under way and one with no bounds.
DISCOUNTS = """
    INSERT INTO ps_specific_price (id_product, id_shop, reduction, `from`, `to`)
    SELECT id_product, id_product MOD 3, id_product / 100, starts, ends FROM ps_product, (
        SELECT '2001-01-01' AS starts, '2002-01-01' AS ends UNION SELECT '2101-01-01', '0000-00-00'
        UNION SELECT '2001-01-01', '2101-01-01' UNION SELECT '0000-00-00', '0000-00-00') AS spans
"""


def grouped(project, sql):
    """The rest of each row, by its first column."""
    groups = {}
    for key, *rest in project.sql(sql):
        groups.setdefault(key, []).append(rest[0] if len(rest) == 1 else rest)
    return groups


def iso(moment):
    return None if isinstance(moment, str) else moment.isoformat()


def wordpress_documents(project):
    terms = project.sql(
        "SELECT term_taxonomy_id, term_id, parent, taxonomy, name, slug "
        "FROM wp_term_taxonomy LEFT JOIN wp_terms USING (term_id) ORDER BY term_taxonomy_id DESC"
    )
    by_id, by_term = {row[0]: row for row in terms}, {row[1]: row for row in terms}

    def described(row):
        return dict(zip(("taxonomy", "name", "slug"), row[3:], strict=True))

    def term(row):
        line = [row]
        while line[0][2] in by_term and line[0][2] not in [each[1] for each in line]:
            line.insert(0, by_term[line[0][2]])
        return described(row) | {"ancestors": list(map(described, line[:-1]))}

    linked = grouped(project, "SELECT object_id, term_taxonomy_id FROM wp_term_relationships ORDER BY 2")
    meta = grouped(project, "SELECT post_id, meta_key, meta_value FROM wp_postmeta ORDER BY meta_id")
    variations = grouped(
        project, "SELECT post_parent, ID FROM wp_posts WHERE post_type = 'product_variation' ORDER BY ID"
    )
    posts = {}
    for number, title, content, published, modified, kind, author, comments, price in project.sql("""
        SELECT p.ID, post_title, post_content, post_date_gmt, post_modified_gmt, post_type, display_name,
            (SELECT COUNT(*) FROM wp_comments WHERE comment_post_ID = p.ID AND comment_approved = '1'),
            (SELECT ROUND(meta_value, 2) FROM wp_postmeta
             WHERE post_id = p.ID AND meta_key = '_price' AND meta_value <> '' ORDER BY meta_id LIMIT 1)
        FROM wp_posts p LEFT JOIN wp_users u ON u.ID = post_author
        WHERE post_status = 'publish' AND post_password = '' AND post_type IN ('post', 'page', 'product')
            AND post_date_gmt <= UTC_TIMESTAMP()
    """):
        post = posts[str(number)] = {"title": title, "content": content, "type": kind, "author": author}
        post |= {"published": iso(published), "modified": iso(modified), "comments": comments}
        post |= {"price": None if price is None else Decimal(f"{price:.2f}"), "meta": {}, "terms": {}}
        for key, value in meta.get(number, []):
            if key is not None and (key in ("_sku", "_price") or not key.startswith("_")):
                post["meta"].setdefault(key, []).append(value)
        for row in (by_id[each] for each in linked.get(number, []) if each in by_id):
            post["terms"].setdefault(row[3], []).append(term(row))
        skus = (
            [value for key, value in meta.get(child, []) if key == "_sku"]
            for child in variations.get(number, [])
        )
        post["variation_skus"] = [each[0] for each in skus if each]
    return {"posts": posts}


def prestashop_products(project, shop, lang):
    here = f"id_shop = {shop} AND id_lang = {lang}"
    categories = grouped(
        project,
        f"SELECT id_product, name FROM ps_category_product JOIN ps_category_lang USING (id_category) WHERE {here} "
        "ORDER BY id_category",
    )
    tags = grouped(
        project,
        f"SELECT id_product, name FROM ps_product_tag JOIN ps_tag USING (id_tag) WHERE id_lang = {lang} "
        "ORDER BY id_tag",
    )
    features = grouped(
        project,
        "SELECT id_product, CONCAT(id_feature), value FROM ps_feature_product "
        f"JOIN ps_feature_value_lang USING (id_feature_value) WHERE id_lang = {lang}",
    )
    discounts = grouped(
        project,
        f"SELECT id_product, reduction, reduction_type FROM ps_specific_price WHERE id_shop IN (0, {shop}) "
        "AND UTC_TIMESTAMP() >= `from` AND (`to` < '1000-01-01' OR UTC_TIMESTAMP() < `to`) ORDER BY id_specific_price",
    )
    return {
        str(number): {"reference": reference, "manufacturer": maker, "price": price, "on_sale": bool(on_sale)}
        | {"name": name, "description": description, "in_stock": bool(in_stock)}
        | {
            "categories": categories.get(number, []),
            "tags": tags.get(number, []),
            "features": dict(features.get(number, [])),
        }
        | {
            "discounts": [
                {"reduction": size, "reduction_type": kind} for size, kind in discounts.get(number, [])
            ]
        }
        for number, reference, maker, price, on_sale, name, description, in_stock in project.sql(f"""
            SELECT p.id_product, reference, m.name, s.price, s.on_sale, l.name, description,
                p.id_product IN (SELECT id_product FROM ps_stock_available WHERE id_shop = {shop} AND quantity > 0)
            FROM ps_product p
            JOIN ps_product_shop s ON s.id_product = p.id_product AND s.id_shop = {shop} AND s.active = 1
            LEFT JOIN ps_manufacturer m USING (id_manufacturer)
            LEFT JOIN ps_product_lang l ON l.id_product = p.id_product AND l.id_shop = {shop} AND id_lang = {lang}
        """)
    }


def prestashop_documents(project):
    indexes = {
        f"products_{shop}_{lang}": prestashop_products(project, shop, lang)
        for shop, lang in product((1, 2), (1, 2, 3))
    }
    translations = project.sql(
        "SELECT CONCAT_WS(':', id_product, id_shop, id_lang), name FROM ps_product_lang"
    )
    indexes["translations"] = {key: {"name": name} for key, name in translations}
    indexes["stores"] = {
        str(number): {"name": name, "location": None if None in (lat, lon) else {"lat": lat, "lon": lon}}
        for number, name, lat, lon in project.sql("SELECT id_store, name, latitude, longitude FROM ps_store")
    }
    return indexes


def write_at_random(project, random, table):
    """Rows take each other's values, and are copied and deleted. A write that a key refuses is passed over."""
    columns = [f"`{row[0]}`" for row in project.sql(f"SHOW COLUMNS FROM {table}")]

    def some(count):
        return f"ORDER BY RAND({random.randrange(10**6)}) LIMIT {count}"

    statements = [
        f"UPDATE IGNORE {table} "
        f"SET {column} = (SELECT * FROM (SELECT {column} FROM {table} {some(1)}) AS other) {some(3)}"
        for column in columns
    ]
    copied = ", ".join([f"{columns[0]} + {random.randint(1, 400)}", *columns[1:]])
    statements += [
        f"INSERT IGNORE INTO {table} SELECT {copied} FROM {table} {some(3)}",
        f"DELETE FROM {table} {some(1)}",
    ]
    for statement in statements:
        try:
            project.sql(statement)
        except pymysql.IntegrityError:
            continue


def follow_random_writes(project, name, documents_by_sql, more_rows="DO 0"):
    Dump(data_file(f"apps/{name}.sql.gz")).load(project.stack.database, project.name)
    project.sql("SET sql_mode = ''")
    project.sql(more_rows)
    tables = [table for (table,) in project.sql("SHOW TABLES")]
    project.configure((APPS / f"{name}.toml").read_text().replace('index = "', 'index = "$'))
    project.init(triggers=True)
    project.backfill()
    random, seen = Random(1), []
    for _ in range(ROUNDS + 1):
        project.drain()
        seen.append(documents_by_sql(project))
        assert {index: project.documents(index) for index in seen[-1]} == seen[-1]
        project.assert_in_step()
        for table in tables:
            write_at_random(project, random, table)
    assert all(seen[0][index] and seen[0][index] != seen[-1][index] for index in seen[0])
    project.drain()
    project.run("reconcile")


@pytest.mark.mysql_only
@pytest.mark.slow
def test_wordpress(project):
    follow_random_writes(project, "wordpress", wordpress_documents)

    named = [
        (number, term["name"])
        for number, post in project.documents("posts").items()
        for term in post["terms"].get("category", [])
    ]
    number, name = next(each for each in named if each[1])
    found = project.run_json("search", f'terms.category.name:"{name}"', "--limit", 1000)
    assert number in [hit["id"] for hit in found["hits"]]


@pytest.mark.mysql_only
@pytest.mark.slow
def test_prestashop(project):
    follow_random_writes(project, "prestashop", prestashop_documents, DISCOUNTS)

    assert any(document["discounts"] for document in project.documents("products_1_1").values())
    assert len((APPS / "prestashop.toml").read_text().splitlines()) < 90
