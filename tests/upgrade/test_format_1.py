"""What the first release stored opens whole."""

import pytest
from msgspec.structs import asdict

from tests.healthy.support import problems, status, wait_until_right
from tests.rebuild.support import generations
from tests.support.waiting import wait_until
from tests.upgrade.stored_state import FORMAT_1, configure, dump_database, restore
from toolkit.bundled import SCHEMA_DIR
from toolkit.config import EntityConfig, load_config
from toolkit.documents.definition import define
from toolkit.documents.registry import Registry

pytestmark = pytest.mark.mysql_only


@pytest.fixture
def released(project):
    restore(project, FORMAT_1)
    configure(project, FORMAT_1, audit=True)
    return project


def table_shapes(project):
    tables = [name for (name,) in project.sql("SHOW TABLES LIKE 'reindex%'")]
    return {
        name: (
            project.sql(f"SHOW COLUMNS FROM {name}"),
            sorted(row[2:5] for row in project.sql(f"SHOW KEYS FROM {name}")),
        )
        for name in tables
    }


def test_the_definition_hashes_are_those_of_format_1(project):
    configure(project, FORMAT_1)
    shop, cdli = (
        Registry(load_config(project.config_path)),
        Registry(load_config(FORMAT_1 / "cdli/toolkit.toml")),
    )

    assert shop.definition("product").hash == "aaf85a4e780ecf18"
    assert shop.definition("brand").hash_without_imports == "3bca418c8e20b838"
    assert {name: cdli.definition(name).hash for name in cdli.config.entity} == {
        "artifact": "519fff1a9cd02eff",
        "publication": "17430c775b60b2b2",
        "provenience": "9c4991343f8ba16a",
        "collection": "2afcd5f89c7da346",
        "period": "c5f900b78660c7d6",
    }


def test_a_new_key_changes_a_hash_only_when_it_is_set():
    class Later(EntityConfig, frozen=True, kw_only=True):
        option: bool = False

    today = EntityConfig(table="t", index="i", fields=("a",))

    assert define(Later(**asdict(today)), {}) == define(today, {})
    assert define(Later(**asdict(today), option=True), {}).hash != define(today, {}).hash


@pytest.mark.slow
def test_before_init_every_command_says_what_to_run_and_touches_nothing(released):
    before = dump_database(released), released.http("GET", f"/{released.name}*")

    for command in (
        "poll --drain",
        "backfill",
        "rebuild",
        "reconcile --repair",
        "status",
        "deadletters --retry",
    ):
        assert (
            "format 1" in (said := released.run(*command.split(), expect=3).stderr) and "toolkit init" in said
        )
    assert "ALTER TABLE reindex_capture ADD COLUMN" in released.run("init", "--sql").stdout
    released.run("doctor", expect=1)

    assert (dump_database(released), released.http("GET", f"/{released.name}*")) == before


@pytest.mark.slow
def test_after_init_nothing_is_lost_and_no_rebuild_is_needed(released):
    rows = released.outbox()
    assert "Kitchen" in str(released.documents("products"))

    upgrade = released.run("init", "--triggers")

    assert f"Claimed the index {released.index('products_v2')}" in upgrade.stdout and not upgrade.stderr
    assert [{column: row[column] for column in rows[0]} for row in released.outbox()] == rows
    assert {kind for kind, _ in problems(released)} <= {"unverified", "poller", "lag"}
    assert released.run("init", "--triggers").stdout == "Nothing to do.\n"

    released.script("""
        UPDATE brands SET name = 'Mended' WHERE name = 'Poison';
        UPDATE reindex_outbox SET retry_after = UTC_TIMESTAMP() WHERE retry_after IS NOT NULL
    """)
    assert released.run_json("deadletters", "--retry") == {"retried": 1}
    released.start_poller()
    wait_until_right(released)
    wait_until(lambda: not released.outbox("status <> 'done'"))
    assert "Kitchen" not in str(released.documents("products"))

    assert not status(released)["entities"]["product"]["rebuild"]["is_running"]
    released.run("rebuild", "--abandon")
    assert generations(released) == ["products_v1"] and not released.sql("SELECT 1 FROM reindex_replay")
    assert status(released)["healthy"]


@pytest.mark.slow
def test_a_waiting_poller_starts_work_once_init_has_run(released):
    poller = released.start("poll")
    poller.wait_for("poller.waiting", "the database")
    assert "format 1" in poller.log()

    released.run("init", "--triggers")

    wait_until(lambda: released.document("products", 4)["name"] == "Pending")


@pytest.mark.parametrize("by_script", [False, True])
def test_a_migrated_database_has_the_tables_of_a_new_one(released, newly_set_up, by_script):
    if by_script:
        for statement in released.run_json("init", "--sql")["statements"]:
            released.sql(statement)
        assert "toolkit init" in released.run("poll", "--drain", expect=3).stderr
    else:
        released.run("init")

    assert table_shapes(released) == table_shapes(newly_set_up)


@pytest.fixture
def newly_set_up(new_project):
    other = new_project()
    other.sql("CREATE TABLE things (id INT PRIMARY KEY)")
    other.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["id"]')
    other.init()
    return other


def test_the_published_outbox_is_the_one_that_init_makes(project, newly_set_up):
    project.script((SCHEMA_DIR / "reindex_outbox.sql").read_text())

    assert table_shapes(project)["reindex_outbox"] == table_shapes(newly_set_up)["reindex_outbox"]


@pytest.mark.slow
def test_a_newer_format_stops_a_running_poller_and_every_command(shop):
    poller = shop.start_poller()

    shop.sql("UPDATE reindex_format SET version = version + 1")

    poller.wait_for("poller.waiting", "the database")
    assert "Upgrade the toolkit here" in poller.log()
    row = shop.signal("product", [1])
    for command in ("init", "poll --drain", "backfill"):
        assert "Upgrade the toolkit here" in shop.run(*command.split(), expect=3).stderr
    assert shop.row(row)["status"] == "pending"


def test_the_triggers_can_be_dropped_before_the_tables_are_migrated(released):
    released.run("init", "--drop-triggers")

    assert not released.sql("SHOW TRIGGERS")
