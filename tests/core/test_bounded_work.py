"""Work is bounded by the number of documents, and a batch by its bytes and its time."""

import subprocess
import sys

import pytest

from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from toolkit.documents.read.batching import BatchSize
from toolkit.harness import TOOLKIT

# A child's peak memory starts from its parent's, so a small process stands between.
PEAK_MEMORY = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss // 1024)
"""


def edit_the_brand(project, times):
    values = ", ".join(
        ["""('product', 'cascade_brands', '[]', '{"entity_id": 1, "op": "update"}')"""] * times
    )
    project.sql(f"INSERT INTO reindex_outbox (entity_type, event_type, entity_ids, metadata) VALUES {values}")


def peak_megabytes(project, *command):
    done = subprocess.run(
        [sys.executable, "-S", "-c", PEAK_MEMORY, *TOOLKIT, *command],
        cwd=project.directory,
        capture_output=True,
        text=True,
    )
    code, megabytes = map(int, done.stdout.splitlines()[-1].split())
    assert code == 0, done.stdout + done.stderr
    return megabytes


def test_20000_edits_of_one_row_rebuild_its_documents_once(shop):
    add_products(shop, 1000)
    edit_the_brand(shop, 20_000)
    other, senseless = shop.cascade("product", "brands", 2), shop.cascade("product", "brands", "x")

    tally = shop.drain()

    assert (tally.rows_expanded, tally.documents_indexed) == (20_001, 1003)
    assert (shop.row(other)["status"], shop.row(senseless)["status"]) == ("done", "failed")


@pytest.mark.slow
def test_a_hot_row_keeps_the_backlog_at_about_one_pass_and_reaches_its_last_document(shop):
    shop.configure(SHOP_CONFIG, poller="cascade_ids = 500")
    last = add_products(shop, 3000)[-1]
    backlogs, names = [], set()
    for number in range(30):
        shop.sql("UPDATE brands SET name = %s WHERE id = 1", [number])
        edit_the_brand(shop, 700)
        shop.cycle()
        backlogs.append(
            shop.value("SELECT SUM(JSON_LENGTH(entity_ids)) FROM reindex_outbox WHERE status = 'pending'")
        )
        names.add((shop.document("products", last) or {}).get("brand", {}).get("name"))

    assert max(backlogs) <= 3002 and len(names - {None}) >= 3
    shop.drain()
    assert {each["brand"]["name"] for key, each in shop.documents("products").items() if int(key) >= 100} == {
        "29"
    }


def test_a_signal_that_commits_after_the_resolver_has_read_is_not_merged(shop):
    late = shop.connect()
    shop.sql("UPDATE brands SET name = 'Late' WHERE id = 1", on=late)
    row = shop.signal("product", [], "cascade_brands", {"entity_id": 1, "op": "update"}, on=late)
    shop.cascade("product", "brands", 1)
    shop.drain()

    late.commit()

    assert shop.row(row)["status"] == "pending"
    shop.drain()
    assert shop.document("products", 1)["brand"]["name"] == "Late"


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        ("products", "LONGTEXT"),
        pytest.param("products", "LONGBLOB", marks=pytest.mark.mysql_only),
        ("brands", "LONGTEXT"),
    ],
)
@pytest.mark.slow
def test_large_documents_after_tiny_ones_stay_within_250_mb(shop, table, kind):
    shop.sql(f"ALTER TABLE {table} MODIFY name {kind}")
    # The engine has a small heap, and need not index the text.
    shop.write(
        "stored.json",
        '{"mappings": {"properties": {"name": {"type": "binary"}, "brand": {"enabled": false}}}}',
    )
    shop.configure(with_product_setting('mapping = "stored.json"').replace("$products", "$large"))
    shop.sql("UPDATE products SET name = NULL")
    shop.init()
    add_products(shop, 100, brand_id=1)
    add_products(shop, 400, brand_id=2, first_id=1000)
    shop.sql("UPDATE products SET name = NULL")
    shop.sql(
        f"UPDATE {table} SET name = REPEAT('x', 1e6) WHERE id {'= 2' if table == 'brands' else '>= 1000'}"
    )

    for command in ("backfill", "reconcile"):
        assert peak_megabytes(shop, command, "--entity", "product") < 250


def test_a_document_far_over_the_limit_is_refused_before_it_is_fetched(shop):
    shop.sql("ALTER TABLE products MODIFY name LONGBLOB")
    text = "REPEAT('x', 3000000)" + "::bytea" * shop.is_postgresql
    shop.sql(f"UPDATE products SET name = {text} WHERE id = 2")
    shop.configure(SHOP_CONFIG, search="max_document_bytes = 1000000")
    row = shop.signal("product", [2])

    shop.drain()

    assert "it reads 3,000,0" in shop.row(row)["error"]


@pytest.mark.slow
def test_batches_shrink_for_a_transform_that_would_outlive_the_tombstones(shop):
    shop.write("slow.py", "import time\ndef crawl(document):\n    time.sleep(0.1)\n    return document")
    shop.configure(with_product_setting('transform = "slow:crawl"'), search='gc_deletes = "8s"')
    row = shop.signal("product", add_products(shop, 100))

    shop.drain()

    assert shop.row(row)["status"] == "done"


@pytest.mark.slow
def test_a_rebuild_of_documents_that_each_add_a_field_finishes(shop):
    shop.write("growing.py", "def grow(document):\n    return {f'field{document[\"id\"]}': 1}")
    shop.configure(with_product_setting('transform = "growing:grow"'))
    add_products(shop, 300)

    assert shop.run_json("rebuild", "--entity", "product")["entities"]["product"]["documents"] == 305


def test_a_query_that_is_slow_for_any_number_of_documents_does_not_shrink_batches():
    size = BatchSize(gc_deletes=600)

    size.learn(ids=4000, size=4000 * 1000, seconds=5, encoding_seconds=0.02)
    assert size.ids >= 4000
    size.learn(ids=4000, size=4000 * 1000, seconds=300, encoding_seconds=0.02)
    assert size.ids == 1000
