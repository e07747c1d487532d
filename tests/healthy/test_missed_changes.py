"""What no signal covers is found and mended, or else `status` fails."""

import os

import pytest

from tests.healthy.support import (
    let_a_second_begin,
    problems,
    status,
    use_a_user_without_the_trigger_privilege,
    wait_for_problem,
    wait_until_right,
)
from tests.support.shop import SHOP_CONFIG, SHOP_SQL, add_products, with_product_setting
from tests.support.waiting import wait_until

SWAP = """
    CREATE TABLE reviews_new LIKE reviews; INSERT INTO reviews_new SELECT * FROM reviews;
    ALTER TABLE reviews_new ADD CONSTRAINT swapped FOREIGN KEY (product_id) REFERENCES products (id)
        ON DELETE CASCADE ON UPDATE CASCADE;
    RENAME TABLE reviews TO reviews_old, reviews_new TO reviews
"""


@pytest.mark.parametrize("drops_old_table", [True, False])
@pytest.mark.parametrize("sees_triggers", [True, False])
@pytest.mark.slow
def test_a_table_swap_fails_status_until_init_and_missed_changes_arrive(live, sees_triggers, drops_old_table):
    as_admin = os.environ | {"TOOLKIT_DATABASE_URL": live.database_url}
    if not sees_triggers:
        use_a_user_without_the_trigger_privilege(live)
        live.configure(SHOP_CONFIG, audit=True)
    live.start_poller()
    assert status(live)["healthy"]
    let_a_second_begin(live)

    live.script(SWAP + ("; DROP TABLE reviews_old" if drops_old_table else ""))
    live.sql("UPDATE reviews SET stars = 2")

    assert "init --triggers" in problems(live)["capture", "product"]
    assert ("capture", "brand") not in problems(live)
    live.run("doctor", expect=1)
    live.run("init", "--triggers", env=as_admin)
    wait_until_right(live)


@pytest.mark.mysql_only
@pytest.mark.slow
def test_dropped_triggers_are_seen_by_a_user_who_cannot_list_them(live):
    use_a_user_without_the_trigger_privilege(live)
    live.configure(SHOP_CONFIG)
    live.sql(f"DROP TRIGGER {live.sql('SHOW TRIGGERS LIKE %s', ['reviews'])[0][0]}")

    assert "on reviews are missing" in problems(live)["capture", "product"]


@pytest.mark.slow
def test_writes_made_before_the_triggers_were_installed_are_doubted(shop):
    shop.backfill()
    shop.sql("UPDATE products SET name = 'Uncaptured'")
    shop.run("init", "--triggers")

    assert ("unverified", "product") in problems(shop)
    shop.run("reconcile", expect=1)
    assert ("unverified", "product") in problems(shop)
    shop.run("reconcile", "--repair")
    assert status(shop)["healthy"]


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_truncated_child_table_is_mended(live):
    live.start_poller()

    live.sql("TRUNCATE reviews")

    wait_until_right(live)
    product = status(live)["entities"]["product"]
    assert (product["repaired"], sorted(product["repaired_ids"])) == (2, [1, 3])
    assert "the audit has repaired 2 documents" in live.run("status").stdout


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_truncated_table_with_generated_ids_fails_status_with_no_poller(project):
    project.script(SHOP_SQL.replace("reviews (\n    id INT", "reviews (\n    id INT AUTO_INCREMENT"))
    project.configure(SHOP_CONFIG)
    project.init(triggers=True)
    project.backfill()

    project.sql("TRUNCATE reviews")

    assert "reviews has been truncated" in problems(project)["unverified", "product"]


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_dropped_partition_is_mended(project):
    project.script("""
        CREATE TABLE events (id INT PRIMARY KEY, name TEXT)
        PARTITION BY RANGE (id) (PARTITION old VALUES LESS THAN (3), PARTITION new VALUES LESS THAN MAXVALUE);
        INSERT INTO events VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')
    """)
    project.configure('[entity.event]\ntable = "events"\nindex = "$events"\nfields = ["name"]', audit=True)
    project.init(triggers=True)
    project.backfill()
    project.start_poller()

    project.sql("ALTER TABLE events DROP PARTITION old")

    wait_until_right(project)


@pytest.mark.parametrize("extra_products", [0, 300])
@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_truncated_root_table_fails_status_and_empties_nothing_without_force(live, extra_products):
    if extra_products:
        add_products(live, extra_products)
    live.start_poller()
    wait_until_right(live)
    before = live.documents("products")

    live.script("SET foreign_key_checks = 0; TRUNCATE products; SET foreign_key_checks = 1")

    wait_for_problem(live, "unverified", "product", saying="--force")
    live.run("reconcile", "--repair", expect=1)
    live.run("rebuild", "--entity", "product", expect=1)
    live.run("backfill")
    assert live.documents("products") == before and not status(live)["healthy"]
    live.run("reconcile", "--repair", "--force")
    wait_until_right(live)


@pytest.mark.slow
def test_a_wrong_dump_restored_in_place_deletes_and_overwrites_nothing(live):
    add_products(live, 300)
    live.drain()
    before = live.documents("products"), live.documents("brands")
    live.run("init", "--drop-triggers")
    live.script(
        "DELETE FROM products WHERE id > 1; UPDATE products SET name = 'x'; DELETE FROM brands WHERE id = 5"
    )
    live.run("init", "--triggers")

    live.start_poller()

    wait_for_problem(live, "unverified", "product", saying="--force")
    wait_for_problem(live, "unverified", "brand", saying="wrong database")
    assert (live.documents("products"), live.documents("brands")) == before


@pytest.mark.slow
def test_documents_changed_by_hand_are_mended(live):
    live.start_poller()

    live.http("DELETE", f"/{live.index('products')}/_doc/1")
    live.http("PUT", f"/{live.index('products')}/_doc/2", {"name": "Defaced"})
    live.http("PUT", f"/{live.index('brands')}/_doc/stray", {"name": "Stray"})

    wait_until_right(live)


@pytest.mark.slow
def test_a_lazy_delete_whose_links_are_gone_is_mended(project):
    project.script(SHOP_SQL)
    project.configure(SHOP_CONFIG, audit=True)
    project.init()
    project.backfill()
    project.sql("DELETE FROM categories WHERE id = 4")
    project.cascade("product", "categories", 4, op="delete")
    project.drain()

    assert "delete from categories" in problems(project)["unverified", "product"]
    project.start_poller()
    wait_until_right(project)


@pytest.mark.slow
def test_a_captured_delete_raises_no_doubt(live):
    live.sql("DELETE FROM categories WHERE id = 4")
    live.drain()
    assert status(live)["healthy"]

    live.run("init", "--drop-triggers")
    live.run("enqueue", "--cascade", "countries", "--op", "delete", 1)
    live.drain()
    assert status(live)["healthy"]


@pytest.mark.slow
def test_an_index_that_was_never_filled_fails_status_and_is_left_to_backfill(project):
    project.script(SHOP_SQL)
    project.configure(SHOP_CONFIG, audit=True)
    project.init(triggers=True)
    assert "toolkit backfill" in problems(project)["unverified", "product"]
    project.run("backfill", "--entity", "brand")
    project.start_poller()

    # Once the audit has mended one entity, it has looked at the other.
    project.http("DELETE", f"/{project.index('brands')}/_doc/1")
    wait_until(lambda: project.document("brands", 1) and ("unverified", "brand") not in problems(project))

    assert problems(project).keys() == {("unverified", "product")} and not project.documents("products")
    project.run("backfill")
    assert status(project)["healthy"]


@pytest.mark.slow
def test_a_backfill_that_failed_fails_status_until_the_document_is_mended(project):
    project.script(SHOP_SQL)
    project.write(
        "picky.py", "def check(document):\n    assert document['name'] != 'Cup'\n    return document"
    )
    project.configure(with_product_setting('transform = "picky:check"'), audit=True)
    project.init(triggers=True)

    project.run("backfill", expect=1)

    assert "id 4" in problems(project)["unverified", "product"]
    project.start_poller()
    wait_for_problem(project, "unverified", "product", saying="cannot be mended, such as id 4")
    project.sql("UPDATE products SET name = 'Mug' WHERE id = 4")
    wait_until_right(project)


def test_a_backfill_that_is_cut_off_fails_status(shop):
    shop.write("deadly.py", "import os\ndef die(document):\n    os._exit(9)")
    shop.configure(with_product_setting('transform = "deadly:die"'))

    shop.run("backfill", expect=9)

    assert "toolkit backfill" in problems(shop)["unverified", "product"]
