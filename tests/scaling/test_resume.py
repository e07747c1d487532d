"""A backfill, rebuild or reconcile that is interrupted, and carried on."""

import json
import os
import signal

import pytest

from tests.rebuild.support import behind_alias, generations
from tests.support.shop import SHOP_CONFIG, with_product_setting
from tests.support.waiting import wait_until
from toolkit.documents.read.keys import KeyRange
from toolkit.harness.inside.listening import CUES_VARIABLE

# It logs each build, and hangs on one document for as long as a file is there.
COUNTING = """
import os, time

def count(document):
    while document["id"] == 900 and os.path.exists("hang"):
        time.sleep(0.02)
    with open("built", "a") as log:
        log.write(f"{document['id']}\\n")
    return document
"""


@pytest.fixture
def counted(live, monkeypatch):
    monkeypatch.chdir(live.directory)
    live.write("counting.py", COUNTING)
    live.configure(with_product_setting('transform = "counting:count"'))
    live.backfill()
    return live


def built(project):
    path = project.directory / "built"
    ids = list(map(int, path.read_text().split()))
    path.unlink()
    return ids


def interrupt(project, command, number=signal.SIGKILL):
    """With two workers a range has 250 rows, so one of the five is left hanging."""
    project.write("hang", "")
    process = project.start(command, "-e", "product", "--workers", 2)
    wait_until(lambda: len(process.heard("command.range-finished")) == 4)
    (running,) = project.run_json("status", expect=None)["entities"]["product"]["fills"]
    assert (running["is_running"], running["documents"], running["total"]) == (True, 755, 1005)
    process.send_signal(number)
    process.wait(60)
    (project.directory / "hang").unlink()
    wait_until(lambda: f"Run `toolkit {command} --resume`" in project.run("status", expect=None).stdout)
    built(project)
    return process


@pytest.mark.parametrize("command", ["backfill", "rebuild", "reconcile"])
@pytest.mark.slow
def test_a_killed_run_does_only_the_range_that_was_left(counted, command):
    interrupt(counted, command)

    report = counted.run_json(command, "-e", "product", "--resume")["entities"]["product"]

    # A backfill first tries the transform on a hundred rows from each end.
    assert set(built(counted)) & set(range(200, 1000)) == set(range(845, 1000))
    assert report[{"backfill": "indexed", "rebuild": "documents", "reconcile": "checked"}[command]] == 1005
    counted.assert_in_step()
    counted.run("status")
    assert not counted.sql("SELECT 1 FROM reindex_fill WHERE entity_type = 'product' AND job = %s", [command])


@pytest.mark.slow
def test_a_rebuild_that_is_told_to_stop_says_so_and_misses_nothing_meanwhile(counted):
    process = interrupt(counted, "rebuild", signal.SIGTERM)
    assert "interrupted after 755 of 1,005 documents" in process.log()
    counted.script("UPDATE brands SET name = 'Meanwhile'; DELETE FROM products WHERE id = 200")
    counted.drain()

    counted.run("rebuild", "-e", "product", "--resume")

    assert behind_alias(counted) == "products_v2"
    counted.assert_in_step()


@pytest.mark.slow
def test_a_rebuild_resumed_after_a_migration_compares_its_finished_ranges(counted):
    interrupt(counted, "rebuild")
    counted.sql("TRUNCATE TABLE reviews")
    counted.init(drop_triggers=True)
    counted.init(triggers=True)

    counted.run("rebuild", "-e", "product", "--resume")

    counted.assert_in_step()


@pytest.mark.slow
def test_a_resumed_reconcile_reports_and_repairs_what_it_had_found(counted):
    counted.http("DELETE", f"/{counted.index('products')}/_doc/150")
    interrupt(counted, "reconcile")

    report = counted.run_json("reconcile", "--resume", "--repair")["entities"]["product"]

    assert (report["missing"], report["repaired"]) == (1, 1)


@pytest.mark.parametrize("command", ["backfill", "rebuild"])
@pytest.mark.slow
def test_a_changed_definition_is_refused_and_a_plain_run_starts_over(counted, command):
    interrupt(counted, command)
    counted.configure(SHOP_CONFIG.replace('"price"]', '"price", "stock"]'))

    assert (
        "its definition or its mapping has changed"
        in counted.run(command, "--resume", "-e", "product", expect=2).stderr
    )
    assert len(generations(counted)) == 1 + (command == "rebuild")
    assert "starting over" in counted.run(command, "-e", "product").stderr
    counted.assert_in_step()


@pytest.mark.slow
def test_a_backfill_is_not_resumed_into_another_index(counted):
    interrupt(counted, "backfill")
    counted.http("DELETE", f"/{counted.index('products_v1')}")
    counted.init()

    assert "its index has been replaced" in counted.run("backfill", "--resume", expect=2).stderr


@pytest.mark.slow
def test_entities_that_were_finished_are_not_rebuilt_again(live):
    cues = json.dumps(["rebuild.finishing", "rebuild.filling"])
    process = live.start("rebuild", env=os.environ | {CUES_VARIABLE: cues})
    process.wait_for("rebuild.filling", "brand")
    process.kill()

    live.run("rebuild", "--resume")

    assert (behind_alias(live), behind_alias(live, "brands")) == ("products_v2", "brands_v2")
    live.assert_in_step()
    assert "starts at the beginning" in live.run("rebuild", "--resume").stderr


@pytest.mark.parametrize(
    ("columns", "key", "values"),
    [
        ("a BIGINT", "a", lambda n: f"{n**6}"),
        ("a VARCHAR(20)", "a", lambda n: f"'{'aAéZ'[n % 4]}{n}'"),
        ("a INT, b VARCHAR(20)", "a, b", lambda n: f"{int(n > 990)}, 'k:{n}'"),
    ],
    ids=["skewed", "text", "composite"],
)
def test_ranges_are_even_and_cover_every_key_once(project, columns, key, values):
    rows = ", ".join(f"({values(n)})" for n in range(1030))
    project.script(f"CREATE TABLE things ({columns}, PRIMARY KEY ({key})); INSERT INTO things VALUES {rows}")
    project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["a"]')
    session = project.session()
    keys = project.deployment().registry.entity("thing", session).keys

    ranges = [next(keys.pages(session, 2000, each)) for each in keys.split(session, 100, KeyRange())]

    assert list(map(len, ranges)) == [100] * 10 + [30]
    assert len({each for ids in ranges for each in ids}) == 1030
