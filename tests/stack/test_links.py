"""The contract of a link, for every kind of proxy, in front of a real database."""

import os
import socket
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from tests.stack.support import DOCKER, value
from tests.support.waiting import wait_until
from toolkit.errors import ConfigError, ToolkitError
from toolkit.harness.stack import local_database, start_stack
from toolkit.harness.stack.local_proxy import local_proxy, local_toxiproxy, toxiproxy_program
from toolkit.harness.stack.relay import Relay

PATIENCE_SECONDS = 0.3


@pytest.fixture(scope="module", params=["relay", "toxiproxy", DOCKER])
def proxy_and_server(request):
    if request.param == "docker":
        with start_stack("docker") as stack:
            yield stack, stack.database
    elif request.param == "relay":
        with local_database() as server:
            yield Relay(), server
    else:
        try:
            program = toxiproxy_program()
        except ToolkitError as error:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip(str(error))
        with local_database() as server, local_toxiproxy(program) as toxiproxy:
            yield toxiproxy, server


@pytest.fixture
def server(proxy_and_server):
    return proxy_and_server[1]


@pytest.fixture
def link(proxy_and_server, server):
    with proxy_and_server[0].link(server) as link:
        yield link


@pytest.fixture
def direct(server):
    name = f"link_{uuid.uuid4().hex}"
    server.create_database(name)
    with server.connect(name) as connection:
        value(connection, "CREATE TABLE notes (body LONGTEXT)")
        yield connection


@pytest.fixture
def connect(server, link, direct):
    database = value(direct, "SELECT DATABASE()")

    def connect(patience=60):
        connection = server.through(link).connect(database)
        connection._read_timeout = patience  # Set late, so that it does not hurry the login.
        return connection

    return connect


def notes(connection):
    return value(connection, "SELECT COUNT(*) FROM notes")


def has_ended(direct, session):
    return not value(direct, f"SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE ID = {session}")


def give_up_on(connection, statement):
    with pytest.raises(pymysql.OperationalError, match="timed out"):
        value(connection, statement)


def test_bytes_pass_unchanged(connect):
    text = os.urandom(1_000_000).hex()
    assert value(connect(), f"SELECT '{text}'") == text


def test_cut_closes_and_refuses_until_healed(link, connect, direct):
    connection = connect()
    link.cut()
    with pytest.raises(pymysql.OperationalError, match=r"2006|2013"):
        notes(connection)
    wait_until(lambda: has_ended(direct, connection.thread_id()))
    with pytest.raises(pymysql.OperationalError):
        connect()
    link.heal()
    assert notes(connect()) == 0


def test_a_held_request_lands_on_heal_though_its_sender_has_gone(link, connect, direct):
    connection = connect(PATIENCE_SECONDS)
    link.hold()
    give_up_on(connection, f"INSERT INTO notes VALUES ('{'x' * 200_000}')")
    link.hold()
    assert notes(direct) == 0
    assert not has_ended(direct, connection.thread_id())
    link.heal()
    wait_until(lambda: has_ended(direct, connection.thread_id()))
    assert value(direct, "SELECT LENGTH(body) FROM notes") == 200_000


def test_a_connection_opened_during_a_hold_waits_and_then_works(link, connect):
    link.hold()
    with ThreadPoolExecutor() as pool:
        login = pool.submit(connect)
        try:
            with pytest.raises(TimeoutError):
                login.result(PATIENCE_SECONDS)
        finally:
            link.heal()
        assert notes(login.result()) == 0


def test_a_request_lands_while_its_reply_is_held(link, connect, direct):
    connection = connect()
    link.hold_replies()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(value, connection, "INSERT INTO notes VALUES ('landed')")
        wait_until(lambda: notes(direct) == 1)
        with pytest.raises(TimeoutError):
            reply.result(PATIENCE_SECONDS)
        link.heal()
        reply.result()
    assert notes(connection) == 1


def test_heal_does_not_stall_on_a_long_reply_that_nobody_awaits(link, connect):
    connection = connect(PATIENCE_SECONDS)
    link.hold_replies()
    give_up_on(connection, "SELECT REPEAT('x', 4000000)")
    # A stall would last 5 s for each of these 122 chunks, and Toxiproxy fails a call after 25 s.
    link.heal()
    assert notes(connect()) == 0


def test_cut_discards_what_was_held(link, connect, direct):
    connection = connect(PATIENCE_SECONDS)
    link.hold()
    give_up_on(connection, "INSERT INTO notes VALUES ('never')")
    link.cut()
    link.heal()
    wait_until(lambda: has_ended(direct, connection.thread_id()))
    assert notes(connect()) == 0


def test_delay_slows_replies_until_healed(link, connect):
    connection = connect()
    link.delay(0.2)
    started = time.monotonic()
    notes(connection)
    assert time.monotonic() - started >= 0.2
    link.delay(600)
    link.heal()
    assert notes(connection) == 0


def test_a_fault_stays_on_its_own_link(proxy_and_server, server, connect):
    connection = connect()
    with proxy_and_server[0].link(server) as other:
        other.hold()
        other.cut()
        assert notes(connection) == 0


def test_a_closed_link_stays_closed(link, connect):
    connection = connect()
    link.close()
    with pytest.raises(pymysql.OperationalError):
        notes(connection)
    with pytest.raises(pymysql.OperationalError):
        connect()
    with pytest.raises(ConfigError, match="closed"):
        link.heal()


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf")])
def test_a_senseless_delay_is_refused(link, seconds):
    with pytest.raises(ConfigError, match="seconds"):
        link.delay(seconds)


def test_a_link_that_cannot_listen_again_says_why(proxy_and_server, link):
    if getattr(proxy_and_server[0], "kind", None) == "docker":
        pytest.skip("Docker keeps the port")
    link.cut()
    with (
        socket.create_server((link.host, link.port)),
        pytest.raises(ToolkitError, match="address already in use"),
    ):
        link.heal()


def test_the_relay_steps_in_without_toxiproxy_or_go(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOOLKIT_CACHE_DIR", str(tmp_path))
    with local_proxy() as proxy:
        assert proxy.description == "built-in relay"
    assert "Neither toxiproxy-server nor Go" in capsys.readouterr().err
