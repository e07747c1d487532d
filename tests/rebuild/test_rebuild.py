"""A new index is filled beside the live one, and swapped in only when it is whole."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from tests.support.waiting import wait_until
from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, LockHeld, ToolkitError, Unverified
from toolkit.operations.rebuild import Rebuilder, rebuilder
from toolkit.poller.loop import Poller, PollOptions
from toolkit.search.generations import Generations
from toolkit.sync import Superseded

WIDER_CONFIG = (
    SHOP_CONFIG.replace('"price"]', '"price", "stock"]')
    + """
[entity.product.one.warehouse]
table = "warehouses"
on = { stock = "id" }
fields = ["name"]

[entity.product.one.rival]
table = "brands"
on = { stock = "id" }
fields = ["name"]
"""
)
STEPS = ["creating", "filling", "restoring the settings of", "verifying", "swapping to", "finishing"]


class Killed(BaseException):
    pass


@pytest.fixture
def live(shop):
    shop.init(triggers=True)
    shop.backfill()
    return shop


@pytest.fixture
def rebuild(shop, monkeypatch):
    """Rebuilds the products, calling `at[step]` as each step begins."""

    def run(at=None, action="rebuild", **options):
        monkeypatch.setattr(
            Rebuilder, "_step", lambda self, step, index: (at or {}).get(step, lambda: None)()
        )
        with rebuilder(shop.deployment(), "product") as work:
            return getattr(work, action)(**options)

    return run


def kill():
    raise Killed


def behind_alias(project, alias="products"):
    (name,) = project.http("GET", f"/_alias/{project.index(alias)}")
    return name.removeprefix(project.index(""))


def generations(project, alias="products"):
    return sorted(
        name.removeprefix(project.index("")) for name in project.http("GET", f"/{project.index(alias)}_v*")
    )


def drain_with(config):
    Poller(Deployment(config), PollOptions(drain=True)).run()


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


@pytest.mark.parametrize("step", ["verifying", "swapping to"])
def test_an_older_poller_leaves_its_edits_and_cascades_to_the_rebuild(live, rebuild, step):
    old_config = live.deployment().config
    live.sql("INSERT INTO warehouses VALUES (0, 'Main')")
    live.configure(WIDER_CONFIG)

    def write():
        # Only the new tree reads warehouses, which alone lead to product 5.
        for statement in (
            "UPDATE products SET name = 'Late', stock = 7 WHERE id <> 5",
            "UPDATE warehouses SET name = 'Moved'",
        ):
            live.sql(statement)
        drain_with(old_config)
        assert live.document("products", 1)["name"] == "Late"
        assert live.document("products_v2", 1)["name"] == "Kettle"

    rebuild({step: write})

    assert not live.outbox("status <> 'done'")
    live.assert_in_step()
    assert live.init(triggers=True) == []


def test_a_cascade_that_only_the_new_tree_follows_is_not_lost(live, rebuild):
    live.sql("UPDATE products SET stock = 2 WHERE id = 2")
    old_config = live.deployment().config
    live.configure(WIDER_CONFIG)

    rebuild(
        {
            "verifying": lambda: (
                live.sql("UPDATE brands SET name = 'Rival' WHERE id = 2"),
                drain_with(old_config),
            )
        }
    )

    assert live.document("products", 2)["rival"] == {"name": "Rival"}


def test_after_the_swap_an_older_poller_reloads_that_entity_alone(live, rebuild):
    poller = live.start_poller()
    live.configure(WIDER_CONFIG.replace('["id", "name"]', '["id", "name", "note"]'))
    rebuild()
    live.sql("UPDATE products SET stock = 5 WHERE id = 1")
    wait_until(lambda: live.document("products", 1).get("stock") == 5)
    assert "Reloaded product" in poller.log()

    live.wait_for_status(live.signal("brand", [1]), "done")
    assert "note" not in live.document("brands", 1)


@pytest.mark.parametrize("statement", ["UPDATE products SET name = 'x'", "UPDATE countries SET name = 'x'"])
def test_a_poller_whose_file_is_still_old_waits_and_says_why(live, rebuild, statement):
    live.configure(WIDER_CONFIG)
    rebuild()
    live.configure(SHOP_CONFIG)
    live.sql(statement)
    rows = live.outbox("entity_type = 'product'")

    with pytest.raises(Superseded, match="Deploy that config here"):
        live.drain()
    assert live.outbox("entity_type = 'product'") == rows
    assert "stock" in live.document("products", 1)


def test_a_document_that_only_the_new_mapping_rejects_stops_the_swap_and_spares_the_live_index(live, rebuild):
    live.script("UPDATE products SET name = id")
    live.write("strict.json", '{"mappings": {"properties": {"name": {"type": "long"}}}}')
    live.configure(with_product_setting('mapping = "strict.json"'))

    def write():
        live.sql("UPDATE products SET name = 'words' WHERE id = 3")
        live.drain()

    with pytest.raises(Unverified, match=r"lacks documents(.|\n)*id 3: mapper_parsing_exception"):
        rebuild({"verifying": write})
    assert not live.outbox("status <> 'done'")
    assert generations(live) == ["products_v1"]
    live.assert_in_step()

    assert list(rebuild(force=True).failures) == [3]
    assert [row["entity_ids"] for row in live.outbox("status = 'pending'")] == [[3]]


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


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("then", ["rebuild", "abandon"])
def test_a_killed_rebuild_leaves_the_poller_healthy_and_can_be_rerun_or_abandoned(live, rebuild, step, then):
    with pytest.raises(Killed):
        rebuild({step: kill})
    live.sql("UPDATE brands SET name = 'Meanwhile'")
    live.drain()
    live.assert_in_step()

    rebuild(action=then)

    assert len(generations(live)) == 1 + (step == "finishing") + (then == "rebuild")
    assert not live.sql("SELECT 1 FROM reindex_rebuild UNION SELECT 1 FROM reindex_replay")
    live.assert_in_step()


@pytest.mark.parametrize("step", ["repairing", "finishing"])
def test_a_killed_rollback_is_finished_by_running_it_again(live, rebuild, step):
    rebuild()
    with pytest.raises(Killed):
        rebuild({step: kill}, "roll_back")

    rebuild(action="roll_back")

    assert (behind_alias(live), generations(live)) == ("products_v1", ["products_v1", "products_v2"])


def test_a_swap_whose_reply_is_lost_still_counts(live, rebuild, monkeypatch):
    link = live.link_search()
    live.configure(SHOP_CONFIG)
    swapped = f"/{live.index('products_v2')}/_alias/{live.index('products')}"

    def lose_the_reply():
        wait_until(lambda: live.index("products_v2") in live.http("GET", swapped), "the swap to land")
        link.cut()
        link.heal()

    def swap_unanswered(*arguments):
        link.hold_replies()
        pool.submit(lose_the_reply)
        swap(*arguments)

    swap = Generations.swap
    monkeypatch.setattr(Generations, "swap", swap_unanswered)
    with ThreadPoolExecutor() as pool:
        report = rebuild()

    assert report.index == live.index("products_v2")


def test_two_rebuilds_of_one_entity_cannot_overlap(live, rebuild):
    with rebuilder(live.deployment(), "product"), pytest.raises(LockHeld):
        rebuild()


def test_a_concrete_index_becomes_an_alias_and_is_kept_as_a_copy(live, rebuild):
    live.http("PUT", f"/{live.index('legacy')}", {"mappings": {"properties": {"old": {"type": "keyword"}}}})
    live.http("PUT", f"/{live.index('legacy')}/_doc/77", {"old": "shape"})
    live.configure(SHOP_CONFIG.replace("$products", "$legacy"))

    assert rebuild().previous == live.index("legacy_v0")
    assert behind_alias(live, "legacy") == "legacy_v1"
    assert live.documents("legacy_v0") == {"77": {"old": "shape"}}
    live.assert_in_step()

    rebuild(action="roll_back")
    assert behind_alias(live, "legacy") == "legacy_v0"
    live.assert_in_step()


@pytest.fixture
def template(live):
    path = f"/_index_template/{live.name}"
    yield lambda body: live.http(
        "PUT", path, {"index_patterns": [live.index("products_v*")], "template": body}
    )
    live.http("DELETE", path)


def test_a_templates_mapping_is_reported_and_its_aliases_wait_for_the_swap(live, rebuild, template, caplog):
    extra = live.index("everything")
    template({"mappings": {"properties": {"added": {"type": "ip"}}}, "aliases": {extra: {}}})
    seen = []

    rebuild({"verifying": lambda: seen.append(live.http("GET", f"/_alias/{extra}").get("status"))})

    assert (seen, behind_alias(live, "everything")) == ([404], "products_v2")
    assert "An index template added to the mapping: added." in caplog.text


def test_a_template_that_drops_the_source_is_refused(live, rebuild, template):
    template({"mappings": {"_source": {"enabled": False}}})

    with pytest.raises(ConfigError, match="from storing whole documents"):
        rebuild()
    assert generations(live) == ["products_v1"]


def test_search_reads_through_the_alias_before_and_after(live, rebuild):
    live.sql("UPDATE products SET name = %s WHERE id = 4", ["[red]Cup (\x1b[31m"])
    rebuild()

    found = json.loads(live.run("search", "brand.name:kaze AND tea", "-e", "product", "--json").stdout)
    assert [hit["id"] for hit in found["hits"]] == ["1"]
    assert "name: [red]Cup (\\x1b[31m" in live.run("search", "cup (", "-e", "product").stdout


def test_triggers_that_another_entitys_index_depends_on_stay(shop, rebuild):
    shop.configure(
        SHOP_CONFIG.replace('["id", "name"]', '["id", "name", "note"]').replace("$brands", "$makers")
    )
    shop.init(triggers=True)
    old_config = shop.deployment().config
    shop.configure(SHOP_CONFIG.replace("$brands", "$makers"))
    rebuild()
    shop.sql("UPDATE brands SET note = 'New' WHERE id = 1")
    drain_with(old_config)

    assert shop.document("makers", 1)["note"] == "New"


def test_cascades_from_a_table_that_is_no_longer_read_are_no_dead_letters(live, rebuild):
    live.configure(
        SHOP_CONFIG.replace(
            '[entity.product.one.brand.one.country]\ntable = "countries"\nfields = ["name"]', ""
        )
    )
    live.sql("UPDATE countries SET name = 'Gone'")
    rebuild()
    live.drain()

    assert {row["status"] for row in live.outbox()} == {"done"}


def test_a_user_who_cannot_see_the_triggers_is_stopped_only_if_they_fall_short(live, rebuild):
    user, server = live.create_user("SELECT"), live.stack.database
    for (table,) in live.sql("SHOW TABLES LIKE 'reindex%'"):
        live.sql(f"GRANT INSERT, UPDATE, DELETE ON {table} TO {user}@'%'")
    live.database_url = f"mysql://{user}:secret@{server.host}:{server.port}/{live.name}"
    live.configure(SHOP_CONFIG)
    rebuild()

    live.configure(WIDER_CONFIG)
    with pytest.raises(ToolkitError, match="as a user with the TRIGGER privilege"):
        rebuild()
    with pytest.raises(ToolkitError, match=r"GRANT .*TRIGGER"):
        live.init(drop_triggers=True)
    assert behind_alias(live) == "products_v2"


def test_a_builders_query_may_outlast_the_locks_keep_alive(shop, rebuild):
    shop.write(
        "slow.py",
        "class Slow:\n    def build(self, connection, ids):\n"
        "        connection.exec_driver_sql('SELECT SLEEP(1.5)')\n        return dict.fromkeys(ids, {'a': 1})",
    )
    shop.write("slow.json", "{}")
    entity = (
        '[entity.product]\ntable = "products"\nindex = "$slow"\nbuilder = "slow:Slow"\nmapping = "slow.json"'
    )
    shop.configure(entity, poller='lock_timeout = "4s"')

    assert rebuild().documents == 5
