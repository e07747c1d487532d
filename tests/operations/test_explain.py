"""One document's story."""

import pytest

from tests.operations.support import park, plant
from toolkit.errors import ConfigError
from toolkit.operations.explain import explain


def story(project, given):
    deployment, session = project.deployment(), project.session()
    return explain(deployment, session, deployment.registry.entity("product", session), given)


def test_it_shows_the_differing_values_and_only_the_rows_that_concern_it(shop):
    done = shop.signal("product", [1, 2])
    shop.signal("product", [11])
    shop.drain()
    shop.sql("UPDATE brands SET name = '[red]New' WHERE id = 1")
    shop.signal("brand", [1])
    shop.cascade("product", "brands", 2)
    lazy = shop.cascade("product", "brands", 1)
    park(shop, parked := shop.signal("product", [1]), "why")

    told = shop.run_json("explain", 1, "--entity", "product")

    assert (told["state"], told["coverage"]) == ("stale", "in_flight")
    assert told["differences"] == [{"field": "brand.name", "built": "[red]New", "indexed": "Kaze"}]
    assert [(row["id"], row["status"], row["error"]) for row in told["outbox"]] == [
        (done, "done", None),
        (lazy, "pending", None),
        (parked, "failed", "why"),
    ]


def test_drift_exits_1_and_any_stored_text_can_be_shown(shop):
    plant(shop, "products", 4, rb'{"name": "[red]\ud800\u001b[2J"}')

    shown = shop.run("explain", 4, "--entity", "product", expect=1).stdout

    assert (
        "No outbox row accounts for it" in shown and r"[red]\\ud800\u001b[2J" in shown and "(absent)" in shown
    )


def test_it_says_why_there_is_no_document(shop):
    shop.backfill()
    shop.sql("UPDATE products SET retired = 1 WHERE id = 2")
    plant(shop, "products", "003", {})

    assert (story(shop, "01").id, story(shop, "01").state) == (1, "in_step")
    assert (story(shop, "2").state, "where" in story(shop, "2").why_not_built) == ("orphaned", True)
    assert (story(shop, "003").state, story(shop, "99").state) == ("orphaned", "in_step")
    assert "no row" in story(shop, "99").why_not_built
    with pytest.raises(ConfigError, match="cannot be an id"):
        story(shop, "kettle")
