"""An index's own pipeline or mapping may refuse one document, or stand in the way of them all."""

import pytest

from toolkit.errors import Outage


def states(project):
    return [(row["status"], row["retry_count"]) for row in project.outbox()]


def replace_index(project, mappings):
    project.http("DELETE", f"/{project.index('products_v1')}")
    project.http("PUT", f"/{project.index('products')}", {"mappings": mappings})


@pytest.mark.whole_engine
def test_a_document_that_a_pipeline_refuses_fails_alone(shop):
    refusal = {"fail": {"if": "ctx.name == 'Teapot'", "message": "no teapots"}}
    shop.http("PUT", f"/_ingest/pipeline/{shop.name}", {"processors": [refusal]})
    shop.change_settings("products", {"index.default_pipeline": shop.name})
    shop.signal("product", [1])
    refused = shop.signal("product", [2])
    shop.drain()

    assert states(shop) == [("done", 0), ("pending", 1)]
    assert "no teapots" in shop.row(refused)["error"]


def test_a_missing_pipeline_is_an_outage(shop):
    shop.change_settings("products", {"index.default_pipeline": "absent"})
    shop.signal("product", [1, 2])
    with pytest.raises(Outage, match="absent"):
        shop.drain()

    assert states(shop) == [("pending", 0)]


def test_an_index_that_requires_routing_is_an_outage(shop):
    replace_index(shop, {"_routing": {"required": True}})
    shop.signal("product", [1, 2])
    with pytest.raises(Outage, match="routing"):
        shop.drain()

    assert states(shop) == [("pending", 0)]


def test_a_rejected_value_that_reads_like_an_outage_fails_alone(shop):
    replace_index(shop, {"properties": {"name": {"type": "long"}}})
    shop.sql("UPDATE products SET name = CASE id WHEN 1 THEN '7' ELSE 'no write index is defined' END")
    shop.signal("product", [1])
    shop.signal("product", [2])
    shop.drain()

    assert states(shop) == [("done", 0), ("pending", 1)]
