"""A rebuild that is killed or cut off leaves a full index under the name, and can be run again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rebuild.support import Killed, behind_alias, generations, kill
from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.errors import LockHeld, Outage, ToolkitError
from toolkit.operations.rebuild.run import rebuilder
from toolkit.search.indexes import Indexes

STEPS = ["creating", "filling", "restoring", "verifying", "swapping", "finishing"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("then", ["rebuild", "abandon"])
def test_a_killed_rebuild_leaves_the_poller_healthy_and_can_be_rerun_or_abandoned(live, rebuild, step, then):
    with pytest.raises(Killed):
        rebuild({step: kill})
    live.assert_in_step()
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


def test_two_rebuilds_of_one_entity_cannot_overlap(live, rebuild):
    with rebuilder(live.deployment(), "product"), pytest.raises(LockHeld):
        rebuild()


@pytest.mark.parametrize("step", ["copying", "swapping"])
@pytest.mark.whole_engine
def test_a_rebuild_of_a_concrete_index_that_is_killed_around_the_copy_can_be_rerun(live, rebuild, step):
    live.http("PUT", f"/{live.index('legacy')}")
    live.configure(SHOP_CONFIG.replace("$products", "$legacy"))
    live.backfill()
    with pytest.raises(Killed):
        rebuild({step: kill})
    live.assert_in_step()

    rebuild()

    assert generations(live, "legacy") == ["legacy_v0", "legacy_v2"]
    assert live.documents("legacy_v0") == live.documents("legacy")
    live.assert_in_step()


def test_a_half_filled_index_does_not_pass_for_a_dropped_one_of_the_same_name(live, rebuild):
    for action in ("rebuild", "roll_back", "drop_old"):
        rebuild(action=action)
    with pytest.raises(Killed):
        rebuild({"filling": kill})

    with pytest.raises(ToolkitError, match="no previous index"):
        rebuild(action="roll_back")
    assert generations(live) == ["products_v1"]


def lose_the_swaps_reply(project, link, monkeypatch, *, heals):
    """The link heals, if at all, before the rebuild hears of the loss."""
    change_aliases = Indexes.change_aliases

    def unanswered(*arguments):
        monkeypatch.setattr(Indexes, "change_aliases", change_aliases)
        link.hold_replies()
        with ThreadPoolExecutor() as pool:
            swapping = pool.submit(change_aliases, *arguments)
            wait_until(lambda: behind_alias(project) == "products_v2", "the swap to land")
            link.cut()
        if heals:
            link.heal()
        swapping.result()

    monkeypatch.setattr(Indexes, "change_aliases", unanswered)


def test_a_swap_whose_reply_is_lost_still_counts(live, rebuild, monkeypatch, caplog):
    link = live.link_search()
    live.configure(SHOP_CONFIG)

    report = rebuild({"swapping": lambda: lose_the_swaps_reply(live, link, monkeypatch, heals=True)})

    assert "its reply was lost" in caplog.text
    assert (report.index, report.documents) == (live.index("products_v2"), 5)
    live.assert_in_step()


@pytest.mark.slow
def test_a_rebuild_that_never_hears_of_its_swap_can_be_rerun(live, rebuild, monkeypatch):
    link = live.link_search()
    live.configure(SHOP_CONFIG)
    with pytest.raises(Outage, match="Cannot reach the search engine"):
        rebuild({"swapping": lambda: lose_the_swaps_reply(live, link, monkeypatch, heals=False)})
    live.assert_in_step()
    link.heal()

    assert rebuild().previous == live.index("products_v2")
    assert not live.sql("SELECT 1 FROM reindex_rebuild")
    live.assert_in_step()
