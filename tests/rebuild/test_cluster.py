"""What the cluster and its operators have set up: concrete indexes, templates, aliases and rules."""

import pytest

from tests.rebuild.support import behind_alias, generations
from tests.support.shop import SHOP_CONFIG
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.search.generations import Generations, NewIndex
from toolkit.search.indexes import Indexes


@pytest.mark.whole_engine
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


@pytest.mark.whole_engine
def test_the_copy_is_exact_whatever_the_concrete_indexs_pipeline_and_page_limit(live, rebuild, request):
    pipeline = f"/_ingest/pipeline/{live.name}"
    live.http("PUT", pipeline, {"processors": [{"set": {"field": "old", "value": "{{old}}!"}}]})
    request.addfinalizer(lambda: live.http("DELETE", pipeline))
    settings = {"default_pipeline": live.name, "max_result_window": 5}
    live.http("PUT", f"/{live.index('legacy')}", {"settings": settings})
    live.http("PUT", f"/{live.index('legacy')}/_doc/77", {"old": "shape"})
    live.configure(SHOP_CONFIG.replace("$products", "$legacy"))

    rebuild()

    assert live.document("legacy_v0", 77) == {"old": "shape!"}


@pytest.mark.whole_engine
def test_a_copy_that_is_deleted_is_not_created_again_by_copying(live, rebuild, monkeypatch):
    live.http("PUT", f"/{live.index('legacy')}/_doc/77", {"old": "shape"})
    live.configure(SHOP_CONFIG.replace("$products", "$legacy"))
    refresh = Indexes.refresh

    def delete_the_copy(indexes, name):
        live.http("DELETE", f"/{live.index('legacy_v0')}")
        refresh(indexes, name)

    with pytest.raises(ToolkitError, match="no such index"):
        rebuild({"copying": lambda: monkeypatch.setattr(Indexes, "refresh", delete_the_copy)})

    assert list(live.http("GET", f"/{live.index('legacy')}*")) == [
        live.index("legacy"),
        live.index("legacy_v1"),
    ]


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


def test_the_swap_moves_the_aliases_that_the_index_has_by_then_with_their_rules(live, rebuild):
    old, early, late = (live.index(name) for name in ("products_v1", "early", "late"))
    rule = {"filter": {"term": {"id": 1}}, "is_write_index": True}
    live.http("PUT", f"/{old}/_alias/{early}")
    changes = [{"remove": {"index": old, "alias": early}}, {"add": {"index": old, "alias": late, **rule}}]

    new = rebuild({"verifying": lambda: live.http("POST", "/_aliases", {"actions": changes})}).index

    assert live.http("GET", f"/{live.index('products')}_v*/_alias") == {
        old: {"aliases": {f"{old}_writes": {}}},
        new: {"aliases": {f"{new}_writes": {}, live.index("products"): {}, late: rule}},
    }


def test_a_generations_name_that_an_alias_has_is_passed_over(live, rebuild):
    live.http("PUT", f"/{live.index('brands_v1')}/_alias/{live.index('products_v2')}")

    assert rebuild().index == live.index("products_v3")


@pytest.mark.whole_engine
def test_a_cluster_that_demands_replicas_is_filled_with_them(live, rebuild, request, monkeypatch):
    awareness = "cluster.routing.allocation.awareness"
    request.addfinalizer(
        lambda: live.http("PUT", "/_cluster/settings", {"transient": {f"{awareness}.*": None}})
    )
    demand = {
        f"{awareness}.balance": True,
        f"{awareness}.attributes": "zone",
        f"{awareness}.force.zone.values": "a,b",
    }
    create = Indexes.create

    def demand_once_placed(*arguments, **record):
        # This node is in no zone, so it would be given no shard afterwards.
        state = create(*arguments, **record)
        assert live.http("PUT", "/_cluster/settings", {"transient": demand})["acknowledged"]
        return state

    monkeypatch.setattr(Indexes, "create", demand_once_placed)
    rebuild()

    assert behind_alias(live) == "products_v2"
    live.assert_in_step()


def test_an_index_with_a_shard_on_no_node_is_not_waited_for(shop):
    nowhere = {"settings": {"routing.allocation.require._name": "no such node"}}
    shop.http("PUT", f"/{shop.index('unplaced')}?wait_for_active_shards=0", nowhere)
    new = NewIndex(shop.index("unplaced"), {"index.refresh_interval": None}, {}, [])

    with pytest.raises(Outage, match="is on no node"):
        Generations(shop.deployment().search).start_serving(new)
