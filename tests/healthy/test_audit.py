"""The audit's own conduct: where it may write, when it stops, and what it survives."""

from random import Random

import pytest
import urllib3

from tests.healthy.support import problems, run_a_pass, wait_for_problem, wait_until_right
from tests.operations.support import plant, running
from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from tests.support.waiting import wait_until
from toolkit.operations.audit.entity import EntityAudit
from toolkit.outbox.verification import raise_doubt, read_record


@pytest.mark.slow
def test_a_pass_goes_on_from_where_the_last_process_left_it(live):
    add_products(live, 1000)
    live.drain()
    session = live.session()
    first = EntityAudit(live.deployment(), "product")
    while not (progress := read_record(session, "product").progress) or not progress.checked:
        first.step(session)
    first.pause()
    for behind_and_ahead in (1, 1099):
        plant(live, "products", behind_and_ahead, {"name": "Defaced"})

    second = EntityAudit(live.deployment(), "product")
    while not read_record(session, "product").repaired:
        second.step(session)

    assert read_record(session, "product").repaired_ids == [1099]
    assert read_record(session, "product").progress.checked == 1005


@pytest.mark.mysql_only
def test_the_very_first_slice_of_a_pass_sees_a_truncated_child_table(live):
    live.sql("TRUNCATE reviews")
    session = live.session()

    EntityAudit(live.deployment(), "product").step(session)

    assert "no signal" in read_record(session, "product").doubt


def test_a_doubt_raised_during_a_verification_outlasts_it_and_repeats_slow_down(live):
    session, audit = live.session(), EntityAudit(live.deployment(), "product")
    raise_doubt(session, "product", "First.")
    audit.step(session)
    first_share = audit.share
    raise_doubt(session, "product", "Second.")
    run_a_pass(audit, session)
    assert read_record(session, "product").doubt == "Second."

    audit.step(session)
    assert audit.share == first_share / 2
    run_a_pass(audit, session)
    assert read_record(session, "product").doubt is None


@pytest.mark.slow
def test_live_writes_give_no_false_finding(live):
    add_products(live, 50)
    live.start_poller()
    session, audit = live.session(), EntityAudit(live.deployment(), "product")
    random, writer = Random(1), live.connect(autocommit=True)

    def write():
        number = random.randrange(100, 150)
        statements = [
            f"UPDATE products SET price = {random.randrange(99)}, retired = NOT retired WHERE id = {number}",
            f"DELETE FROM products WHERE id = {number}",
            f"INSERT IGNORE INTO products (id, brand_id) VALUES ({number}, 1)",
            f"UPDATE countries SET name = '{random.random()}' WHERE id = 1",
        ]
        live.sql(random.choice(statements), on=writer)

    with running([write], pause=0.003):
        for _ in range(25):
            run_a_pass(audit, session)

    record = read_record(session, "product")
    assert (record.repaired, record.doubt) == (0, None)


@pytest.mark.slow
def test_a_document_that_differs_again_after_its_repair_is_reported_and_left(live):
    live.write(
        "restless.py", "import time\ndef stamp(d):\n    return d | {'at': time.time() * (d['id'] == 1)}"
    )
    live.configure(with_product_setting('transform = "restless:stamp"'), audit=True)
    live.backfill()
    session, audit = live.session(), EntityAudit(live.deployment(), "product")
    run_a_pass(audit, session)
    run_a_pass(audit, session)
    written = live.document("products", 1)

    live.http("DELETE", f"/{live.index('products')}/_doc/2")
    run_a_pass(audit, session)

    assert live.document("products", 1) == written and live.document("products", 2)
    assert "id 1: it differs again" in problems(live)["unverified", "product"]


@pytest.mark.slow
def test_an_index_of_another_pipeline_or_definition_is_never_reshaped(live):
    plant(live, "legacy", 1, {"id": 1, "name": "Kaze", "country": {"name": "Japan"}})
    live.sql("DELETE FROM brands WHERE id > 1")
    live.configure(
        SHOP_CONFIG.replace("$brands", "$legacy").replace('"name", "price"]', '"name"]'), audit=True
    )
    live.run("init")
    live.run("reconcile", "--entity", "brand")
    live.sql("DELETE FROM reindex_outbox")
    plant(live, "legacy", 1, {"theirs": True})
    before = live.documents("products")

    for name in ("product", "brand"):
        for _ in range(2):
            run_a_pass(EntityAudit(live.deployment(), name), live.session())

    assert (live.documents("products"), live.documents("legacy")) == (before, {"1": {"theirs": True}})
    assert "has not filled this index" in problems(live)["unverified", "brand"]


REVIEWED = """
class Reviewed:
    def build(self, connection, ids):
        rows = connection.exec_driver_sql("SELECT product_id FROM reviews")
        return {number: {"id": number} for (number,) in rows if number in ids}
"""


def test_a_builder_whose_other_table_was_truncated_does_not_empty_its_index(live):
    add_products(live, 300)
    live.sql("INSERT INTO reviews SELECT id + 10, id, 1, 1 FROM products")
    live.write("reviewed.py", REVIEWED)
    live.write("any.json", "{}")
    entity = 'table = "products"\nindex = "$reviewed"\nbuilder = "reviewed:Reviewed"\nmapping = "any.json"'
    live.configure(f"[entity.reviewed]\n{entity}", audit=True)
    live.init()
    live.backfill()
    live.sql("TRUNCATE reviews")

    for _ in range(2):
        run_a_pass(EntityAudit(live.deployment(), "reviewed"), live.session())

    assert len(live.documents("reviewed")) == 305
    assert "--force" in read_record(live.session(), "reviewed").doubt


@pytest.mark.slow
def test_a_document_that_kills_the_audit_stops_neither_it_nor_the_poller(live):
    live.write("deadly.py", "import os\ndef die(d):\n    return os._exit(9) if d['name'] == 'Deadly' else d")
    live.configure(with_product_setting('transform = "deadly:die"'), audit=True)
    add_products(live, 500)
    live.backfill()
    live.script("UPDATE products SET name = 'Deadly' WHERE id = 1; DELETE FROM reindex_outbox")
    live.http("DELETE", f"/{live.index('products')}/_doc/599")

    poller = live.start_poller()

    wait_for_problem(live, "unverified", "product")
    wait_until(lambda: live.document("products", 599))
    assert "kills the process" in poller.log() and poller.poll() is None


@pytest.mark.mysql_only
@pytest.mark.slow
def test_the_audit_ends_with_a_killed_poller(live):
    poller = live.start_poller()
    wait_until(lambda: live.sql("SELECT 1 FROM reindex_verification WHERE progress IS NOT NULL"))
    others = "SELECT ID FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID()"

    poller.kill()

    wait_until(lambda: not live.sql(others))


@pytest.mark.slow
def test_the_metrics_count_repairs_and_show_what_is_unverified(live):
    poller = live.start_poller("--metrics-port", 0)
    port = poller.wait_for("poller.serving-metrics")
    live.http("DELETE", f"/{live.index('products')}/_doc/1")
    wait_until_right(live)
    live.sql(f"DROP TRIGGER {live.sql('SHOW TRIGGERS LIKE %s', ['reviews'])[0][0]}")

    lines = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode().splitlines()

    assert 'toolkit_audit_repairs_total{entity="product"} 1.0' in lines
    assert {'toolkit_unverified{entity="product"} 1.0', 'toolkit_unverified{entity="brand"} 0.0'} <= set(
        lines
    )
