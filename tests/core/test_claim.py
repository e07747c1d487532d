"""Who gets which rows, in what order, and at what cost."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from toolkit.outbox.queue.settle import Settler
from toolkit.poller.claiming import Claimer


def claimer(project, batch=100, cascade_ids=2000):
    return Claimer(project.session(), 7, batch, cascade_ids)


def add_rows(project, count, entity_type="product", event_type="direct_change", retry_after="NULL"):
    digits = "(SELECT 0 AS d " + " ".join(f"UNION ALL SELECT {digit}" for digit in range(1, 10)) + ")"
    numbers = ", ".join(f"{digits} AS t{place}" for place in range(len(str(count - 1))))
    project.sql(
        "INSERT INTO reindex_outbox (entity_type, event_type, entity_ids, retry_after) "
        f"SELECT '{entity_type}', '{event_type}', '[1]', {retry_after} FROM {numbers} LIMIT {count}"
    )


def test_concurrent_claims_never_share_a_row(shop):
    add_rows(shop, 3000)

    def claim_all(own):
        return [row.id for rows in iter(own.claim, []) for row in rows]

    with ThreadPoolExecutor() as pool:
        claimed = list(pool.map(claim_all, [claimer(shop, batch=7) for _ in range(3)]))

    assert sorted(row_id for ids in claimed for row_id in ids) == [row["id"] for row in shop.outbox()]


def test_a_row_that_another_connection_has_locked_is_skipped(shop):
    first, second = shop.signal("product", [1]), shop.signal("product", [2])
    shop.sql("SELECT id FROM reindex_outbox WHERE id = %s FOR UPDATE", [first], on=shop.connect())

    assert [row.id for row in claimer(shop, batch=1).claim()] == [second]


@pytest.mark.mysql_only
def test_a_claim_reads_no_more_rows_under_a_large_backlog(shop):
    session = shop.session()
    own = Claimer(session, 7, 100, 2000)

    def reads_by_a_claim(pending):
        add_rows(shop, pending // 2, event_type="cascade_brands")
        add_rows(shop, pending // 8, entity_type="sick")
        add_rows(shop, pending // 8, retry_after="NOW() + INTERVAL 2 DAY")
        add_rows(shop, pending // 4)
        before = handler_reads()
        assert len(own.claim(lambda lane: lane.entity_type != "sick")) == 100
        return handler_reads() - before

    def handler_reads():
        return sum(int(count) for _, count in session.rows("SHOW SESSION STATUS LIKE 'Handler_read%'"))

    small, large = reads_by_a_claim(1000), reads_by_a_claim(200_000)

    assert large <= small * 1.2 < 1000


def test_the_poller_and_the_application_never_wait_for_each_other(shop, monkeypatch):
    application = shop.connect()
    shop.sql(shop.impatience, on=application)
    committed = shop.signal("product", [1])
    shop.signal("product", [2], on=application)
    session = shop.session()
    session.execute(shop.impatience)
    execute, inserted = session.execute, []

    def insert_before_each_commit(sql, parameters=None):
        if sql == "COMMIT":
            inserted.append(shop.signal("product", [3], on=application))
        return execute(sql, parameters)

    monkeypatch.setattr(session, "execute", insert_before_each_commit)
    settler = Settler(session, 7)

    assert [row.id for row in Claimer(session, 7, 100, 2000).claim()] == [committed]
    assert inserted
    settler.recover_stuck(3600)
    settler.complete([committed])
    assert shop.row(committed)["status"] == "done"


def test_edits_go_first_and_cascades_and_due_retries_keep_a_share(shop):
    add_rows(shop, 50, event_type="cascade_brands")
    add_rows(shop, 50, retry_after="UTC_TIMESTAMP() - INTERVAL 1 SECOND")
    add_rows(shop, 500)
    fresh = [row["id"] for row in shop.outbox("event_type = 'direct_change' AND retry_after IS NULL")]

    rows = claimer(shop).claim()

    assert [row.id for row in rows[:90]] == fresh[:90]
    assert sorted(row.event_type for row in rows[90:]) == ["cascade_brands"] * 5 + ["direct_change"] * 5


def test_even_a_batch_of_one_does_not_starve_cascades(shop):
    add_rows(shop, 1, event_type="cascade_brands")
    add_rows(shop, 20)
    own = claimer(shop, batch=1)

    assert [own.claim()[0].event_type for _ in range(10)] == ["direct_change"] * 9 + ["cascade_brands"]


def test_a_claim_takes_only_its_budget_of_cascade_ids(shop):
    for _ in range(10):
        shop.signal("product", list(range(1, 501)), "cascade_brands")

    assert len(claimer(shop, cascade_ids=1000).claim()) == 2


def test_one_types_backlog_does_not_fill_the_batch(shop):
    add_rows(shop, 1000)
    late = shop.signal("brand", [1])

    assert late in [row.id for row in claimer(shop).claim()]


def test_while_edits_come_in_a_claim_takes_one_full_cascade_row(shop):
    for first in range(1, 5000, 500):
        shop.signal("product", list(range(first, first + 500)), "cascade_brands")
    shop.signal("product", [1])
    claiming = claimer(shop)

    assert [row.event_type for row in claiming.claim()] == ["direct_change", "cascade_brands"]
    assert len(claiming.claim()) == 1
