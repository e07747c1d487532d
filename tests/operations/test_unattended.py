"""Metrics, logs and the standby."""

import json
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
import urllib3
from prometheus_client.parser import text_string_to_metric_families
from pymysql.constants.COMMAND import COM_QUERY

from tests.operations.support import status
from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.outbox.heartbeat import PollerReport
from toolkit.outbox.lock import NamedLock, is_taken
from toolkit.poller.membership import Membership

ALERT_RULES = Path(__file__).parents[2] / "docs" / "deploy" / "alerts.yml"


def get(poller, path):
    port = poller.wait_for("poller.serving-metrics")
    return urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False, timeout=60)


def metrics(poller):
    families = text_string_to_metric_families(get(poller, "/metrics").data.decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def start_leader(project):
    """On a copy of the config, or it would take up the settings that are written for its standby."""
    return project.start_poller(
        "--config", shutil.copy(project.config_path, project.directory / "leader.toml")
    )


def start_standby(project):
    standby = project.start("poll", "--standby", "--metrics-port", 0)
    standby.wait_for("poller.standing-by")
    return standby


def test_metrics_and_health_follow_an_outage_that_logs_two_lines(shop):
    link = shop.link_search()
    shop.configure(SHOP_CONFIG, poller='max_backoff = "10ms"\nmax_idle_wait = "10ms"')
    poller = shop.start_poller("--metrics-port", 0, "--log-format", "json")
    shop.wait_for_status(shop.signal("product", [1, 2, 99]), "done")
    assert get(poller, "/healthz").status == 200

    link.cut()
    row = shop.signal("product", [3])
    wait_until(lambda: get(poller, "/healthz").status == 503)
    during = metrics(poller)
    wait_until(lambda: metrics(poller)["toolkit_cycles_total",] > during["toolkit_cycles_total",] + 50)
    link.heal()
    shop.wait_for_status(row, "done")
    wait_until(lambda: get(poller, "/healthz").status == 200)

    assert during["toolkit_problem", "product", "outage"] == during["toolkit_leader",] == 1
    assert (during["toolkit_documents_total", "indexed"], during["toolkit_documents_total", "deleted"]) == (
        2,
        1,
    )
    assert during["toolkit_lag_seconds", "brand"] == 0
    assert set(re.findall(r"toolkit_\w+", ALERT_RULES.read_text())) <= {name for name, *_ in during}
    poller.wait_for("poller.resumed", "product")
    levels = [json.loads(line)["level"] for line in poller.log().splitlines()]
    assert levels == ["info", "info", "warning", "info"]


def test_metrics_are_served_while_the_database_is_away(shop):
    link = shop.link_database()
    shop.configure(SHOP_CONFIG)
    poller = shop.start_poller("--metrics-port", 0)
    assert metrics(poller)["toolkit_outbox_up",] == 1

    link.cut()

    wait_until(lambda: get(poller, "/healthz").status == 503)
    wait_until(lambda: metrics(poller)["toolkit_leader",] == 0)
    assert metrics(poller)["toolkit_outbox_up",] == 0


def test_a_metrics_port_that_is_taken_is_a_plain_error(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = shop.run("poll", "--metrics-port", taken.getsockname()[1], expect=3).stderr

    assert "Cannot serve metrics" in refusal


def test_a_standby_is_healthy_and_is_not_the_leader(shop):
    shop.start_poller()
    standby = start_standby(shop)

    assert (get(standby, "/healthz").status, metrics(standby)["toolkit_leader",]) == (200, 0)


@pytest.mark.parametrize("fault", ["kill", "pause", "hold", "hold_replies"])
@pytest.mark.slow
def test_a_standby_takes_over_from_a_leader_that_is_dead_or_silent(shop, fault):
    direct_url, link = shop.database_url, shop.link_database()
    shop.configure(SHOP_CONFIG, poller='lock_timeout = "2s"')
    leader = start_leader(shop)
    shop.database_url = direct_url
    shop.configure(SHOP_CONFIG)
    standby = shop.start("poll", "--standby")
    # A machine that stalls for lock_timeout brings the takeover forward.
    wait_until(
        lambda: standby.heard("poller.standing-by") or standby.heard("poller.started"), "the standby to start"
    )

    faults = {"kill": leader.kill, "pause": lambda: leader.send_signal(signal.SIGSTOP)}
    (faults.get(fault) or getattr(link, fault))()

    wait_until(lambda: status(shop).poller.pid == standby.pid)
    shop.wait_for_status(shop.signal("product", [1]), "done")
    if fault != "kill":
        link.heal()
        leader.send_signal(signal.SIGCONT)
        leader.wait_for("poller.standing-by")


@pytest.mark.mysql_only
def test_a_leader_that_stops_in_the_middle_of_a_reply_loses_the_lock(shop, monkeypatch):
    monkeypatch.setattr(NamedLock, "_keep_alive", lambda lock: None)
    shop.configure(SHOP_CONFIG, poller='lock_timeout = "1s"')
    observer = shop.session()
    with Membership(shop.deployment(), 1, PollerReport("host", 1, {}, {})) as leader:
        # With an hour of silence allowed, only the unread reply can end the connection.
        leader.session.execute("SET wait_timeout = 3600")
        # Sent and never read.
        flood = "SELECT REPEAT('x', 1000000) FROM products a, products b, products c"
        leader.lock.session._driver._execute_command(COM_QUERY, flood)

        wait_until(lambda: not is_taken(observer, leader.lock.name), "the server to free the lock")


@pytest.mark.slow
def test_a_standby_gives_up_a_connection_that_hangs(shop):
    leader = start_leader(shop)
    link = shop.link_database()
    shop.configure(SHOP_CONFIG, poller='lock_timeout = "2s"', database='timeout = "1h"')
    standby = start_standby(shop)

    link.hold_replies()
    leader.kill()

    standby.wait_for("poller.waiting", "the database")
    link.heal()
    shop.wait_for_status(shop.signal("product", [1]), "done")
