"""Poolers, standbys, notices, vacuum and dumps."""

import gzip
import os
import re
from contextlib import nullcontext
from dataclasses import replace
from urllib.parse import quote

import pytest
import trustme

from tests.postgresql.support import arrives, dump
from tests.support.programs import installed_program
from tests.support.shared_data import chinook_script
from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.config import DatabaseConfig
from toolkit.database.session import Database
from toolkit.errors import ConfigError, Outage
from toolkit.harness.sql import query
from toolkit.harness.stack import local_database, scratch_directory
from toolkit.harness.stack.local_process import hand_to_nobody, local_process, reserved_port
from toolkit.harness.stack.postgresql import launch_postgresql, run_client
from toolkit.harness.subject.dumps import Dump
from toolkit.harness.subject.subjects import load_dumps
from toolkit.outbox.lock import NamedLock, is_taken
from toolkit.outbox.queue.settle import Settler
from toolkit.poller.claiming import Claimer

pytestmark = pytest.mark.postgresql_only


def test_the_role_of_these_tests_is_an_ordinary_one(project):
    powers = "SELECT rolsuper, rolreplication, rolbypassrls FROM pg_roles WHERE rolname = current_user"

    assert project.native(powers) == [(False, False, False)]


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_a_pooler_is_refused_unless_it_is_said_to_keep_sessions(shop, mode):
    server, program = shop.stack.database, installed_program("pgbouncer")
    with scratch_directory("pgbouncer") as scratch, reserved_port() as port:
        (scratch.path / "users").write_text(f'"{server.user}" "{server.password}"')
        (scratch.path / "pooler.ini").write_text(
            f"[databases]\n* = host={server.host} port={server.port}\n[pgbouncer]\nlisten_addr = {server.host}\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_file = users\npool_mode = {mode}\n"
        )
        account = hand_to_nobody("PgBouncer", scratch.path, program)
        with local_process("PgBouncer", [program, "pooler.ini"], scratch, **account) as pooler:
            wait_until(lambda: "process up" in pooler.log())
            shop.database_url = replace(server, port=port).url(shop.name)
            shop.configure(SHOP_CONFIG)
            assert "pooler" in shop.run("poll", expect=2).stderr

            if mode == "session":
                shop.database_url += "?pooler=session"
                shop.configure(SHOP_CONFIG)
                shop.init(triggers=True)
                shop.backfill()
                arrives(shop, "UPDATE brands SET name = 'Pooled'", "products")


def test_a_standby_is_refused(project):
    with local_database("postgresql") as primary, launch_postgresql(standby_of=primary) as standby:
        project.database_url = standby.ready().url("postgres")
        project.configure(SHOP_CONFIG)

        assert "is a standby" in project.run("backfill", expect=3).stderr


def test_a_notice_wakes_the_poller_and_is_sent_only_while_it_dozes(shop):
    session = shop.session()
    with session.dozing("reindex_outbox") as sleep:
        sleep(0, 0)
        shop.signal("product", [1])
        # Without the notice, this outlasts the test's time limit.
        sleep(0, 3600)

    shop.signal("product", [1])
    session.rows("SELECT 1")
    assert not list(session._driver.notifies(timeout=0))


def test_the_poller_does_not_depend_on_notices(shop):
    shop.backfill()
    shop.native("DROP FUNCTION reindex_outbox_wake CASCADE")
    shop.start_poller()

    for _ in range(3):
        shop.wait_for_status(shop.signal("product", [1]), "done")


def test_the_outbox_stays_its_size_under_steady_load(shop):
    session, sizes = shop.session(), []
    claimer, settler = Claimer(session, 1, 2000, 3000), Settler(session, 1)
    options = shop.value("SELECT reloptions FROM pg_class WHERE relname = 'reindex_outbox'")
    assert "autovacuum_vacuum_scale_factor=0" in options

    for _ in range(8):
        shop.native("""INSERT INTO reindex_outbox (entity_type, event_type, entity_ids)
            SELECT 'product', 'direct_change', '[1]' FROM generate_series(1, 5000)""")
        while rows := claimer.claim():
            settler.complete(row.id for row in rows)
        shop.native("UPDATE reindex_outbox SET processed_at = now() - INTERVAL '2 days'")
        shop.run("prune")
        # It stands in for autovacuum, which would come within a minute.
        shop.native("VACUUM (TRUNCATE false) reindex_outbox")
        sizes.append(shop.value("SELECT pg_total_relation_size('reindex_outbox')"))

    assert sizes[-1] < 1.5 * sizes[2], sizes


@pytest.mark.parametrize("done_rows", [0, 20_000])
def test_a_claim_reads_few_rows_under_a_large_backlog_whatever_the_statistics_say(shop, done_rows):
    shop.native(f"""INSERT INTO reindex_outbox (entity_type, event_type, entity_ids, status)
        SELECT 'product', 'direct_change', '[1]', 'done' FROM generate_series(1, {done_rows})""")
    shop.native("ANALYZE reindex_outbox")
    shop.native("""INSERT INTO reindex_outbox (entity_type, event_type, entity_ids)
        SELECT 'product', CASE WHEN number % 2 = 0 THEN 'direct_change' ELSE 'cascade_brands' END, '[1]'
        FROM generate_series(1, 100000) AS number""")
    session = shop.session()
    read = (
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'reindex_outbox'"
    )

    for _ in ("stale", "fresh"):
        claimer = Claimer(session, 1, 100, 3000)
        session.transaction = nullcontext
        session.execute("BEGIN")
        before = session.value(read)
        assert len(claimer.claim()) == 100
        assert session.value(read) - before < 2000
        session.execute("ROLLBACK")
        shop.native("ANALYZE reindex_outbox")


@pytest.mark.parametrize("form", ["plain", "gzip", "custom"])
def test_what_pg_dump_writes_loads_under_another_name_and_role(shop, new_project, tmp_path, form):
    server, copy = shop.stack.database, new_project()
    shop.init(triggers=True)
    tricky = "\\. it's\nGRANT nothing;\n\\connect other"
    shop.native("UPDATE products SET name = %s", [tricky])
    shop.as_superuser("ALTER TABLE warehouses OWNER TO postgres; GRANT SELECT ON warehouses TO PUBLIC")
    options = ["--format=custom"] if form == "custom" else ["--create", "--clean", "--if-exists"]
    dumped = dump(shop, *options)
    path = tmp_path / ("dump.sql.gz" if form == "gzip" else "dump")
    path.write_bytes(gzip.compress(dumped) if form == "gzip" else dumped)

    assert Dump(path).flavour == "postgresql"
    load_dumps([Dump(path)], server, copy.name)

    assert copy.native("SELECT name FROM products") == [(tricky,)] * 5
    assert (copy.outbox(), len(shop.outbox())) == ([], 1)


def test_a_script_that_fails_names_its_line_and_runs_no_command_of_psqls(project, tmp_path):
    path = tmp_path / "schema.sql"
    path.write_text(f"SELECT 1;\n\nSELECT 2; \\! touch {tmp_path}/ran\n")

    with pytest.raises(ConfigError, match=r"line 3 of schema\.sql"):
        Dump(path).load(project.stack.database, project.name)

    assert not (tmp_path / "ran").exists()


def test_chinook_goes_from_scaffold_to_a_live_index_in_four_commands(project):
    script = re.sub(r"/\*.*?\*/", "", chinook_script(), flags=re.DOTALL)
    script = script.replace("`", '"').replace("NVARCHAR", "VARCHAR").replace("DATETIME", "TIMESTAMP")
    run_client("psql", project.stack.database, project.name, script.encode())
    addresses = {"TOOLKIT_DATABASE_URL": project.database_url, "TOOLKIT_SEARCH_URL": project.search_url}

    drafted = project.run("scaffold", "Track", env=os.environ | addresses).stdout
    project.configure(drafted[drafted.index("[entity.") :].replace('index = "', 'index = "$'))
    project.run("init", "--triggers")
    project.run("backfill")
    project.start_poller()
    project.native("""UPDATE "Artist" SET "Name" = 'Alternating Current' WHERE "ArtistId" = 1""")

    project.run("wait")
    assert project.run_json("search", "alternating AND current")["total"] == 18
    project.assert_in_step()


def test_a_lock_outlives_a_busy_holder_and_not_a_silent_one(shop):
    deployment = shop.deployment()
    observer, silent = shop.session(), shop.session()
    with NamedLock(deployment.database.connect(), "busy", timeout=2) as lock:
        assert lock.acquire(wait=0)
        silent.drop_when_silent(3)
        assert silent.take_lock("silent")

        wait_until(lambda: not is_taken(observer, "silent"))

        lock.confirm()


def test_tls_is_verified_and_a_refusal_shows_no_password(project, tmp_path):
    authority, password = trustme.CA(), "p@ss/wörd"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with scratch_directory("tls") as scratch:
        key = scratch.path / "server.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key)
        key.chmod(0o600)
        hand_to_nobody("PostgreSQL", scratch.path, scratch.path)
        with local_database(
            "postgresql", ["--ssl=on", f"--ssl_cert_file={key}", f"--ssl_key_file={key}"]
        ) as server:
            with server.connect() as connection:
                query(connection, "ALTER ROLE toolkit PASSWORD %s", [password])

            def connect(password, **settings):
                url = replace(server, password=quote(password, safe="")).url("postgres")
                return Database(DatabaseConfig(url=url, **settings)).connect()

            with connect(password, ca_file=str(tmp_path / "ca.pem")) as session:
                assert "with TLS" in session.description()
            for settings in ({"ca_file": str(tmp_path / "other.pem")}, {"tls": True}):
                with pytest.raises(Outage, match="TLS to the database"):
                    connect(password, **settings)
            with pytest.raises(Outage, match="refused the login") as refusal:
                connect("wrong-secret")
            assert "wrong-secret" not in str(refusal.value)
