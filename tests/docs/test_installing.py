"""The wheel, installed far from the checkout: each extra works by itself, and a missing one is named."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.shop import MODEL, SHOP_CONFIG
from toolkit.harness.dask_cluster import dask_scheduler, dask_worker

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
AWS_KEYS = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}


def pip(*arguments, python=sys.executable):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--python", python, *arguments], check=True)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--no-deps", "--wheel-dir", directory, ROOT)
    return next(directory.glob("*.whl")).as_uri()


@pytest.fixture
def install(wheel, shop):
    """Installs it with some extras, and gives a way to run it."""
    home = shop.directory / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)

    def run(*arguments, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(
            [home / "bin/toolkit", *arguments],
            cwd=shop.directory,
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def installing(extra):
        wanted = f"reindex-toolkit[{extra}] @ {wheel}"
        pip("install", "--no-compile", "-c", ROOT / "constraints.txt", wanted, python=home / "bin/python")
        return run

    return installing


def assert_works(done, saying):
    assert done.returncode == 0 and saying in done.stdout, done.stdout


@pytest.mark.mysql_only
def test_with_no_extra_it_syncs_and_names_each_extra_that_is_missing(shop, install):
    toolkit = install("")

    assert_works(toolkit("backfill"), "5")
    shop.assert_in_step()

    assert "[harness]" in toolkit("demo").stdout
    assert "[harness]" in toolkit("scenario", "killed-worker").stdout
    assert "[cluster]" in toolkit("backfill", "--cluster", "tcp://127.0.0.1:1").stdout
    assert "[postgresql]" in toolkit("status", TOOLKIT_DATABASE_URL="postgresql://127.0.0.1:1/shop").stdout
    shop.configure(SHOP_CONFIG, search='aws_region = "eu-west-1"')
    assert "[aws]" in toolkit("backfill").stdout
    shop.configure(SHOP_CONFIG + MODEL)
    assert "[vectors]" in toolkit("rebuild").stdout


@pytest.mark.postgresql_only
def test_postgresql(shop, install):
    assert_works(install("postgresql")("backfill"), "5")
    shop.assert_in_step()


@pytest.mark.mysql_only
def test_harness(install):
    assert_works(install("harness")("scenario", "change-to-searchable", "--stack", "local"), "passed")


@pytest.mark.mysql_only
def test_vectors(shop, install):
    toolkit = install("vectors")
    shop.configure(SHOP_CONFIG + MODEL)

    assert_works(toolkit("rebuild"), "products_v2")
    assert_works(toolkit("search", "-e", "product", "--similar", "it boils water", "--limit", "1"), "Kettle")


@pytest.mark.mysql_only
def test_aws(shop, install):
    shop.configure(SHOP_CONFIG, search='aws_region = "eu-west-1"')

    assert_works(install("aws")("backfill", **AWS_KEYS), "5")
    shop.assert_in_step()


@pytest.mark.mysql_only
def test_cluster(shop, install):
    toolkit = install("cluster")
    environment = os.environ | {"TOOLKIT_DATABASE_URL": shop.database_url}
    with dask_scheduler(shop.directory) as address, dask_worker(address, environment, shop.directory):
        assert_works(toolkit("backfill", "--cluster", address), "5")
    shop.assert_in_step()
