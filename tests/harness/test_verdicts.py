"""The harness can fail, says why, and never passes what it did not put to the test."""

import sys
from pathlib import Path

import pytest

from toolkit.harness.running.runner import exit_code
from toolkit.harness.world import World

FAULTY_WORKER = Path(__file__).with_name("faulty_worker.py")


@pytest.mark.parametrize(
    ("flaw", "scenario", "broken_promise"),
    [
        ("done_before_the_push", "killed-worker", "no row is done before the engine has confirmed it"),
        ("settles_anothers_rows", "one-of-three", "no row is done before the engine has confirmed it"),
        ("takes_rows_from_the_living", "one-of-three", "a row stays with a worker that holds its lock"),
        ("item_errors_ignored", "partial-bulk", "a row with a rejected document is not done"),
        ("no_versions", "zombie-worker", "went back from write"),
        ("plain_fifo", "cascade-fairness", "an edit overtakes a flood of cascades"),
        ("edits_always_first", "cascade-fairness", "a cascade gets its share"),
        ("attempts_spent_in_an_outage", "engine-down", "spends no attempt"),
        ("writes_create_the_index", "missing-index", "no write creates an index"),
        ("cascades_cut_at_500", "every-route", "every index equals the database"),
        ("descendants_skipped", "every-route", "ancestors"),
        ("failures_shared_between_types", "partial-bulk", "the same id does not fail in another entity type"),
        ("retry_delays_ignored", "retry-schedule", "retry 1 waits for 2 s"),
        ("cascades_never_merged", "hot-lookup", "100 waiting edits cost under 10 passes"),
        ("any_database_may_write", "staging-copy", "staging's worker changes no document"),
    ],
)
@pytest.mark.slow
def test_a_faulty_worker_fails(play, flaw, scenario, broken_promise):
    result = play(scenario, worker=[sys.executable, str(FAULTY_WORKER), flaw])
    assert (result.verdict, exit_code([result])) == ("failed", 1), result.reason
    assert broken_promise in result.reason


@pytest.mark.slow
def test_a_worker_that_follows_one_route_to_a_table_fails(play, user_files):
    with (user_files / "dump.sql").open("a") as dump:
        dump.write(
            "ALTER TABLE products ADD made_in INT DEFAULT 1, ADD FOREIGN KEY (made_in) REFERENCES countries (id);"
        )
    with (user_files / "toolkit.toml").open("a") as config:
        config.write('[entity.product.one.origin]\ntable = "countries"\nfields = ["name"]\n')
    result = play("every-route", worker=[sys.executable, str(FAULTY_WORKER), "one_route_to_each_table"])
    assert result.verdict == "failed", result.reason
    assert "stale in origin.name" in result.reason


@pytest.mark.slow
def test_a_worker_with_no_watchdog_fails(play, monkeypatch):
    expect_converged = World.expect_converged

    # Only this wait is in vain, so only this one can be short on any machine.
    def impatiently(world, **counts):
        world.patience = 1
        expect_converged(world, **counts)

    monkeypatch.setattr(World, "expect_converged", impatiently)
    result = play("killed-worker", worker=[sys.executable, str(FAULTY_WORKER), "no_watchdog"])
    assert result.verdict == "failed", result.reason
    assert "is processing" in result.reason


@pytest.mark.slow
def test_a_command_that_ends_before_its_cue_fails(play, story):
    result = play(story('world.run_until(["rebuild.filling"], "prune")'))
    assert result.verdict == "failed"
    assert "the prune gets as far as 'rebuild.filling'" in result.reason


def test_a_worker_that_exits_fails_with_its_last_words(play):
    result = play("engine-down", worker=["sh", "-c", "echo no licence >&2; exit 7"])
    assert result.verdict == "failed"
    assert "exited 7. no licence" in result.reason


@pytest.mark.slow
def test_a_step_backwards_fails_even_if_it_is_made_good(play, story):
    result = play(
        story("""
        edit = world.workload.edit()
        world.expect_arrival(edit, "the first edit arrives")
        ((key, old),) = world.engine.fetch(edit.entity, edit.stamps).items()
        world.expect_arrival(world.workload.edit(edit), "the second edit arrives")
        world.expect_drained()
        world.engine.request("PUT", f"/{world.engine.alias(edit.entity)}/_doc/{key}", old)
        world.monitor.look()
        world.workload.edit(edit)
        world.expect_converged()
        """)
    )
    broken = [check.name for check in result.history.checks if not check.passed]
    assert broken == ["no document goes back to an older state"]


@pytest.mark.slow
def test_every_kind_of_difference_is_named(play, story):
    result = play(
        story("""
        products = f"/{world.engine.alias('product')}"
        world.engine.request("DELETE", f"{products}/_doc/1")
        world.engine.request("POST", f"{products}/_update/2", {"doc": {"brand": {"name": "Other"}}})
        world.engine.request("PUT", f"{products}/_doc/999", {})
        world.expect_converged()
        """)
    )
    assert result.verdict == "failed"
    assert set(map(str, result.history.differences)) == {
        "product 1 is missing",
        "product 2 is stale in brand.name",
        "product 999 is orphaned",
    }


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("world.search_link.cut()\nworld.search_link.heal()\nworld.expect_converged()", "Nothing shows"),
        ("world.search_link.hold()\nworld.patience = 0.2\nworld.wait_until_claimed()", "never bit"),
        ("pass", "checked nothing"),
        ("world.expect_converged()\nworld.no_such_thing()", "line 3 of my_story.py"),
    ],
)
@pytest.mark.slow
def test_an_untested_promise_is_inconclusive(play, story, body, reason):
    result = play(story(body))
    assert (result.verdict, exit_code([result])) == ("inconclusive", 3)
    assert reason in result.reason
