"""Set-ups that should work, and messages that should name the cause."""

import re
import ssl
import subprocess
from pathlib import Path

import pytest
import urllib3
from pymysql.cursors import Cursor

from tests.operations.support import url_as
from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from toolkit.config import SearchConfig
from toolkit.config.credentials import verifying_context
from toolkit.harness import TOOLKIT


def needs_mariadb(project):
    if project.stack.database.flavour != "mariadb":
        pytest.skip("Only MariaDB has this.")


def test_certificates_are_verified_without_the_strictness_of_python_3_13(monkeypatch):
    create = ssl.create_default_context

    def strict(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)

    context = verifying_context(SearchConfig())

    assert not context.verify_flags & ssl.VERIFY_X509_STRICT
    assert context.check_hostname and context.verify_mode is ssl.CERT_REQUIRED


def test_an_ed25519_account_logs_in(shop):
    needs_mariadb(shop)
    user = shop.create_user("ALL")
    shop.script(
        f"INSTALL SONAME 'auth_ed25519'; ALTER USER {user}@'%' IDENTIFIED VIA ed25519 USING PASSWORD('secret')"
    )
    shop.database_url = url_as(shop, user)
    shop.configure(SHOP_CONFIG)

    shop.run("backfill")


@pytest.mark.parametrize("command", ["backfill", "reconcile --repair"])
def test_no_command_uses_multiprocessings_thread_pool(shop, command):
    """From Python 3.14 it starts a process to track its semaphores."""
    python, *module = TOOLKIT
    arguments = [python, "-X", "importtime", *module, *command.split()]

    imported = subprocess.run(arguments, cwd=shop.directory, capture_output=True, text=True).stderr

    assert "toolkit.sync.pipeline" in imported and "multiprocessing.pool" not in imported


def test_a_system_versioned_root_may_name_its_period_columns(project):
    needs_mariadb(project)
    project.script("""
        CREATE TABLE things (
            id INT PRIMARY KEY, name TEXT,
            since TIMESTAMP(6) GENERATED ALWAYS AS ROW START, until TIMESTAMP(6) GENERATED ALWAYS AS ROW END,
            PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING
    """)
    project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["name"]')
    project.init(triggers=True)

    project.script(
        "INSERT INTO things (id) VALUES (1), (2); UPDATE things SET name = 'x'; DELETE FROM things WHERE id = 2"
    )
    project.drain()

    assert project.documents("things") == {"1": {"name": "x"}}


def test_metrics_answer_within_a_scrape_while_the_database_is_silent(shop):
    link = shop.link_database()
    shop.configure(SHOP_CONFIG)
    port = shop.start_poller("--metrics-port", 0).wait_for("poller.serving-metrics")
    link.hold()

    # The database's own time-out is ten seconds, as is a scrape's.
    reply = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics", timeout=9, retries=False)

    assert "toolkit_outbox_up 0.0" in reply.data.decode()


def test_the_version_is_not_asked_for_in_the_words_that_proxysql_answers_itself(shop, monkeypatch):
    query = Cursor._query
    monkeypatch.setattr(
        Cursor,
        "_query",
        lambda cursor, sql: query(cursor, "SELECT '8.0.11'" if sql == "SELECT VERSION()" else sql),
    )

    assert shop.backfill()["product"].indexed == 5


def test_the_dockerfile_does_not_probe_healthz():
    dockerfile = (Path(__file__).parents[2] / "docs/deploy/Dockerfile").read_text()

    assert "/metrics" in re.search(r"^HEALTHCHECK .*", dockerfile, re.MULTILINE)[0]


def test_a_config_error_in_a_worker_exits_2(shop):
    add_products(shop, 10)
    shop.write("picky.py", "import multiprocessing\nassert not multiprocessing.parent_process()\nsame = dict")
    shop.configure(with_product_setting('transform = "picky:same"'))

    assert "cannot load picky" in shop.run("backfill", "--workers", 2, expect=2).stderr


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ('{"null_value": NaN}', "mappings.properties.price.null_value is NaN"),
        ('{"type": null}', "mappings.properties.price.type is null"),
        ('{"copy_to": ["name", null]}', "mappings.properties.price.copy_to[1] is null"),
    ],
)
def test_an_odd_value_in_a_mapping_file_is_placed(shop, field, said):
    shop.write("odd.json", f'{{"mappings": {{"properties": {{"price": {field}}}}}}}')
    shop.configure(with_product_setting('mapping = "odd.json"'))

    assert f"odd.json: {said}" in shop.run("init", expect=2).stderr


def test_a_null_that_removes_nothing_is_dropped(shop):
    shop.write(
        "odd.json", '{"mappings": {"properties": {"extra": {"type": "text", "analyzer": null}, "no": null}}}'
    )
    shop.configure(with_product_setting('mapping = "odd.json"').replace("$products", "$other"))

    shop.run("init")


def test_a_no_break_space_in_a_where_is_named(shop):
    shop.configure(SHOP_CONFIG.replace("retired = 0", "retired\u00a0= 0 AND name <> '\u00a0'"))
    assert (
        "entity.product.where: it holds the character '\\xa0' (no-break space)"
        in shop.run("init", expect=2).stderr
    )

    shop.configure(SHOP_CONFIG.replace("retired = 0", "name <> '\u00a0'"))
    shop.run("init", "--triggers")


def test_init_lists_what_it_does_to_an_existing_index(shop):
    shop.http("PUT", f"/{shop.index('legacy')}")
    shop.configure(SHOP_CONFIG.replace("$products", "$legacy"))

    said = shop.run("init").stdout

    assert all(
        change in said for change in ("Claimed the index", "Added the alias", "Raised index.gc_deletes")
    )
