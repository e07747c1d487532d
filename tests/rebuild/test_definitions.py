"""A rebuild to another definition, beside a poller and triggers that still have the earlier one."""

import pytest

from tests.rebuild.support import behind_alias
from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.deployment import Deployment
from toolkit.errors import ToolkitError
from toolkit.patience import Superseded
from toolkit.poller.loop import Poller, PollOptions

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


def drain_with(config):
    Poller(Deployment(config), PollOptions(drain=True)).run()


@pytest.mark.parametrize("step", ["verifying", "swapping"])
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
    assert "product" in poller.heard("poller.reloaded")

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


@pytest.mark.mysql_only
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
