"""`toolkit search`."""

import json


def test_search_reads_through_the_alias_before_and_after(live, rebuild):
    live.sql("UPDATE products SET name = %s WHERE id = 4", ["[red]Cup (\x1b[31m"])
    rebuild()

    found = json.loads(live.run("search", "brand.name:kaze AND tea", "-e", "product", "--json").stdout)
    assert [hit["id"] for hit in found["hits"]] == ["1"]
    assert "name: [red]Cup (\\x1b[31m" in live.run("search", "cup (", "-e", "product").stdout


def test_a_closed_index_is_not_blamed_on_the_query(shop):
    shop.http("POST", f"/{shop.index('products')}/_close")

    assert "is closed. Open it." in shop.run("search", "tea", "-e", "product", expect=3).stderr
