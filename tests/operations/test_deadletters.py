"""Listing, retrying and dropping parked rows."""

import pytest

from tests.operations.support import park
from tests.support.shop import add_products, with_product_setting


def test_rows_that_the_engine_rejects_for_one_reason_are_one_cause(shop):
    shop.http("DELETE", f"/{shop.index('products_v1')}")
    shop.write("numbers.json", '{"mappings": {"properties": {"name": {"type": "long"}}}}')
    shop.configure(with_product_setting('mapping = "numbers.json"'), poller="retry_delays = []")
    # With one name that fits, `init` takes the mapping.
    shop.sql("UPDATE products SET name = '5' WHERE id = 5")
    shop.init()
    ids = add_products(shop, 500)
    shop.sql("UPDATE products SET name = 'it''s \"quoted\"' WHERE id = 101")
    for some in [[1], *([each] for each in ids[:40]), ids]:
        shop.signal("product", some)
    shop.signal("product", {"not": "a list"})
    shop.signal("product", "nor this")
    shop.drain()

    listing = shop.run_json("deadletters", "--limit", 3)

    assert (listing["total"], [cause["rows"] for cause in listing["causes"]]) == (44, [42, 2])
    assert [row["entity_ids"] for row in listing["dead_letters"]] == [[1], [100], [101]]
    assert shop.run("deadletters").stdout.count("failed to parse field [name]") == 1


@pytest.mark.slow
def test_filters_choose_what_is_retried_or_dropped(shop):
    rows = [shop.signal(name, [1]) for name in ("product", "product", "brand", "retired_type")]
    for row, error in zip(rows, ["too big", "bad date", "too big", "too big"], strict=True):
        park(shop, row, error)
    waiting = shop.signal("brand", [2])

    shop.run("deadletters", "--discard", expect=2)
    assert "Did you mean 'brand'?" in shop.run("deadletters", "--entity", "brnd", expect=2).stderr
    assert shop.run_json("deadletters", "--entity", "retired_type", "--discard") == {"discarded": 1}
    assert shop.run_json("deadletters", "--entity", "product", "--matching", "big", "--retry") == {
        "retried": 1
    }

    statuses = {row["id"]: row["status"] for row in shop.outbox()}
    assert statuses == {rows[0]: "pending", rows[1]: "failed", rows[2]: "failed", waiting: "pending"}


def test_markup_and_escapes_are_shown_as_text(shop):
    row = shop.signal("[red]", ["[bold]\x1b[2J"])
    park(shop, row, "[/red] <b> :smile: \x1b]0;title\x07")

    for options in ([], ["--id", row]):
        shown = shop.run("deadletters", *options).stdout

        assert "[red]" in shown and "[/red] <b> :smile: \\x1b]0;title\\x07" in shown and "\x1b" not in shown
