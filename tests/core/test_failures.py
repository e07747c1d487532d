"""The four kinds of failure: outage, bad document, bad row and broken group."""

import pytest

from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from toolkit.bundled import SCHEMA_DIR
from toolkit.errors import Outage

FUSSY = """
import os

def check(document):
    if document["name"] == "Fatal":
        os._exit(9)
    if document["name"].startswith("Bad"):
        raise ValueError(document["name"])
    return document | {"price": "free"} if document["name"] == "Unmappable" else document
"""


@pytest.fixture
def fussy(shop):
    shop.write("fussy.py", FUSSY)
    shop.configure(with_product_setting('transform = "fussy:check"'))
    return shop


def state(project, row_id):
    row = project.row(row_id)
    return row["status"], row["retry_count"]


def test_absent_and_filtered_rows_are_deleted(shop):
    shop.backfill()
    shop.script("DELETE FROM products WHERE id = 1; UPDATE products SET retired = 1 WHERE id = 2")
    row = shop.signal("product", [1, 2, 404])
    shop.drain()

    assert set(shop.documents("products")) == {"3", "4", "5"}
    assert state(shop, row) == ("done", 0)


def test_a_bad_document_follows_the_retry_schedule_and_then_parks(fussy):
    fussy.sql("UPDATE products SET name = 'Bad' WHERE id = 2")
    fussy.sql("UPDATE products SET name = 'Unmappable' WHERE id = 3")
    row = fussy.signal("product", [1, 2, 3])
    for attempt, delay in enumerate([30, 120, 480], start=1):
        before = fussy.value("SELECT UTC_TIMESTAMP()")
        assert fussy.drain().rows_retrying == 1
        elapsed = fussy.value("SELECT UTC_TIMESTAMP()") - before
        assert state(fussy, row) == ("pending", attempt)
        assert (
            0
            <= (fussy.row(row)["retry_after"].replace(tzinfo=None) - before).total_seconds() - delay
            <= elapsed.total_seconds()
        )
        fussy.sql("UPDATE reindex_outbox SET retry_after = UTC_TIMESTAMP()")
    fussy.run("poll", "--drain", expect=1)

    assert state(fussy, row) == ("failed", 4)
    first, second = fussy.row(row)["error"].split("\n")
    assert first == "id 2: cannot be built: ValueError: Bad"
    assert second.startswith(("id 3: mapper_parsing_exception", "id 3: document_parsing_exception"))
    assert set(fussy.documents("products")) == {"1"}


@pytest.mark.mysql_only
@pytest.mark.slow
def test_an_error_keeps_its_characters_on_a_latin1_database_and_is_shown_as_text(project):
    text = "Bad 😀𒀭\u2028[red]<b>\x1b[2J\nend"
    project.sql(f"ALTER DATABASE {project.name} CHARACTER SET latin1")
    project.sql("CREATE TABLE things (id INT PRIMARY KEY, name TEXT CHARACTER SET utf8mb4)")
    project.sql("INSERT INTO things VALUES (1, %s)", [text])
    project.write("fussy.py", FUSSY)
    entity = (
        '[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["name"]\ntransform = "fussy:check"'
    )
    project.configure(entity, poller="retry_delays = []")
    project.init()
    row = project.signal("thing", [1])

    for command in (["poll", "--drain"], ["backfill"], ["reconcile"], ["rebuild"]):
        done = project.run(*command, expect=1)
        assert "\x1b" not in (shown := done.stdout + done.stderr) and "[red]<b>\\x1b[2J" in shown, command
    assert text in project.row(row)["error"]


def test_id_5_failing_in_one_type_leaves_id_5_of_another_alone(fussy):
    fussy.sql("UPDATE products SET name = 'Bad' WHERE id = 5")
    product, brand = fussy.signal("product", [5]), fussy.signal("brand", [5])
    fussy.cycle()

    assert (state(fussy, product), state(fussy, brand)) == (("pending", 1), ("done", 0))
    assert fussy.document("brands", 5)["name"] == "Yama"


def test_a_retried_delete_does_not_remove_a_row_that_has_been_restored(shop):
    shop.sql("DELETE FROM products WHERE id = 4")
    row = shop.signal("product", [4])
    shop.sql("UPDATE reindex_outbox SET status = 'failed', retry_count = 4, error = 'x'")
    shop.sql("INSERT INTO products (id, name) VALUES (4, 'Back')")
    shop.backfill()
    shop.run("deadletters", "--retry")
    assert state(shop, row) == ("pending", 0)
    shop.drain()

    assert shop.document("products", 4)["name"] == "Back"


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ("", "over the engine's request limit"),
        ("max_document_bytes = 1000000", "over search.max_document_bytes"),
    ],
)
def test_an_oversized_document_parks_with_its_size_and_its_siblings_arrive(shop, limit, reason):
    shop.configure(SHOP_CONFIG, poller="retry_delays = []", search=limit)
    shop.sql("ALTER TABLE products MODIFY name LONGTEXT")
    ids = add_products(shop, 201)
    shop.sql("UPDATE products SET name = REPEAT('x', 9000000) WHERE id = 200")
    row = shop.signal("product", ids)
    shop.drain()

    assert len(shop.documents("products")) == 200
    assert shop.row(row)["status"] == "failed"
    assert "id 200: " in (error := shop.row(row)["error"]) and "9,000," in error and reason in error


def test_bad_rows_park_at_once_with_the_reason(shop):
    bad = {
        shop.signal("product", {"id": 1}): "not a list of ids",
        shop.signal("product", [1, "x"]): "it holds 'x'",
        shop.signal("product", [True]): "it holds True",
        shop.signal("product", [[1]]): "it holds [1]",
        shop.signal("product", [1] * 100_001): "over the limit of 100,000",
        shop.signal("product", [1], "renamed"): "The event type 'renamed'",
        shop.signal("product", [], "cascade_brands"): "needs metadata",
        shop.cascade("product", "brand", 1): "Did you mean 'brands'?",
        shop.cascade("brand", "reviews", 1): "does not read a table 'reviews'",
        shop.cascade("product", "brands", "1 OR 1"): "cannot be a value of brands.id",
        shop.cascade("product", "product_categories", 1): "must name its row",
    }
    good = shop.signal("product", ["2"])
    shop.drain()

    for row_id, reason in bad.items():
        assert state(shop, row_id) == ("failed", 0)
        assert reason in shop.row(row_id)["error"]
    assert state(shop, good) == ("done", 0)
    assert set(shop.documents("products")) == {"2"}


@pytest.mark.slow
def test_a_row_that_keeps_killing_the_worker_is_isolated_and_parked(fussy):
    fussy.sql("UPDATE products SET name = 'Fatal' WHERE id = 2")
    before, fatal, after = (fussy.signal("product", [number]) for number in (1, 2, 3))

    exits = [fussy.run("poll", "--drain", expect=None).returncode for _ in range(6)]

    assert exits[:5] == [9] * 5 and exits[5] != 9
    assert [state(fussy, row) for row in (before, fatal, after)] == [("done", 0), ("failed", 0), ("done", 0)]
    assert "died while holding this row: 5" in fussy.row(fatal)["error"]


@pytest.mark.slow
def test_a_broken_group_holds_back_only_its_own_rows(shop):
    shop.sql("RENAME TABLE reviews TO reviews_away")
    unknown, broken, healthy = (shop.signal(name, [1]) for name in ("gadget", "product", "brand"))
    assert "no table 'reviews'" in shop.run("poll", "--drain", expect=1).stderr
    for _ in range(6):
        shop.drain()
    assert [state(shop, row) for row in (unknown, broken, healthy)] == [("processing", 0)] * 2 + [("done", 0)]

    shop.configure(SHOP_CONFIG, poller='stuck_after = "1s"\nmax_backoff = "100ms"')
    poller = shop.start_poller()
    poller.wait_for("poller.waiting", "product")
    assert "no table 'reviews'" in poller.log()
    shop.sql("RENAME TABLE reviews_away TO reviews")
    shop.wait_for_status(broken, "done")


def test_an_unreachable_engine_spends_no_attempt_and_needs_no_restart(shop):
    link = shop.link_search()
    shop.configure(SHOP_CONFIG, poller='retry_delays = []\nmax_backoff = "100ms"')
    link.cut()
    row = shop.signal("product", [1])
    assert "Cannot reach the search engine" in shop.run("poll", "--once", expect=3).stderr
    poller = shop.start_poller()
    poller.wait_for("poller.waiting", "product")
    assert "Cannot reach the search engine" in poller.log()
    link.heal()

    shop.wait_for_status(row, "done")
    assert state(shop, row) == ("done", 0)


@pytest.mark.parametrize("block", ["write", "read_only_allow_delete", "closed"])
def test_one_indexs_outage_spends_no_attempt_and_does_not_hold_up_another(shop, block):
    def obstruct(is_on):
        if block == "closed":
            shop.http("POST", f"/{shop.index('products')}/{'_close' if is_on else '_open'}")
        else:
            shop.change_settings("products", {f"index.blocks.{block}": is_on})

    obstruct(True)
    product, brand = shop.signal("product", [1]), shop.signal("brand", [1])
    with pytest.raises(Outage, match="not taking writes"):
        shop.drain()
    assert (state(shop, product), state(shop, brand)) == (("pending", 0), ("done", 0))

    obstruct(False)
    shop.drain()
    assert state(shop, product) == ("done", 0)


def test_the_poller_outlives_its_database_connections(shop):
    link = shop.link_database()
    shop.configure(SHOP_CONFIG, poller='max_backoff = "100ms"')
    poller = shop.start_poller()
    link.cut()
    poller.wait_for("poller.waiting", "the database")
    assert "Cannot reach the database" in poller.log()
    row = shop.signal("product", [1])
    link.heal()

    shop.wait_for_status(row, "done")


@pytest.mark.mysql_only
def test_the_next_edit_lands_after_the_outbox_is_recreated_by_someone_else(fussy):
    """Its ids start again, it has no lane index, and its `error` column is latin1."""
    fussy.configure(with_product_setting('transform = "fussy:check"'), poller="retry_delays = []")
    fussy.start_poller()
    fussy.wait_for_status(fussy.signal("product", [1]), "done")
    foreign = (SCHEMA_DIR / "reindex_outbox.sql").read_text().partition(",\n    KEY idx_lane")[
        0
    ] + ") CHARSET latin1"
    fussy.script(f"DROP TABLE reindex_outbox; {foreign}")
    fussy.sql("UPDATE products SET name = IF(id = 1, 'New', 'Bad 𒀭\u2028😀')")

    fussy.wait_for_status(fussy.signal("product", [1, 2]), "failed")
    assert fussy.document("products", 1)["name"] == "New"
    assert "Bad 𒀭\u2028😀" in fussy.run("deadletters", "--json").stdout
    assert fussy.init() == ["Created the key reindex_outbox.idx_lane."]
