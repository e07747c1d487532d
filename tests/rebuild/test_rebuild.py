"""A new index is filled beside the live one, and swapped in only when it is whole."""

import pytest

from tests.rebuild.support import behind_alias, generations
from tests.support.shop import add_products, with_product_setting
from toolkit.errors import Unverified
from toolkit.outbox.lock import NamedLock


@pytest.mark.slow
def test_the_command_rebuilds_rolls_back_and_drops_old_indexes_only_on_request(live):
    live.change_settings("products", {"index.number_of_replicas": 2})
    live.http("PUT", f"/{live.index('products')}_v1/_alias/{live.index('shopfront')}")
    report = live.run_json("rebuild", "--entity", "product")["entities"]["product"]
    assert (report["index"], report["documents"]) == (live.index("products_v2"), 5)
    assert behind_alias(live) == behind_alias(live, "shopfront") == "products_v2"
    (index,) = live.http("GET", f"/{live.index('products')}/_settings").values()
    assert index["settings"]["index"]["number_of_replicas"] == "2"
    assert "refresh_interval" not in index["settings"]["index"]

    live.script(
        "DELETE FROM products WHERE id = 2; UPDATE brands SET name = 'Since'; INSERT INTO products (id) VALUES (9)"
    )
    live.drain()
    live.run("rebuild", "--rollback", "--entity", "product")
    assert (behind_alias(live), generations(live)) == ("products_v1", ["products_v1", "products_v2"])
    live.assert_in_step()

    live.run("rebuild", "--drop-old")
    assert generations(live) == ["products_v1"]
    assert "no previous index" in live.run("rebuild", "--rollback", expect=3).stderr


def test_a_rollback_of_several_entities_changes_none_unless_all_have_a_previous_index(live, rebuild):
    rebuild()

    assert f"{live.index('brands_v1')} has no previous" in live.run("rebuild", "--rollback", expect=3).stderr
    assert behind_alias(live) == "products_v2"


def test_writes_made_after_the_fill_reach_both_indexes(live, rebuild):
    def write():
        live.script(
            "UPDATE countries SET name = 'Late'; DELETE FROM products WHERE id = 4;"
            "INSERT INTO products (id) VALUES (9)"
        )
        live.drain()
        live.assert_in_step()

    rebuild({"verifying": write})

    assert behind_alias(live) == "products_v2"
    live.assert_in_step()


def test_a_document_that_only_the_new_mapping_rejects_stops_the_swap_and_spares_the_live_index(live, rebuild):
    live.script("UPDATE products SET name = id")
    live.write("strict.json", '{"mappings": {"properties": {"name": {"type": "long"}}}}')
    live.configure(with_product_setting('mapping = "strict.json"'))

    def write():
        live.sql("UPDATE products SET name = 'words' WHERE id = 3")
        live.drain()

    with pytest.raises(Unverified, match=r"lacks documents(.|\n)*id 3: (mapper|document)_parsing_exception"):
        rebuild({"verifying": write})
    assert not live.outbox("status <> 'done'")
    assert generations(live) == ["products_v1"]
    live.assert_in_step()

    assert list(rebuild(force=True).failures) == [3]
    assert [row["entity_ids"] for row in live.outbox("status = 'pending'")] == [[3]]


@pytest.mark.slow
def test_a_forced_swap_counts_and_queues_every_failed_document(live):
    live.sql("UPDATE products SET name = id")
    failing = add_products(live, 5000)
    live.sql("DELETE FROM reindex_outbox")
    live.write("strict.json", '{"mappings": {"properties": {"name": {"type": "long"}}}}')
    live.configure(with_product_setting('mapping = "strict.json"'))

    shown = live.run("rebuild", "--entity", "product", "--force", expect=1).stdout

    assert sorted(each for row in live.outbox() for each in row["entity_ids"]) == failing
    assert "with 5 documents" in shown and "and 4,980 more" in shown


def test_documents_that_went_missing_from_the_new_index_are_put_back_before_the_swap(live, rebuild):
    rebuild({"verifying": lambda: live.http("DELETE", f"/{live.index('products_v2')}/_doc/1")})

    live.assert_in_step()


def test_an_emptied_database_is_not_swapped_in_without_force(live, rebuild):
    add_products(live, 200)
    live.drain()
    live.script("SET foreign_key_checks = 0; TRUNCATE products")

    with pytest.raises(Unverified, match="has 205 documents and would be left with 0"):
        rebuild()
    assert rebuild(force=True).documents == 0


def test_a_builders_query_may_outlast_the_locks_keep_alive(shop, rebuild, monkeypatch):
    keep_alive = NamedLock._keep_alive

    def ten_times_a_second(lock):
        lock._timeout = 0.4
        keep_alive(lock)

    monkeypatch.setattr(NamedLock, "_keep_alive", ten_times_a_second)
    sleep = "pg_sleep" if shop.is_postgresql else "SLEEP"
    shop.write(
        "slow.py",
        "class Slow:\n    def build(self, connection, ids):\n"
        f"        connection.exec_driver_sql('SELECT {sleep}(0.5)')\n"
        "        return dict.fromkeys(ids, {'a': 1})",
    )
    shop.write("slow.json", "{}")
    entity = (
        '[entity.product]\ntable = "products"\nindex = "$slow"\nbuilder = "slow:Slow"\nmapping = "slow.json"'
    )
    shop.configure(entity)

    assert rebuild().documents == 5


def test_the_fill_runs_with_load_time_settings_and_the_configured_ones_come_back(live, rebuild):
    live.write("body.json", '{"settings": {"refresh_interval": "100ms", "number_of_replicas": 1}}')
    live.configure(with_product_setting('mapping = "body.json"'))
    seen = []

    def look():
        (index,) = live.http("GET", f"/{live.index('products_v2')}/_settings").values()
        seen.append(
            [index["settings"]["index"].get(key) for key in ("refresh_interval", "number_of_replicas")]
        )

    rebuild({"filling": look, "verifying": look})

    assert seen == [[None, "0"], ["100ms", "1"]]
