"""One poller at a time, and how it stops."""

import signal
import sys

import pytest

from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.outbox.lock import NamedLock, poller_lock_name

# The toolkit with its first period of grace chosen here and the later ones endless, so that no step is a race.
TOOLKIT_WITH_GRACE = """
import signal, toolkit.cli, toolkit.harness.inside.listening
toolkit.harness.inside.listening.listen()
alarm, graces = signal.alarm, iter([{grace}])
signal.alarm = lambda seconds: alarm(seconds and next(graces, 600))
toolkit.cli.main()
"""


def lock_holder(project):
    deployment = project.deployment()
    with deployment.database.connect() as session:
        return project.value("SELECT IS_USED_LOCK(%s)", [poller_lock_name(session, deployment.config.poller)])


def outwait_a_silent_connection(project, seconds):
    bystander = project.connect(init_command=f"SET wait_timeout = {seconds}").thread_id()
    wait_until(lambda: bystander not in [process[0] for process in project.sql("SHOW PROCESSLIST")])


@pytest.mark.slow
def test_a_second_poller_exits_3_until_the_first_is_killed(shop):
    first = shop.start_poller()
    for arguments in ([], ["--once"]):
        assert "Another poller holds the lock" in shop.run("poll", *arguments, expect=3).stderr

    first.kill()
    wait_until(lambda: not lock_holder(shop), "the server to free the lock")
    row = shop.signal("product", [1])
    shop.run("poll", "--once")

    assert shop.row(row)["status"] == "done"


def test_databases_on_one_server_have_separate_locks(shop, new_project):
    other = new_project()
    other.script("CREATE TABLE notes (id INT PRIMARY KEY)")
    other.configure('[entity.note]\ntable = "notes"\nindex = "$notes"\nfields = ["id"]')
    other.init()
    shop.start_poller()

    assert other.cycle().cycles == 1


def test_a_poller_whose_lock_was_taken_claims_nothing_until_it_has_it_again(shop):
    shop.configure(SHOP_CONFIG, poller='lock_name = "shared.name"')
    poller = shop.start_poller()
    poller.send_signal(signal.SIGSTOP)
    shop.sql(f"KILL {lock_holder(shop)}")
    rival = shop.session()
    assert rival.take_lock("shared.name", 30)
    row = shop.signal("product", [1])
    poller.send_signal(signal.SIGCONT)
    poller.wait_for("poller.standing-by")
    assert shop.row(row)["status"] == "pending"

    rival.release_lock("shared.name")
    shop.wait_for_status(row, "done")
    assert shop.row(row)["retry_count"] == 0


@pytest.mark.mysql_only
def test_a_lock_is_kept_alive_while_its_holder_is_busy_elsewhere(shop):
    with NamedLock(shop.deployment().database.connect(), shop.name, timeout=4) as lock:
        assert lock.acquire(wait=0)

        outwait_a_silent_connection(shop, seconds=5)

        lock.confirm()


def test_the_watchdog_leaves_the_rows_of_a_job_that_hangs(shop):
    link = shop.link_search()
    shop.configure(SHOP_CONFIG, search='timeout = "10m"', poller='stuck_after = "1s"')
    shop.start_poller()
    shop.wait_for_status(shop.signal("product", [2]), "done")
    link.hold()
    # Only one job at a time has cascades, so a row that comes back is not claimed again.
    row = shop.signal("product", [1], "cascade_brands")
    shop.wait_for_status(row, "processing")

    abandoned = shop.signal("product", [3], "cascade_brands")
    shop.sql("UPDATE reindex_outbox SET status = 'processing', locked_at = NOW() WHERE id = %s", [abandoned])
    shop.wait_for_status(abandoned, "pending")

    assert shop.row(row)["status"] == "processing"


@pytest.mark.mysql_only
def test_a_short_wait_timeout_on_the_server_and_a_quiet_spell_cost_nothing(shop):
    shop.sql("SET GLOBAL wait_timeout = 2")
    try:
        poller = shop.start_poller()
        shop.wait_for_status(shop.signal("product", [2]), "done")
    finally:
        shop.sql("SET GLOBAL wait_timeout = DEFAULT")
    holder = lock_holder(shop)
    outwait_a_silent_connection(shop, seconds=3)

    shop.wait_for_status(shop.signal("product", [1]), "done")
    assert lock_holder(shop) == holder
    assert "WARNING" not in poller.log()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_idle_poller_stops_with_exit_0(shop, number):
    poller = shop.start_poller()
    poller.send_signal(number)

    assert poller.wait(30) == 0, poller.log()
    assert "Traceback" not in poller.log()


@pytest.mark.parametrize(("engine_answers", "status"), [(True, "done"), (False, "pending")])
def test_sigterm_finishes_or_releases_the_batch(shop, monkeypatch, engine_answers, status):
    program = TOOLKIT_WITH_GRACE.format(grace=600 if engine_answers else 1)
    monkeypatch.setattr("tests.support.project.LISTENING_TOOLKIT", (sys.executable, "-P", "-c", program))
    link = shop.link_search()
    shop.configure(SHOP_CONFIG, search='timeout = "10m"')
    poller = shop.start_poller()
    shop.wait_for_status(shop.signal("product", [2]), "done")
    link.hold()
    row = shop.signal("product", [1])
    shop.wait_for_status(row, "processing")
    poller.terminate()
    if engine_answers:
        link.heal()

    assert poller.wait(60) == 0
    assert [shop.row(row)[column] for column in ("status", "retry_count", "error")] == [status, 0, None]
