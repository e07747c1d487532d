import os
import re
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path

import pymysql
import pytest
import sqlalchemy
from opensearchpy import OpenSearch
from testcontainers.core.config import ConnectionMode, testcontainers_config

from tests.stack.support import DOCKER, descendants, needs_proc, value
from toolkit.errors import ConfigError, ToolkitError
from toolkit.harness.stack import local_database, local_search, start_stack

HAS_MARIADB = (
    shutil.which("mariadbd") or Path("/usr/sbin/mariadbd").exists() or os.environ.get("CI") == "true"
)
MARIADB = pytest.param(
    "mariadb", marks=pytest.mark.skipif(not HAS_MARIADB, reason="MariaDB is not installed")
)


@pytest.fixture(scope="module", params=[MARIADB, "mysql"])
def database(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MYSQL_HOME", str(home))
        (home / "my.cnf").write_text("[mysqld]\nno-such-option\n")
        with local_database(request.param, ["--max-connections=77"]) as server:
            patch.undo()
            yield server


def listening_addresses():
    """Where this process's descendants listen, in the kernel's hexadecimal."""
    sockets = set()
    for pid in descendants(os.getpid()):
        for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
            with suppress(OSError):
                sockets.add(str(descriptor.readlink()))
    rows = [
        line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()
    ]
    return [row[1].split(":") for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


@pytest.mark.slow
def test_the_admin_can_create_use_grant_and_drop(database):
    name = "odd`name é"
    database.create_database(name)
    with database.connect(name) as connection:
        value(connection, "CREATE TABLE texts (body TEXT)")
        value(connection, "INSERT INTO texts VALUES ('𒀭')")
        value(connection, "CREATE USER reader IDENTIFIED BY 'secret'")
        value(connection, "GRANT SELECT ON texts TO reader")
    with sqlalchemy.create_engine(database.url(name), poolclass=sqlalchemy.NullPool).connect() as connection:
        assert connection.scalar(sqlalchemy.text("SELECT body FROM texts")) == "𒀭"
    database.drop_database(name)
    with pytest.raises(pymysql.OperationalError, match="Unknown database"):
        database.connect(name)


@pytest.mark.parametrize("user", ["root", "toolkit", "mysql", "stranger"])
def test_nobody_logs_in_without_a_password(database, user):
    # MySQL gives an unknown user a random plugin, and 1524 if that one is not loaded.
    with pytest.raises(pymysql.OperationalError, match=r"Access denied|1524"):
        pymysql.connect(host=database.host, port=database.port, user=user)


def test_arguments_apply_and_durability_is_untouched(database):
    with database.connect() as connection:
        assert value(connection, "SELECT @@max_connections") == 77
        assert value(connection, "SELECT @@innodb_flush_log_at_trx_commit") == 1
        assert ("MariaDB" in value(connection, "SELECT VERSION()")) == (database.flavour == "mariadb")


@pytest.mark.slow
def test_a_database_that_cannot_start_says_why(database):
    with (
        pytest.raises(ToolkitError, match="no-such-option") as raised,
        local_database(database.flavour, ["--no-such-option"]),
    ):
        pass
    assert len(str(raised.value).splitlines()) <= 5


def test_a_search_engine_that_cannot_start_says_why():
    with (
        pytest.raises(ToolkitError, match="NoSuchOption") as raised,
        local_search(jvm_options=["-XX:+NoSuchOption"]),
    ):
        pass
    assert len(str(raised.value).splitlines()) <= 5


@pytest.mark.slow
def test_an_older_search_engine_takes_settings():
    with local_search("2.19", {"cluster.name": "chosen"}) as search:
        assert OpenSearch(search.url).info()["cluster_name"] == "chosen"
        assert search.description.startswith("OpenSearch 2.19.")


@needs_proc
@pytest.mark.parametrize("kind", ["local", DOCKER])
@pytest.mark.slow
def test_a_stack_works_names_its_parts_and_listens_on_loopback_only(kind):
    with start_stack(kind) as stack:
        assert "proxy" not in stack.parts
        client = OpenSearch(stack.search.through(stack.link(stack.search)).url, timeout=60)
        client.index(index="texts", id="1", body={"title": "Gilgamesh"}, refresh=True)
        assert client.count(index="texts", q="gilgamesh")["count"] == 1

        assert stack.parts["stack"] == kind
        assert re.fullmatch(r"(MariaDB|MySQL) [\d.]+", stack.parts["database"])
        assert re.fullmatch(r"OpenSearch 3\.5\.\d+", stack.parts["search"])
        assert re.fullmatch(r"Toxiproxy \S+|built-in relay", stack.parts["proxy"])

        if kind == "local":
            addresses = listening_addresses()
            assert {stack.database.port, stack.search.port} <= {int(port, 16) for _, port in addresses}
            loopback = f"{int.from_bytes(socket.inet_aton('127.0.0.1'), sys.byteorder):08X}"
            assert all(address.endswith(loopback) for address, _ in addresses)


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"kind": "dokcer"}, "docker"), ({"database": "maria"}, "mariadb"), ({"search_version": "2.1"}, "2.19")],
)
def test_an_unknown_choice_names_the_nearest(options, advice):
    with pytest.raises(ConfigError, match=f"Did you mean '{advice}'"):
        start_stack(**options)


@pytest.mark.parametrize("kind", [DOCKER])
@pytest.mark.parametrize(
    ("setting", "value", "reason"),
    [
        ("docker_auth_config", '{"auths": {}}', "docker auth config"),
        ("connection_mode_override", ConnectionMode.bridge_ip, "another container"),
    ],
)
def test_an_engine_that_cannot_run_the_stack_says_why(kind, monkeypatch, setting, value, reason):
    monkeypatch.setattr(testcontainers_config, setting, value)
    with pytest.raises(ToolkitError, match=reason), start_stack(kind):
        pass


def test_forcing_docker_without_an_engine_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    with pytest.raises(ToolkitError, match="No Docker engine answers"), start_stack("docker"):
        pass
