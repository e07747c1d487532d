"""Indexes and aliases that someone else set up, with features that change what a read or a write means."""

import pytest

from tests.operations.support import findings, plant, reconciled
from tests.support.shop import SHOP_CONFIG
from toolkit.errors import Outage, Unverified
from toolkit.operations.doctor import examine


def adopt(project, name, body):
    assert project.http("PUT", f"/{project.index('legacy')}", body)["acknowledged"]
    project.configure(SHOP_CONFIG.replace("$products", f"${name}"))


def test_an_orphan_that_the_read_aliass_filter_hides_is_found(shop):
    adopt(shop, "some", {"aliases": {shop.index("some"): {"filter": {"range": {"id": {"lt": 3}}}}}})
    shop.backfill()
    plant(shop, "legacy", 77, {"id": 77})

    assert findings(reconciled(shop)) == {77: ("orphaned", "uncovered")}


@pytest.mark.parametrize("key", ["index_routing", "search_routing"])
def test_a_read_alias_with_routing_is_refused(shop, key):
    adopt(
        shop, "routed", {"settings": {"number_of_shards": 3}, "aliases": {shop.index("routed"): {key: "a"}}}
    )

    with pytest.raises(Outage, match="Remove its routing"):
        shop.init()


@pytest.mark.whole_engine
def test_documents_written_with_routing_are_never_called_clean_and_a_rebuild_ends_them(shop):
    adopt(shop, "legacy", {"settings": {"number_of_shards": 3}})
    for routing in "abcdef":
        shop.http("PUT", f"/{shop.index('legacy')}/_doc/1?routing={routing}", {"name": "Old"})
    shop.backfill()
    assert shop.http("GET", f"/{shop.index('legacy')}/_count?q=name:Old")["count"]

    with pytest.raises(Unverified, match=r"routing value, such as '1'.*toolkit rebuild"):
        reconciled(shop)

    shop.run("rebuild", "--entity", "product")
    assert reconciled(shop).findings == []


@pytest.mark.whole_engine
def test_a_data_stream_is_refused_by_name(shop, request):
    stream = shop.index("stream")
    shop.http("PUT", f"/_index_template/{stream}", {"index_patterns": [stream], "data_stream": {}})
    request.addfinalizer(lambda: shop.http("DELETE", f"/_index_template/{stream}"))
    shop.http("PUT", f"/_data_stream/{stream}")
    request.addfinalizer(lambda: shop.http("DELETE", f"/_data_stream/{stream}"))
    shop.configure(SHOP_CONFIG.replace("$products", "$stream"))

    assert f"{stream} is a data stream" in shop.run("rebuild", "--entity", "product", expect=3).stderr
    assert shop.http("GET", f"/{stream}_v*") == {}


@pytest.mark.parametrize("key", ["index.default_pipeline", "index.final_pipeline"])
@pytest.mark.whole_engine
def test_doctor_warns_of_an_ingest_pipeline(shop, key, request):
    shop.http("PUT", f"/_ingest/pipeline/{shop.name}", {"processors": [{"set": {"field": "x", "value": 1}}]})
    request.addfinalizer(lambda: shop.http("DELETE", f"/_ingest/pipeline/{shop.name}"))
    shop.change_settings("products", {key: shop.name})

    (fault,) = (check for check in examine(shop.deployment()) if check.verdict != "ok")

    assert fault.verdict == "warning" and key in fault.detail


def test_doctor_accepts_an_engine_that_passes_for_elasticsearch(shop, request):
    def disguise(is_on):
        setting = {"compatibility.override_main_response_version": is_on}
        return shop.http("PUT", "/_cluster/settings", {"transient": setting})

    if "error" in disguise(True):
        pytest.skip("Only OpenSearch 2 has this setting.")
    request.addfinalizer(lambda: disguise(None))

    assert [check for check in examine(shop.deployment()) if check.verdict != "ok"] == []
