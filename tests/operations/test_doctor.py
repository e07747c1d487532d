"""Each fault is found, and its fix works."""

import pytest

from tests.operations.support import url_as
from tests.support.shop import SHOP_CONFIG, with_product_setting
from tests.support.waiting import wait_until
from toolkit.config import PollerConfig
from toolkit.operations.doctor import examine
from toolkit.outbox.heartbeat import read_pollers

NOTES = '\n[entity.product.many.notes]\ntable = "notes"\non = { id = "product_id" }\nfields = ["body"]'


def faults(project):
    return [check for check in examine(project.deployment()) if check.verdict != "ok"]


def details(project):
    return "\n".join(check.detail for check in faults(project))


def test_a_sound_set_up_passes(shop):
    shop.init(triggers=True)

    report = shop.run_json("doctor")

    assert {check["verdict"] for check in report["checks"]} == {"ok"}


def test_before_init_everything_missing_is_named(shop):
    shop.script("DROP TABLE reindex_version; ALTER TABLE reindex_outbox DROP KEY idx_lane")
    shop.http("DELETE", f"/{shop.index('brands_v1')}")
    shop.http("DELETE", f"/{shop.index('products_v1')}/_alias/{shop.index('products_v1_writes')}")
    shop.change_settings("products", {"index.gc_deletes": "1s"})

    shown = shop.run("doctor", expect=1).stdout

    for fault in ("reindex_version", "idx_lane", "has no index", "lacks the alias", "gc_deletes"):
        assert fault in shown
    shop.init()
    assert faults(shop) == []


@pytest.mark.mysql_only
def test_engines_and_unindexed_joins_come_with_sql_that_mends_them(shop):
    shop.script("CREATE TABLE notes (id INT PRIMARY KEY, product_id INT, body TEXT)")
    shop.configure(SHOP_CONFIG + NOTES)
    shop.init()
    shop.backfill()
    shop.script("ALTER TABLE notes ENGINE = MyISAM; ALTER TABLE reindex_version ENGINE = MyISAM")

    found = faults(shop)

    assert [check.verdict for check in found] == ["problem", "problem", "warning"]
    shop.script("".join(check.fix for check in found))
    assert faults(shop) == []


@pytest.mark.mysql_only
def test_an_index_that_no_join_can_use_does_not_count(shop):
    hidden = "IGNORED" if shop.stack.database.flavour == "mariadb" else "INVISIBLE"
    shop.script(f"""
        CREATE TABLE notes (id INT PRIMARY KEY, product_id VARCHAR(9), body TEXT,
            FULLTEXT (product_id), KEY hidden (product_id) {hidden})
    """)
    shop.configure(SHOP_CONFIG + NOTES)
    shop.init()
    shop.backfill()

    assert "The join on notes (product_id) has no index" in details(shop)


@pytest.mark.mysql_only
def test_a_read_only_server_is_a_problem_and_the_other_checks_go_on(shop):
    shop.database_url = url_as(shop, shop.create_user("SELECT, INSERT, UPDATE, DELETE"))
    shop.configure(SHOP_CONFIG)
    shop.sql("SET GLOBAL read_only = 1")
    try:
        found = details(shop)
    finally:
        shop.sql("SET GLOBAL read_only = 0")

    assert found == "The server is read-only."


@pytest.mark.mysql_only
def test_a_user_who_cannot_see_the_triggers_is_warned_and_learns_if_they_fall_short(shop):
    shop.init(triggers=True)
    shop.database_url = url_as(shop, shop.create_user("SELECT, INSERT, UPDATE, DELETE"))
    shop.configure(SHOP_CONFIG)
    assert [(check.name, check.verdict) for check in faults(shop)] == [("triggers", "warning")]

    shop.configure(SHOP_CONFIG.replace("retired = 0", "stock > 0"))

    assert [(check.name, check.verdict) for check in faults(shop)] == [
        ("triggers", "problem"),
        ("index of product", "problem"),
    ]


def test_missing_privileges_come_with_grants_that_are_enough(shop):
    shop.database_url = url_as(shop, shop.create_user("SELECT"))
    shop.configure(SHOP_CONFIG)
    shop.signal("product", [1])

    shop.script("".join(check.fix for check in faults(shop)))

    assert faults(shop) == []
    assert shop.drain().documents_indexed == 1


def test_mapping_drift_names_the_fields(shop):
    shop.write(
        "new.json",
        '{"mappings": {"properties": {"price": {"type": "long"}, "name": {"analyzer": "english"}, '
        '"reviews": {"type": "nested"}, "extra": {"type": "keyword"}}}}',
    )
    shop.configure(with_product_setting('mapping = "new.json"'))

    found = details(shop)

    for drift in (
        "price has type double, not long",
        "name has analyzer",
        "not nested",
        "extra is not mapped",
    ):
        assert drift in found


def test_a_changed_config_shows_in_the_triggers_and_the_running_poller(shop):
    shop.init(triggers=True)
    shop.start_poller()
    session = shop.session()
    wait_until(lambda: any(each.report.definitions for each in read_pollers(session, PollerConfig()).running))
    shop.configure(SHOP_CONFIG.replace("retired = 0", "stock > 0"))

    found = details(shop)

    for fault in ("missing trigger", "outdated trigger", "another definition of product."):
        assert fault in found


@pytest.mark.mysql_only
def test_triggers_whose_definer_is_gone_are_found(shop):
    shop.init(triggers=True)
    name, statement = (
        shop.sql(f"SHOW CREATE TRIGGER {shop.sql('SHOW TRIGGERS')[0][0]}")[0][n] for n in (0, 2)
    )
    shop.sql(f"DROP TRIGGER {name}")
    shop.sql(statement.replace(f"`{shop.stack.database.user}`@", "`gone`@", 1))

    assert "gone@%, an account that is gone" in details(shop)


def test_one_broken_entity_or_server_leaves_the_rest_checked(shop):
    shop.sql("ALTER TABLE reviews DROP COLUMN stars")
    link = shop.link_search()
    shop.configure(SHOP_CONFIG)
    link.cut()

    verdicts = {check["name"]: check["verdict"] for check in shop.run_json("doctor", expect=3)["checks"]}

    assert [verdicts[name] for name in ("entity product", "entity brand", "search")] == [
        "problem",
        "ok",
        "unreachable",
    ]
