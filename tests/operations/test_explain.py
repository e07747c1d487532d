"""One document's story."""

import pytest

from tests.operations.support import park, plant
from toolkit.errors import ConfigError
from toolkit.operations.reconcile.explain import explain
from toolkit.search.reading import fetch

UUID = "123e4567-e89b-12d3-a456-426614174abc"


def story(project, given, session=None):
    deployment, session = project.deployment(), session or project.session()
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


@pytest.mark.mysql_only
def test_a_backlog_about_other_documents_stays_on_the_server(shop):
    park(shop, parked := shop.signal("product", [7, " 01"]))
    values = ", ".join(f"('product', 'direct_change', '[{number}]')" for number in range(10, 20_000))
    shop.sql(f"INSERT INTO reindex_outbox (entity_type, event_type, entity_ids) VALUES {values}")
    session = shop.session()

    told = story(shop, "1", session)

    assert (told.state, told.coverage) == ("missing", "dead_lettered")
    assert [row["id"] for row in told.outbox] == [parked]
    assert int(session.rows("SHOW SESSION STATUS LIKE 'Bytes_sent'")[0][1]) < 100_000


@pytest.mark.parametrize(
    ("key_type", "stored", "queued"),
    [("VARCHAR(9) CHARACTER SET latin1", "Café", "CAFÉ "), ("UUID", UUID, UUID.replace("-", "").upper())],
)
@pytest.mark.mysql_only
def test_a_row_concerns_it_in_any_spelling_of_its_key(project, key_type, stored, queued):
    if key_type == "UUID" and project.stack.database.flavour == "mysql":
        pytest.skip("MySQL has no UUID type")
    project.sql(f"CREATE TABLE products (code {key_type} PRIMARY KEY)")
    project.sql("INSERT INTO products VALUES (%s)", [stored])
    project.configure('[entity.product]\ntable = "products"\nindex = "$products"\nfields = ["code"]')
    project.init()
    project.signal("product", ["other"])
    row = project.signal("product", [queued])

    told = story(project, stored)

    assert (told.coverage, [each["id"] for each in told.outbox]) == ("in_flight", [row])


def test_a_change_that_arrives_while_it_looks_is_no_drift(shop, monkeypatch):
    shop.signal("product", [1])

    def fetch_and_fall_behind(client, index, ids):
        fetched = fetch(client, index, ids)
        if ids == [1]:
            shop.drain()
        return fetched

    monkeypatch.setattr("toolkit.operations.reconcile.explain.fetch", fetch_and_fall_behind)

    assert story(shop, "1").state == "in_step"
