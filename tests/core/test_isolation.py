"""One bad thing stops only itself."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from tests.healthy.support import wait_for_problem
from tests.support.project import Project
from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from tests.support.waiting import wait_until
from toolkit.deployment import Deployment
from toolkit.errors import Outage
from toolkit.harness.stack import Stack, local_database
from toolkit.harness.stack.local_proxy import local_proxy
from toolkit.poller.loop import Poller, PollOptions
from toolkit.search.bulk import Push
from toolkit.sync.pipeline import Syncer

BROKEN_EMOJI = "x'EDA0BDEDB880'"
STALLING = """
import pathlib, time

def stall(document):
    pathlib.Path("stalled").touch()
    while pathlib.Path("stall").exists():
        time.sleep(0.01)
    return document
"""


@pytest.fixture
def stalling(shop):
    shop.write("stalling.py", STALLING)
    shop.write("stall", "")
    shop.configure(with_product_setting('transform = "stalling:stall"'))
    return shop


def wait_for_the_stall(project):
    wait_until((project.directory / "stalled").exists, "the transform to stall")
    (project.directory / "stalled").unlink()


def needs_lenient_text(project):
    if project.stack.database.flavour == "mysql":
        pytest.skip("MySQL refuses these bytes itself.")


@pytest.mark.mysql_only
def test_a_field_that_is_not_utf_8_fails_its_document_alone_and_is_named(shop):
    needs_lenient_text(shop)
    shop.configure(SHOP_CONFIG, poller="retry_delays = []")
    shop.sql(f"UPDATE brands SET name = {BROKEN_EMOJI} WHERE id = 2")
    row = shop.signal("product", [1, 2, 3, 4, 5])

    shop.run("poll", "--drain", expect=1)

    assert set(shop.documents("products")) == {"1", "2", "4", "5"}
    assert (
        shop.row(row)["error"]
        == f"id 3: cannot be built: brand.name holds bytes that are not UTF-8: {BROKEN_EMOJI}"
    )
    assert "because it cannot be built" in shop.run("explain", "-e", "product", 3, expect=1).stdout


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_key_that_is_not_utf_8_fails_its_document_alone_in_every_command(project):
    needs_lenient_text(project)
    project.sql("CREATE TABLE tags (slug VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY, uses INT)")
    project.configure(
        '[entity.tag]\ntable = "tags"\nindex = "$tags"\nfields = ["uses"]', poller="retry_delays = []"
    )
    project.init(triggers=True)
    project.sql(f"INSERT INTO tags VALUES ('a', 1), ({BROKEN_EMOJI}, 2), ('😀', 3)")

    project.run("poll", "--drain", expect=1)

    assert set(project.documents("tags")) == {"a", "😀"}
    for command, code in (("deadletters", 0), ("backfill", 1), ("reconcile", 1)):
        assert "its key slug holds bytes" in project.run(command, "--json", expect=code).stdout
    project.sql("DELETE FROM tags WHERE uses = 2")
    project.run("deadletters", "--retry")
    project.run("poll", "--drain")


@pytest.mark.mysql_only
def test_a_connection_left_in_the_middle_of_a_result_is_never_reused(shop):
    session = shop.session()

    def stumble(value):
        raise MemoryError

    session._driver.decoders[3] = stumble
    with pytest.raises(MemoryError):
        session.rows("SELECT id FROM products")

    assert not session.is_open


@pytest.mark.mysql_only
def test_json_that_only_the_server_accepts_is_named(project):
    needs_lenient_text(project)
    project.script(
        """CREATE TABLE things (id INT PRIMARY KEY, attrs JSON); INSERT INTO things VALUES (1, '{"n":1.}')"""
    )
    project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["attrs"]')
    project.init()

    assert "things.attrs cannot be read" in project.backfill()["thing"].failures[1]


def test_a_vector_column_is_a_list_of_numbers(stack, tmp_path, monkeypatch):
    if stack.database.flavour != "mysql":
        pytest.skip("This is about MySQL 9.")
    monkeypatch.setattr(import_module("toolkit.harness.stack.local_database"), "MYSQL_VERSION", "9.6")
    with (
        local_database("mysql") as server,
        Project(Stack("local", server, stack.search, local_proxy), tmp_path) as project,
    ):
        project.sql("CREATE TABLE things (id INT PRIMARY KEY, embedding VECTOR(3))")
        project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["embedding"]')
        project.init(triggers=True)
        project.sql("INSERT INTO things VALUES (1, TO_VECTOR('[1, 2, 3]')), (2, NULL)")
        project.drain()
        project.sql("UPDATE things SET embedding = TO_VECTOR('[0.1, -2, 3e5]') WHERE id = 1")
        project.drain()

        assert list(map(float, project.document("things", 1)["embedding"])) == [0.1, -2, 300000]
        assert project.document("things", 2) == {"embedding": None}


@pytest.mark.slow
def test_an_alter_that_waits_on_one_table_holds_only_its_type_and_status_names_the_table(shop):
    shop.backfill()
    shop.start_poller()
    reader = shop.connect()
    shop.sql("SELECT * FROM reviews", on=reader)
    with ThreadPoolExecutor() as pool:
        altering = pool.submit(
            shop.sql, "ALTER TABLE reviews ADD body TEXT", on=shop.connect(autocommit=True)
        )
        try:
            wait_until(lambda: shop.connections_in_state("Waiting for table metadata lock"))
            blocked = shop.signal("product", [1])
            shop.wait_for_status(blocked, "processing")

            shop.wait_for_status(shop.signal("brand", [1]), "done")
            wait_for_problem(shop, "outage", "product", saying="The table reviews is locked")
        finally:
            reader.rollback()
        altering.result()

    shop.wait_for_status(blocked, "done")
    assert shop.row(blocked)["retry_count"] == 0


def test_a_stalled_transform_holds_only_its_type(stalling):
    stalling.start_poller()
    stalled = stalling.signal("product", [1])
    wait_for_the_stall(stalling)

    stalling.wait_for_status(stalling.cascade("brand", "countries", 1), "done")
    stalling.wait_for_status(stalling.signal("brand", [1]), "done")

    assert stalling.row(stalled)["status"] == "processing"


def test_any_number_of_hanging_indexes_hold_only_their_types(shop, monkeypatch):
    names = [f"hanging{number}" for number in range(9)]
    entity = '[entity.{0}]\ntable = "brands"\nindex = "${0}"\nfields = ["name"]\n'
    shop.configure(SHOP_CONFIG + "".join(map(entity.format, names)))
    shop.init()
    run, watcher = Push.run, shop.deployment().database

    def hang(push, patience):
        if "hanging" in push._index_name:
            with watcher.connect() as session:
                is_done = f"SELECT 1 FROM reindex_outbox WHERE id = {last} AND status = 'done'"
                wait_until(lambda: session.rows(is_done), "the last row to overtake")
        return run(push, patience)

    monkeypatch.setattr(Push, "run", hang)
    for name in names:
        shop.signal(name, [1])
    last = shop.signal("product", [1])

    Poller(shop.deployment(), PollOptions(drain=True)).run()

    assert not shop.outbox("status <> 'done'")


@pytest.mark.slow
def test_a_row_that_was_only_in_hand_when_pollers_were_killed_does_not_park(stalling):
    row = stalling.signal("product", [1])
    for _ in range(7):
        poller = stalling.start("poll", "--standby")
        wait_for_the_stall(stalling)
        poller.kill()
        poller.wait()
    (stalling.directory / "stall").unlink()

    stalling.run("poll", "--drain", "--standby")

    assert stalling.row(row)["status"] == "done"


def test_the_rows_of_a_type_that_no_config_has_can_be_discarded(shop):
    shop.backfill()
    shop.signal("gadget", [1])
    shop.drain()
    shop.signal("gadget", [2])
    kept = shop.signal("product", [1])
    assert "deadletters --discard" in shop.run("status", expect=1).stdout

    assert shop.run_json("deadletters", "--discard", "-e", "gadget", "-e", "product") == {"discarded": 2}

    assert [row["id"] for row in shop.outbox()] == [kept]


@pytest.mark.parametrize("command", ["backfill", "rebuild", "reconcile --repair"])
@pytest.mark.parametrize("fault", ["write block", "engine", "database"])
def test_a_long_command_waits_out_a_short_outage(stalling, command, fault):
    if (command, fault) == ("rebuild", "database"):
        pytest.skip("A rebuild that loses its lock must stop.")
    add_products(stalling, 300)
    link = stalling.link_database() if fault == "database" else stalling.link_search()
    stalling.configure(with_product_setting('transform = "stalling:stall"'))
    running = stalling.start(*command.split(), "--entity", "product")
    wait_for_the_stall(stalling)

    def obstruct(is_on):
        if fault == "write block":
            stalling.change_settings("products_v*", {"index.blocks.write": is_on})
        else:
            link.cut() if is_on else link.heal()

    obstruct(True)
    (stalling.directory / "stall").unlink()
    wait_until(lambda: running.heard("command.waiting") or running.poll() is not None)
    obstruct(False)

    assert running.wait(60) == 0, running.log()
    assert len(stalling.documents("products")) == 305


def test_a_fill_whose_source_of_ids_broke_off_never_passes_for_finished(shop):
    deployment, session = Deployment(shop.deployment().config, waits_out_outages=True), shop.session()

    def batches():
        yield [1]
        raise Outage("The scan broke off.")

    with pytest.raises(Outage, match="broke off"):
        list(Syncer(deployment, session, deployment.registry.entity("product", session)).sync(batches()))
