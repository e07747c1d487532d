"""`--cluster`, on a real Dask scheduler."""

import os
import pickle
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.scaling.test_resume import COUNTING, built
from tests.support.shop import SHOP_SQL, with_product_setting
from tests.support.waiting import wait_until
from toolkit.harness.dask_cluster import dask_scheduler, dask_worker
from toolkit.operations.ranges import cluster


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address, and a way to add workers."""
    with ExitStack() as cleanup:
        address = cleanup.enter_context(dask_scheduler(tmp_path))

        def add_worker(project, **environment):
            return cleanup.enter_context(dask_worker(address, os.environ | environment, project.directory))

        yield address, add_worker


@pytest.mark.slow
def test_every_command_runs_there_and_a_lost_worker_costs_only_its_range(live, dask):
    address, add_worker = dask
    live.write("counting.py", COUNTING)
    live.configure(with_product_setting('transform = "counting:count"'))
    live.write("hang", "")
    doomed = add_worker(live, TOOLKIT_DATABASE_URL=live.database_url)
    rebuild = live.start("rebuild", "-e", "product", "--cluster", address)
    log = Path(live.directory, "built")
    wait_until(lambda: log.exists() and "899" in log.read_text().split())
    wait_until(lambda: len(rebuild.heard("command.range-finished")) >= len(log.read_text().split()) // 250)

    doomed.kill()
    (live.directory / "hang").unlink()
    add_worker(live, TOOLKIT_DATABASE_URL=live.database_url)

    assert rebuild.wait(120) == 0, rebuild.log()
    ids = built(live)
    assert len(set(ids)) == 1005 and len(ids) < 1005 + 250
    assert live.run_json("backfill", "--cluster", address)["entities"]["product"]["indexed"] == 1005
    live.http("DELETE", f"/{live.index('products')}/_doc/150")
    assert live.run_json("reconcile", "--cluster", address, expect=1)["entities"]["product"]["missing"] == 1


@pytest.mark.slow
def test_a_worker_needs_its_own_password(live, dask):
    address, add_worker = dask
    user = live.create_user("ALL", password="only-here")
    live.database_url = (
        live.stack.database.url(live.name).split("://")[0]
        + f"://{user}:only-here@"
        + live.database_url.partition("@")[2]
    )
    live.configure(with_product_setting(""))
    add_worker(live)

    assert b"only-here" not in pickle.dumps(cluster._without_passwords(live.deployment().config))
    live.configure(with_product_setting(""), search='timeout = "1s"')
    error = live.run("backfill", "--cluster", address, expect=3).stderr
    assert "On the worker" in error and "refused the login" in error


@pytest.mark.slow
def test_a_worker_that_reaches_a_staging_copy_is_refused(live, new_project, dask):
    address, add_worker = dask
    staging = new_project()
    staging.script(SHOP_SQL)
    staging.configure(with_product_setting(""))
    staging.init()
    add_worker(live, TOOLKIT_DATABASE_URL=staging.database_url)

    assert "another database" in live.run("reconcile", "--cluster", address, expect=3).stderr


def test_a_wrong_address_is_a_plain_error(shop):
    assert "scheduler's address" in shop.run("backfill", "--cluster", "nonsense://x", expect=2).stderr
    assert "Choose one" in shop.run("backfill", "--cluster", "x", "--workers", 2, expect=2).stderr
