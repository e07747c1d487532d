"""An index has one owner, whatever dumps and configs are copied around."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.healthy.support import problems, status, wait_until_right
from tests.rebuild.support import Killed, generations
from tests.support.shop import SHOP_CONFIG, SHOP_SQL, add_products
from tests.support.switch import Switch
from tests.support.waiting import wait_until
from tests.upgrade.stored_state import dump_database
from toolkit import events
from toolkit.harness.sql import query
from toolkit.harness.stack import local_search
from toolkit.operations.rebuild.run import rebuilder


def with_indexes_of(owner):
    return SHOP_CONFIG.replace('"$', f'"{owner.name}_')


def all_generations(project):
    return {name: project.documents(name) for name in generations(project)}


def copy_to(server, project, statements):
    server.create_database(project.name)
    with server.connect(project.name) as connection:
        for statement in statements:
            query(connection, statement)


@pytest.mark.parametrize("staging_index", ["$products", "{production}_products_staging"])
@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_dump_taken_during_a_rebuild_cannot_harm_production(live, new_project, monkeypatch, staging_index):
    dump = []
    monkeypatch.setattr(
        events,
        "listeners",
        [lambda event, _: event == "rebuild.verifying" and dump.extend(dump_database(live))],
    )
    with rebuilder(live.deployment(), "product") as work:
        work.rebuild()
    before = all_generations(live)
    staging = new_project()
    for statement in dump:
        staging.sql(statement)
    staging.configure(SHOP_CONFIG.replace("$products", staging_index.format(production=live.name)))

    staging.run("init", "--triggers")
    staging.sql("UPDATE products SET name = 'Staging'")
    staging.run("poll", "--drain")
    assert all_generations(live) == before
    for options in ([], ["--abandon"], ["--drop-old"]):
        staging.run("rebuild", *options)

    assert all_generations(live) == before
    assert status(staging)["healthy"] and status(live)["healthy"]


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_dumps_rebuild_cannot_reach_a_generation_that_another_database_owns(live, new_project, monkeypatch):
    def kill(event, entity):
        if event == "rebuild.verifying":
            raise Killed

    monkeypatch.setattr(events, "listeners", [kill])
    with pytest.raises(Killed), rebuilder(live.deployment(), "product") as work:
        work.rebuild()
    staging, before = new_project(), all_generations(live)
    for statement in dump_database(live):
        staging.sql(statement)
    staging.configure(with_indexes_of(live))

    staging.run("rebuild", "--abandon")

    assert all_generations(live) == before


@pytest.mark.slow
def test_a_second_database_with_the_same_config_is_refused(live, new_project):
    second, before = new_project(), all_generations(live)
    second.script(SHOP_SQL)
    second.configure(with_indexes_of(live))
    assert f"belongs to the database {live.name}" in second.run("init", "--triggers", expect=2).stderr
    assert not second.sql("SHOW TABLES LIKE 'reindex%'")

    second.configure(SHOP_CONFIG)
    second.init(triggers=True)
    second.configure(with_indexes_of(live))
    second.sql("UPDATE products SET name = 'Second'")
    for command in ("poll", "backfill", "reconcile --repair", "rebuild", "rebuild --drop-old"):
        assert "init --adopt" in second.run(*command.split(), expect=2).stderr

    assert "belongs to" in second.run("doctor", expect=1).stdout
    assert problems(second).keys() >= {("owner", "product"), ("owner", "brand")}
    assert all_generations(live) == before


@pytest.mark.slow
def test_adopting_moves_every_generation_and_stops_the_former_owner(live, new_project):
    live.run("rebuild")
    former = live.start_poller()
    second = new_project()
    second.script(SHOP_SQL)
    second.sql("UPDATE products SET name = 'Second'")
    second.configure(with_indexes_of(live), audit=True)

    assert f"Adopted the index {live.index('products_v1')}" in second.run("init", "--adopt").stdout

    assert ("unverified", "product") in problems(second)
    live.sql("UPDATE products SET name = 'Former'")
    former.wait_for("poller.waiting", "product")
    assert "belongs to" in former.log()
    second.start_poller()
    wait_until(lambda: status(second)["healthy"])
    assert {document["name"] for document in live.documents("products").values()} == {"Second"}
    second.run("rebuild", "--rollback")


@pytest.mark.mysql_only
@pytest.mark.slow
def test_the_same_name_on_another_server_is_another_database(live, second_database_server):
    copy_to(second_database_server, live, dump_database(live))
    live.database_url = second_database_server.url(live.name)
    live.configure(SHOP_CONFIG)

    assert "belongs to" in live.run("backfill", expect=2).stderr


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_failover_to_a_replica_that_lacks_the_last_transactions_is_mended(live, second_database_server):
    replica, user = second_database_server, live.create_user("ALL")
    copy_to(replica, live, dump_database(live))
    with replica.connect() as connection:
        query(connection, f"CREATE USER {user}@'%' IDENTIFIED BY 'secret'")
        query(connection, f"GRANT ALL ON {live.name}.* TO {user}@'%'")
    with closing(Switch(live.stack.database)) as switch:
        live.database_url = f"mysql://{user}:secret@127.0.0.1:{switch.server.port}/{live.name}"
        live.configure(SHOP_CONFIG, audit=True)
        replicated = live.documents("products")
        live.start_poller()
        live.script("UPDATE products SET name = 'Lost' WHERE id = 1; DELETE FROM products WHERE id = 2")
        add_products(live, 1)
        wait_until_right(live)

        switch.move_to(replica)

        wait_until(lambda: live.documents("products") == replicated, "the index to equal the replica")
        wait_until(lambda: status(live)["healthy"])
    live.database_url = live.stack.database.url(live.name)
    live.configure(SHOP_CONFIG)
    assert "belongs to" in live.run("backfill", expect=2).stderr


@pytest.mark.slow
def test_writes_that_a_killed_engine_lost_are_mended(project, pytestconfig, request):
    data = Path(tempfile.mkdtemp())
    request.addfinalizer(lambda: shutil.rmtree(data))
    # The engine does not run as root.
    data.chmod(0o777)
    project.script(SHOP_SQL)
    project.write("async.json", '{"settings": {"translog": {"durability": "async", "sync_interval": "1h"}}}')
    config = SHOP_CONFIG.replace("[entity.product]", '[entity.product]\nmapping = "async.json"')

    def engine():
        return local_search(pytestconfig.getoption("search"), {"path.data": str(data)})

    def found(text):
        done = project.run("search", "-e", "product", text, expect=None)
        return "1 document found" in done.stdout

    with engine() as first:
        switch = Switch(first)
        request.addfinalizer(switch.close)
        project.search_url = switch.server.url
        project.configure(config, audit=True)
        project.init(triggers=True)
        project.backfill()
        poller = project.start_poller()
        project.sql("UPDATE products SET name = 'Acknowledged' WHERE id = 1")
        wait_until(lambda: found("Acknowledged"))
    with engine() as second:
        switch.move_to(second)

        wait_until(lambda: found("Acknowledged"), "the lost write to be mended")
        wait_until(lambda: status(project)["healthy"])
    assert "product: repaired" in poller.log()


@pytest.mark.mysql_only
@pytest.mark.slow
def test_two_spellings_of_a_databases_name_share_one_lock(live, second_database_server):
    copy_to(second_database_server, live, dump_database(live))
    config = SHOP_CONFIG.replace('"$', '"$other_')
    live.database_url = second_database_server.url(live.name)
    live.configure(config)
    live.run("init")
    live.start_poller()
    other = live.directory / "other.toml"
    other.write_text(live.config_path.read_text().replace(f"/{live.name}", f"/{live.name.upper()}"))

    assert "Another poller holds the lock" in live.run("poll", "--once", "-c", other, expect=3).stderr
    live.run("backfill", "-c", other)
