"""Finding differences, and telling which of them the outbox accounts for."""

import os

import pytest

from tests.operations.support import findings, let_time_pass, park, plant, reconciled
from tests.support.shop import SHOP_SQL, add_products, with_product_setting
from toolkit.errors import Outage
from toolkit.operations.ranges.workers import local_workers
from toolkit.operations.reconcile import Scope, report
from toolkit.search import reading

THINGS = '[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["id", "value"]'


def things(project, columns, rows):
    project.script(f"CREATE TABLE things ({columns}); INSERT INTO things VALUES {rows}")
    project.configure(THINGS)
    project.init()
    project.backfill()


@pytest.fixture
def sharded(project):
    project.script(SHOP_SQL)
    project.write("shards.json", '{"settings": {"number_of_shards": 3, "max_result_window": 40}}')
    project.configure(with_product_setting('mapping = "shards.json"'))
    project.init()
    return project


def test_damage_of_every_kind_and_coverage_is_found_exactly(sharded):
    shop = sharded
    add_products(shop, 150)
    shop.backfill()
    shop.script("""
        INSERT INTO products (id, name) VALUES (10, 'a'), (11, 'b'), (12, 'c');
        UPDATE products SET name = 'New' WHERE id IN (100, 101, 102);
        DELETE FROM products WHERE id IN (110, 111);
        UPDATE products SET retired = 1 WHERE id = 112
    """)
    shop.signal("product", [10, 100, 110])
    park(shop, shop.signal("product", [11, 101, 111, 10]))
    shop.sql(f"UPDATE reindex_outbox SET status = 'done' WHERE id = {shop.signal('product', [12])}")
    shop.signal("brand", [12, 102, 112])
    shop.signal("product", "a bad row")

    result = shop.run_json("reconcile", expect=1)["entities"]

    product = result["product"]
    assert {each["id"]: (each["kind"], each["coverage"], each["fields"]) for each in product["findings"]} == {
        first + offset: (kind, coverage, fields)
        for first, kind, fields in [(10, "missing", []), (100, "stale", ["name"]), (110, "orphaned", [])]
        for offset, coverage in enumerate(["in_flight", "dead_lettered", "uncovered"])
    }
    counters = ["missing", "stale", "orphaned", "in_flight", "dead_lettered", "uncovered"]
    assert [product[name] for name in ["checked", *counters, "repaired"]] == [158, 3, 3, 3, 3, 3, 3, 0]
    assert (result["brand"]["checked"], result["brand"]["findings"]) == (3, [])


def test_a_lazy_cascade_covers_what_it_resolves_to_in_its_own_entity_type(shop):
    shop.backfill()
    shop.sql("UPDATE brands SET name = 'Renamed'")
    shop.cascade("product", "brands", 1)
    park(shop, shop.cascade("product", "countries", 2))
    shop.cascade("brand", "brands", 5)

    products = reconciled(shop)

    assert {each.id: each.coverage for each in products.findings} == {
        1: "in_flight",
        2: "in_flight",
        3: "dead_lettered",
        5: "uncovered",
    }
    assert products.findings[0].fields == ["brand.name"]
    assert [each.coverage for each in reconciled(shop, "brand").findings] == ["uncovered"] * 2 + ["in_flight"]


@pytest.mark.slow
def test_a_difference_in_flight_fails_only_past_the_allowed_lag_in_any_time_zone(shop):
    shop.backfill()
    shop.sql("SET time_zone = '-08:00'")
    shop.signal("product", [4])
    let_time_pass(shop, 300)
    shop.sql("UPDATE products SET name = 'New' WHERE id = 1")
    shop.signal("product", [1])
    shop.run("reconcile", env=os.environ | {"TZ": "Asia/Kathmandu"})

    let_time_pass(shop, 120)

    assert "1 in flight (1 overdue)" in shop.run("reconcile", expect=1).stdout
    assert reconciled(shop, max_lag=300).is_ok


@pytest.mark.mysql_only
def test_a_truncated_table_shows_every_orphan_and_stale_parent(shop):
    shop.backfill()
    shop.script("SET foreign_key_checks = 0; TRUNCATE brands")

    assert findings(reconciled(shop)) == dict.fromkeys([1, 2, 3, 5], ("stale", "uncovered"))
    assert findings(reconciled(shop, "brand")) == dict.fromkeys([1, 2, 5], ("orphaned", "uncovered"))


@pytest.mark.parametrize(
    ("column", "before", "after"),
    [
        ("DECIMAL(36, 18)", "123456789012345678.123456789012345678", "123456789012345678.123456789012345679"),
        ("BIGINT", 2**53 + 1, 2**53),
        ("BIGINT UNSIGNED", 2**64 - 1, 2**64 - 2),
        ("BIT(64)", 2**64 - 1, 2**64 - 2),
        ("BLOB", "X'00FF10'", "X'00FF11'"),
        ("JSON", "'[{\"on\": true}]'", "'[{\"on\": 1}]'"),
        ("JSON", "'{\"a\": null}'", "'{}'"),
    ],
)
@pytest.mark.mysql_only
@pytest.mark.whole_engine
def test_the_smallest_change_is_seen(project, column, before, after):
    things(project, f"id BIGINT UNSIGNED PRIMARY KEY, value {column}", f"({2**64 - 1}, {before})")
    assert reconciled(project, "thing").findings == []

    project.sql(f"UPDATE things SET value = {after}")

    assert findings(reconciled(project, "thing")) == {2**64 - 1: ("stale", "uncovered")}


@pytest.mark.mysql_only
def test_the_same_content_in_other_bytes_is_no_difference_beside_a_lone_surrogate(project):
    things(project, "id INT PRIMARY KEY, value TEXT", r"(1, 'é😀\\ud800'), (2, 'b')")
    plant(project, "things", 1, rb'{ "value": "\u00e9\ud83d\ude00\\ud800", "id": 1.0 }')
    plant(project, "things", 2, rb'{"id": 2, "value": "\ud800"}')

    assert findings(reconciled(project, "thing")) == {2: ("stale", "uncovered")}


def test_ids_that_are_not_keys_are_orphans_which_repair_removes(shop):
    shop.backfill()
    strays = ["001", "1.0", " 1", "[red]\x1b[2J", str(2**70)]
    for stray in strays:
        plant(shop, "products", stray, shop.document("products", 1) | {"price": 0})
    shop.signal("product", [1])
    assert findings(reconciled(shop)) == dict.fromkeys(strays, ("orphaned", "uncovered"))

    shown = shop.run("reconcile", "--repair").stdout

    assert "[red]\\x1b[2J" in shown and "\x1b" not in shown
    assert sorted(shop.documents("products")) == list("12345")


@pytest.mark.mysql_only
def test_a_text_key_has_one_spelling_in_the_index_and_any_in_the_outbox(project):
    things(project, "id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, value INT", "('abc', 1), ('x', 1)")
    plant(project, "things", "ABC", {"id": "abc", "value": 1})
    project.sql("UPDATE things SET value = 2 WHERE id = 'x'")
    project.signal("thing", ["X"])
    assert list(findings(reconciled(project, "thing", scope=Scope("a", "b")))) == ["ABC"]

    result = reconciled(project, "thing", repair=True)

    assert findings(result) == {"ABC": ("orphaned", "uncovered"), "x": ("stale", "in_flight")}
    assert sorted(project.documents("things")) == ["abc", "x"]


def test_a_key_that_cannot_be_an_id_is_reported_and_stops_nothing(project):
    things(project, "id VARCHAR(600) PRIMARY KEY, value INT", "('', 1), (REPEAT('x', 513), 1), ('fine', 1)")

    result = reconciled(project, "thing", repair=True)

    assert findings(result) == dict.fromkeys(["", "x" * 513], ("missing", "uncovered"))
    assert set(result.failures.values()) == {"an id must be 1 to 512 bytes long"}


def test_a_range_and_a_sample_look_at_part_of_each_side(sharded):
    shop = sharded
    add_products(shop, 100)
    shop.backfill()
    shop.script("DELETE FROM products WHERE id >= 150; UPDATE products SET name = 'New'")

    assert sorted(findings(reconciled(shop, scope=Scope(148, 151)))) == [148, 149, 150, 151]
    assert sorted(findings(reconciled(shop, scope=Scope(first=198)))) == [198, 199]
    sampled = reconciled(shop, scope=Scope(sample=10))
    assert sampled.stale == 10 and sampled.orphaned <= 10
    assert reconciled(shop, scope=Scope(first=150, sample=7)).orphaned == 7
    assert "range is empty" in shop.run("reconcile", "--from-id", 9, "--to-id", 3, expect=2).stderr


def test_counts_stay_exact_when_findings_are_capped(shop, monkeypatch):
    monkeypatch.setattr(report, "FINDINGS_KEPT", 2)
    shop.signal("product", [1, 2, 3, 4])

    result = reconciled(shop)

    assert (result.missing, result.in_flight, list(findings(result))) == (5, 4, [1, 2, 5])


def test_a_document_that_cannot_be_built_is_never_clean(shop):
    shop.backfill()
    shop.write("hooks.py", "def tidy(document):\n    return document if document['id'] != 2 else 1 / 0")
    shop.configure(with_product_setting('transform = "hooks:tidy"'))

    result = reconciled(shop, repair=True)

    assert findings(result) == {2: ("stale", "uncovered")}
    assert "ZeroDivisionError" in result.findings[0].error and "ZeroDivisionError" in result.failures[2]
    assert (result.repaired, result.is_ok) == (0, False)


def test_unreadable_shards_are_an_outage_and_not_missing_documents(shop):
    nowhere = {"settings": {"number_of_shards": 2, "routing.allocation.require._name": "no such node"}}
    shop.http("PUT", f"/{shop.index('unassigned')}?wait_for_active_shards=0", nowhere)

    with pytest.raises(Outage, match="Cannot read the index"):
        reconciled(shop, only_index=shop.index("unassigned"))


def test_a_scroll_that_is_lost_is_an_outage_and_not_the_end(sharded, monkeypatch):
    add_products(sharded, 100)
    sharded.backfill()
    client = sharded.deployment().search
    request = client.call

    def lose_scroll(*arguments, **options):
        reply = request(*arguments, **options)
        if "_scroll_id" in reply:
            sharded.http("DELETE", "/_search/scroll", {"scroll_id": reply["_scroll_id"]})
        return reply

    monkeypatch.setattr(client, "call", lose_scroll)

    with pytest.raises(Outage, match="broken off"):
        list(reading.scan_ids(client, sharded.index("products")))


def test_workers_find_what_one_process_finds(shop):
    add_products(shop, 1500)

    with local_workers(2) as workers:
        result = reconciled(shop, repair=True, workers=workers)

    assert (result.missing, result.repaired, result.is_ok) == (1505, 1505, True)
