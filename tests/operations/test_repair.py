"""Repairing, and reconciling while the database and the index are being written."""

import random
from itertools import count

import pytest

from tests.operations.support import findings, plant, reconciled, running
from tests.support.shop import add_products, with_product_setting
from tests.support.waiting import wait_until
from toolkit.operations.reconcile import confirm, coverage


def test_repair_needs_no_poller_and_beats_any_stored_version(shop):
    shop.backfill()
    shop.http("PUT", f"/{shop.index('products')}/_doc/1?version={2**60}&version_type=external", {"id": 1})
    shop.script("DELETE FROM products WHERE id = 2; INSERT INTO products (id) VALUES (9)")

    product = shop.run_json("reconcile", "--repair")["entities"]["product"]

    assert (product["uncovered"], product["repaired"]) == (3, 3)
    shop.assert_in_step()


@pytest.mark.slow
def test_a_mass_deletion_stops_every_repair_until_it_is_forced(shop):
    add_products(shop, 101)
    shop.backfill()
    shop.script("DELETE FROM products WHERE id >= 100; DELETE FROM brands WHERE id = 5")

    assert "101 of 106 documents" in shop.run("reconcile", "--repair", expect=1).stdout
    assert (len(shop.documents("products")), len(shop.documents("brands"))) == (106, 3)

    shop.run("reconcile", "--repair", "--force")
    shop.assert_in_step()


@pytest.mark.parametrize(("indexed", "deleted"), [(100, 100), (1005, 101)])
def test_a_deletion_of_a_hundred_or_of_a_tenth_is_not_refused(shop, indexed, deleted):
    add_products(shop, indexed)
    shop.backfill()
    shop.sql(f"DELETE FROM products WHERE id >= 100 LIMIT {deleted}")

    assert reconciled(shop, repair=True).repaired == deleted


def test_another_index_is_compared_and_repaired_in_place_of_the_live_one(shop):
    shop.http("PUT", f"/{shop.index('other')}", {"aliases": {f"{shop.index('other')}_writes": {}}})
    plant(shop, "other", 77, {})

    result = reconciled(shop, only_index=shop.index("other"), repair=True)

    assert (result.missing, result.orphaned, result.is_ok) == (5, 1, True)
    assert (sorted(shop.documents("other")), shop.documents("products")) == (list("12345"), {})


def test_a_write_that_does_not_end_the_difference_is_no_repair(shop):
    shop.write("hooks.py", "import time\ndef stamp(document):\n    return document | {'at': time.time_ns()}")
    shop.configure(with_product_setting('transform = "hooks:stamp"'))

    result = reconciled(shop, repair=True)

    assert (result.repaired, result.unrepaired, result.is_ok) == (0, 5, False)
    assert result.failures[1] == "still stale after it was written: at"


def before_each_call(monkeypatch, module, name, *steps):
    """Run the next of `steps` before each call, for as long as they last."""
    original, remaining = getattr(module, name), iter(steps)

    def interrupted(*arguments):
        next(remaining, lambda: None)()
        return original(*arguments)

    monkeypatch.setattr(module, name, interrupted)


def test_a_cascade_that_is_expanded_while_coverage_is_read_still_covers(shop, monkeypatch):
    shop.backfill()
    shop.sql("UPDATE brands SET name = 'New' WHERE id = 1")
    shop.cascade("product", "brands", 1)
    before_each_call(monkeypatch, coverage, "row_ids_in", shop.cycle, shop.cycle)

    assert findings(reconciled(shop)) == dict.fromkeys([1, 2], ("stale", "in_flight"))


def test_an_index_that_is_ahead_of_the_snapshot_is_no_alarm(shop, monkeypatch):
    shop.backfill()
    shop.sql("UPDATE products SET name = 'First' WHERE id = 1")

    def edit_and_index():
        shop.sql("UPDATE products SET name = 'Second' WHERE id = 1")
        shop.signal("product", [1])
        shop.drain()

    before_each_call(monkeypatch, confirm, "fetch", edit_and_index)

    assert reconciled(shop).findings == []


def test_a_document_that_came_and_went_between_two_fetches_is_no_alarm(shop, monkeypatch):
    shop.backfill()
    shop.sql("INSERT INTO products (id) VALUES (9)")
    shop.signal("product", [9])

    def delete_and_index():
        shop.sql("DELETE FROM products WHERE id = 9")
        shop.signal("product", [9])
        shop.drain()

    before_each_call(monkeypatch, confirm, "_look", shop.drain)
    before_each_call(monkeypatch, confirm, "fetch", delete_and_index)

    assert reconciled(shop).findings == []


@pytest.mark.slow
def test_twenty_reconciles_under_steady_writes_find_only_the_planted_drift(shop):
    add_products(shop, 60)
    shop.sql("INSERT INTO products (id) VALUES (8)")
    shop.backfill()
    shop.script("UPDATE products SET name = 'Drift' WHERE id = 4; INSERT INTO products (id) VALUES (9)")
    shop.sql("DELETE FROM products WHERE id = 8")
    shop.init(triggers=True)
    shop.start_poller()
    connection, chance, numbers = shop.connect(autocommit=True), random.Random(1), count()

    def write():
        product, number = chance.randrange(100, 160), next(numbers)
        statement = chance.choice(
            [
                f"UPDATE products SET name = 'n{number}' WHERE id = {product}",
                f"UPDATE products SET retired = NOT retired WHERE id = {product}",
                f"DELETE FROM products WHERE id = {product}",
                f"INSERT IGNORE INTO products (id, brand_id) VALUES ({product}, 1)",
                f"UPDATE countries SET name = 'c{number}' WHERE id = 1",
            ]
        )
        shop.sql(statement, on=connection)

    with running([write], pause=0.005):
        wait_until(lambda: shop.outbox("status = 'done'"))
        reports = [reconciled(shop) for _ in range(19)]

        def meets_a_change_in_flight():
            reports.append(reconciled(shop))
            return reports[-1].in_flight

        wait_until(meets_a_change_in_flight)

    for result in reports:
        uncovered = {each.id: each.kind for each in result.findings if each.coverage != "in_flight"}
        assert uncovered == {4: "stale", 8: "orphaned", 9: "missing"}
