"""Several pollers on one outbox. The scenario `one-of-three` has their faults."""

import signal

import pytest

from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.outbox.queue.settle import Settler
from toolkit.poller.claiming import Claimer

COUNTRIES = '[entity.country]\ntable = "countries"\nindex = "$countries"\nfields = ["name"]\n'


def pollers(project):
    return {each["pid"]: each for each in project.run_json("status", expect=None)["pollers"]}


def start_with(project, entities, name):
    """A shared poller with a config of its own. The project's own config stays as it was."""
    own = project.config_path.read_text()
    project.configure(entities)
    project.write(name, project.config_path.read_text())
    project.config_path.write_text(own)
    return project.start_poller("--shared", "-c", name)


@pytest.mark.slow
def test_plain_and_shared_pollers_keep_each_other_out_and_a_standby_takes_over(live):
    plain = live.start_poller()
    assert "is not shared" in live.run("poll", "--shared", expect=3).stderr
    shared = live.start("poll", "--shared", "--standby")
    shared.wait_for("poller.standing-by")

    plain.terminate()
    shared.wait_for("poller.leading")

    assert "Join them with `--shared`" in live.run("poll", "--once", expect=3).stderr
    live.run("poll", "--shared", "--drain")


@pytest.mark.slow
def test_a_plain_poller_is_kept_out_while_shared_ones_have_no_leader(live):
    leader = live.start_poller("--shared")
    leader.wait_for("poller.leading")
    other = live.start_poller("--shared")
    other.send_signal(signal.SIGSTOP)
    leader.kill()

    live.run("poll", "--once", expect=3)


@pytest.mark.slow
def test_one_leads_and_another_follows_it(live):
    first = live.start_poller("--shared")
    first.wait_for("poller.leading")
    second = live.start_poller("--shared")
    assert {pid: each["is_leader"] for pid, each in pollers(live).items()} == {
        first.pid: True,
        second.pid: False,
    }
    assert not second.heard("poller.leading")

    first.kill()

    second.wait_for("poller.leading")
    assert list(pollers(live)) == [second.pid]
    live.run("status")


def test_only_its_owner_settles_a_row(shop):
    row, session = shop.signal("product", [1]), shop.session()
    Claimer(session, 7, 10, 10).claim()
    stranger = Settler(session, 8)

    stranger.complete([row])
    stranger.release([row])
    stranger.park([row], "no")
    stranger.recover_stuck(None)

    assert (shop.row(row)["status"], shop.row(row)["claimed_by"]) == ("processing", 7)


def test_merging_does_not_wait_for_rows_that_another_poller_is_claiming(shop):
    held, free = (shop.cascade("product", "brands", 1) for _ in range(2))
    shop.sql("SELECT id FROM reindex_outbox WHERE id = %s FOR UPDATE", [held], on=shop.connect())

    assert Settler(shop.session(), 7).complete_unclaimed([held, free]) == 1


@pytest.mark.slow
def test_a_poller_with_the_older_config_leaves_a_new_entity_and_the_lead_to_the_newer(live):
    old = start_with(live, SHOP_CONFIG, "old.toml")
    old.wait_for("poller.leading")
    live.configure(SHOP_CONFIG + COUNTRIES)
    live.init(triggers=True)
    live.backfill()
    new = live.start_poller("--shared")

    new.wait_for("poller.leading")
    for _ in range(20):
        live.wait_for_status(live.signal("country", [1]), "done")

    assert "ERROR" not in old.log()
    assert pollers(live)[old.pid]["differs_in"] == ["country"]
    assert f"(process {old.pid}) runs with another definition of country" in live.run("doctor").stdout
    live.run("status")


@pytest.mark.slow
def test_after_a_rebuild_only_pollers_with_the_new_definition_write(live):
    older = [SHOP_CONFIG.replace('"name", "price"]', fields) for fields in ('"name"]', '"price"]')]
    old = [start_with(live, entities, f"old{number}.toml") for number, entities in enumerate(older)]
    live.configure(SHOP_CONFIG.replace('"name", "price"]', '"name", "price", "stock"]'))
    live.start_poller("--shared")
    live.run("rebuild", "-e", "product")

    def edit_until_both_have_given_up():
        live.sql("UPDATE products SET stock = stock + 1 WHERE id = 1")
        wait_until(lambda: not live.outbox("status <> 'done'"))
        live.assert_in_step()
        return all("product" in each.heard("poller.waiting") for each in old)

    wait_until(edit_until_both_have_given_up, timeout=120)
    wait_until(
        lambda: all(
            "later definition" in pollers(live)[each.pid]["troubles"].get("product", "") for each in old
        )
    )
    assert not [each for each in live.run_json("status", expect=None)["problems"] if each["kind"] == "outage"]


@pytest.mark.slow
def test_pollers_that_write_one_entity_to_two_indexes_are_not_healthy(live):
    start_with(live, SHOP_CONFIG, "old.toml")
    live.configure(SHOP_CONFIG.replace("$products", "$renamed"))
    live.init()
    live.backfill()
    live.start_poller("--shared")

    wait_until(lambda: "One poller writes it to" in live.run("status", expect=None).stdout)
