"""One user's world: a database, indexes, a directory with toolkit.toml, and the ways to run the toolkit."""

import json
import os
import re
import secrets
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import get_args

import pymysql
import urllib3
from pymysql.constants import CLIENT

from tests.support.porting import SWITCH_FOREIGN_KEYS, ported_config, ported_script
from tests.support.waiting import wait_until
from toolkit.config import load_config
from toolkit.deployment import Deployment
from toolkit.events import Event
from toolkit.harness import LISTENING_TOOLKIT, TOOLKIT
from toolkit.harness.checker import exact_json, expected_documents
from toolkit.harness.checker.differences import differences
from toolkit.harness.inside.listening import EVENTS_VARIABLE, heard
from toolkit.harness.sql import literal, query
from toolkit.harness.stack import tethered
from toolkit.harness.stack.postgresql import SUPERUSER
from toolkit.operations.fill.backfill import backfill
from toolkit.operations.setup.run import Setup
from toolkit.poller.loop import Poller, PollOptions


class Project:
    def __init__(self, stack, directory):
        self.stack = stack
        self.directory = directory
        self.config_path = directory / "toolkit.toml"
        self.name = f"t{secrets.token_hex(5)}"
        self.database_url = stack.database.url(self.name)
        self.search_url = stack.search.url
        self._cleanup = ExitStack()
        self._http = self._cleanup.enter_context(urllib3.PoolManager(retries=False))
        stack.database.create_database(self.name)
        self._cleanup.callback(stack.database.drop_database, self.name)
        self._cleanup.callback(self.http, "DELETE", f"/{self.name}*?expand_wildcards=all")
        self.connection = self.connect(autocommit=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def configure(self, entities, *, poller="", search="", database="", top="", audit=False):
        """Write toolkit.toml. In `entities`, "$products" becomes an index name of this project's own."""
        if "audit_share" not in poller and not audit:
            # The audit would mend what a test means to show, or to catch.
            poller += "\naudit_share = 0"
        entities = ported_config(entities) if self.is_postgresql else entities
        self.config_path.write_text(
            f'{top}\n[database]\nurl = "{self.database_url}"\n{database}\n'
            f'[search]\nurl = "{self.search_url}"\n{search}\n[poller]\n{poller}\n'
            + re.sub(r'index = "\$', f'index = "{self.name}_', entities)
        )

    def write(self, name, text):
        (self.directory / name).write_text(text)

    def link_search(self):
        """A breakable link, which the next `configure` uses."""
        link = self._cleanup.enter_context(self.stack.link(self.stack.search))
        self.search_url = self.stack.search.through(link).url
        return link

    def link_database(self):
        link = self._cleanup.enter_context(self.stack.link(self.stack.database))
        self.database_url = self.stack.database.through(link).url(self.name)
        return link

    def create_user(self, privileges, password="secret"):
        """A database user with these privileges on this database alone."""
        if self.is_postgresql:
            return self._create_role(privileges, password)
        self.sql(f"CREATE USER {self.name}@'%%' IDENTIFIED BY %s", [password])
        self._cleanup.callback(self.sql, f"DROP USER {self.name}@'%'")
        self.sql(f"GRANT {privileges} ON {self.name}.* TO {self.name}@'%'")
        return self.name

    def _create_role(self, privileges, password):
        role = self.name
        self.as_superuser(f"CREATE ROLE {role} LOGIN PASSWORD {literal(self.connection, password)}")
        self.sql(f"GRANT {privileges} ON ALL TABLES IN SCHEMA public TO {role}")
        self.sql(f"ALTER DEFAULT PRIVILEGES GRANT {privileges} ON TABLES TO {role}")
        return role

    # The database

    @property
    def is_postgresql(self):
        return self.stack.database.flavour == "postgresql"

    def connect(self, autocommit=False, **options):
        server = self.stack.database
        if self.is_postgresql:
            connection = server.connect(self.name)
            connection.autocommit = autocommit
            self._cleanup.callback(connection.close)
            return connection
        connection = pymysql.connect(
            host=server.host,
            port=server.port,
            user=server.user,
            password=server.password,
            database=self.name,
            autocommit=autocommit,
            client_flag=CLIENT.MULTI_STATEMENTS,
            ssl_disabled=True,
            **options,
        )
        self._cleanup.callback(lambda: connection.open and connection.close())
        return connection

    def sql(self, statement, parameters=None, *, on=None):
        """It is written for MySQL, and ported if need be."""
        rows = []
        for each in ported_script(statement) if self.is_postgresql else [statement]:
            if "check_foreign_keys(0)" in each:
                self.as_superuser(SWITCH_FOREIGN_KEYS)
            rows = query(on or self.connection, each, parameters)
        return list(rows)

    def native(self, statement, parameters=None, *, on=None):
        """It is sent as it is written."""
        return list(query(on or self.connection, statement, parameters))

    def as_superuser(self, statement):
        with replace(self.stack.database, user=SUPERUSER).connect(self.name) as connection:
            return query(connection, statement)

    def value(self, statement, parameters=None):
        return self.sql(statement, parameters)[0][0]

    def script(self, statements):
        if self.is_postgresql:
            self.sql(statements)
            return
        with self.connection.cursor() as cursor:
            cursor.execute(statements.strip())
            while cursor.nextset():
                pass

    def connections_in_state(self, pattern):
        if self.is_postgresql:
            event = "PgSleep" if "User lock" in pattern else "relation" if "metadata" in pattern else pattern
            waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = %s"
            return self.value(f"SELECT COUNT(*) FROM {waiting}", [event])
        return self.value(
            "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE LIKE %s",
            [pattern],
        )

    def row_lock_waits(self):
        if self.is_postgresql:
            return self.connections_in_state("transactionid")
        return int(self.sql("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'")[0][1])

    @property
    def impatience(self):
        """The statement after which a connection waits only a second for a row's lock."""
        return "SET lock_timeout = '1s'" if self.is_postgresql else "SET innodb_lock_wait_timeout = 1"

    def signal(self, entity_type, ids=(), event_type="direct_change", metadata=None, *, on=None):
        """Add an outbox row with a plain INSERT, as any application would. Returns its id."""
        with (on or self.connection).cursor() as cursor:
            cursor.execute(
                "INSERT INTO reindex_outbox (entity_type, entity_ids, event_type, metadata) "
                f"VALUES (%s, %s, %s, %s){' RETURNING id' * self.is_postgresql}",
                (entity_type, json.dumps(ids), event_type, metadata and json.dumps(metadata)),
            )
            return cursor.fetchone()[0] if self.is_postgresql else cursor.lastrowid

    def cascade(self, entity_type, table, entity_id, op="update"):
        return self.signal(entity_type, [], f"cascade_{table}", {"entity_id": entity_id, "op": op})

    def outbox(self, condition="TRUE"):
        with self.connection.cursor() as cursor:
            cursor.execute("SELECT * FROM reindex_outbox LIMIT 0")
            names = [column[0] for column in cursor.description]
        found = self.sql(f"SELECT * FROM reindex_outbox WHERE {condition} ORDER BY id")
        rows = [dict(zip(names, row, strict=True)) for row in found]
        return [
            row | {name: json.loads(row[name] or "null") for name in ("entity_ids", "metadata")}
            for row in rows
        ]

    def row(self, row_id):
        return self.outbox(f"id = {row_id}")[0]

    def wait_for_status(self, row_id, status):
        wait_until(lambda: self.row(row_id)["status"] == status, f"row {row_id} to be {status}")

    # The engine

    def http(self, method, path, body=None):
        reply = self._http.request(method, self.stack.search.url + path, json=body)
        return json.loads(reply.data, parse_float=Decimal)

    def index(self, name):
        return f"{self.name}_{name}"

    def document(self, index, document_id):
        return self.http("GET", f"/{self.index(index)}/_doc/{document_id}").get("_source")

    def put_document(self, index, document_id, source):
        """As another writer would."""
        reply = self._http.request(
            "PUT",
            f"{self.stack.search.url}/{self.index(index)}/_doc/{document_id}?refresh=true",
            body=exact_json.encode(source),
            headers={"content-type": "application/json"},
        )
        assert reply.status < 300, reply.data

    def documents(self, index):
        """Every document, by its _id."""
        self.http("POST", f"/{self.index(index)}/_refresh")
        reply = self.http("GET", f"/{self.index(index)}/_search?size=5000&scroll=1m")
        found = {}
        while hits := reply["hits"]["hits"]:
            found |= {hit["_id"]: hit["_source"] for hit in hits}
            reply = self.http("POST", "/_search/scroll", {"scroll": "1m", "scroll_id": reply["_scroll_id"]})
        self.http("DELETE", "/_search/scroll", {"scroll_id": reply["_scroll_id"]})
        return found

    def assert_in_step(self):
        """Every index equals what the naive checker makes of the database."""
        config = load_config(self.config_path)
        for name, entity in config.entity.items():
            indexed = self.documents(entity.index.removeprefix(f"{self.name}_"))
            with self.stack.database.connect(self.name) as connection:
                expected = expected_documents(config, name, connection)
            assert indexed == expected, next(differences(name, expected, indexed))

    def change_settings(self, index, settings):
        assert self.http("PUT", f"/{self.index(index)}/_settings", settings)["acknowledged"]

    # The toolkit as a process

    def run(self, *arguments, expect=0, **options):
        done = subprocess.run(
            [*TOOLKIT, *map(str, arguments)],
            cwd=self.directory,
            capture_output=True,
            text=True,
            timeout=180,
            **options,
        )
        assert "Traceback" not in done.stderr and "fault in the toolkit" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, done.stdout + done.stderr
        return done

    def run_json(self, *arguments, expect=0):
        return json.loads(self.run(*arguments, "--json", expect=expect).stdout)

    def start(self, *arguments, **options):
        """A process that ends with the test.

        Its `log()` is what it has printed, and `heard(event)` has the subject of each such event so far.
        """
        log_path = self.directory / f"{secrets.token_hex(4)}.log"
        events_path = log_path.with_suffix(".events")
        options["env"] = options.get("env", os.environ) | {EVENTS_VARIABLE: str(events_path)}
        command = [*LISTENING_TOOLKIT, *map(str, arguments)]
        with log_path.open("w") as log:
            process = self._cleanup.enter_context(
                tethered(command, cwd=self.directory, stdout=log, stderr=log, **options)
            )
        process.log = log_path.read_text
        process.heard = partial(heard, events_path)
        process.wait_for = partial(_wait_for_event, process)
        return process

    def start_poller(self, *arguments):
        poller = self.start("poll", *arguments)
        poller.wait_for("poller.started")
        return poller

    # The toolkit in this process, which is much quicker

    def deployment(self):
        deployment = Deployment(load_config(self.config_path))
        self._cleanup.callback(deployment.search.close)
        return deployment

    def session(self):
        return self._cleanup.enter_context(self.deployment().database.connect())

    def init(self, **options):
        deployment = self.deployment()
        with deployment.database.connect() as session:
            return list(Setup(deployment, session, **options).apply())

    def backfill(self):
        deployment = self.deployment()
        with deployment.database.connect() as session:
            return {
                each.name: backfill(deployment, session, each)
                for each in deployment.registry.entities(session)
            }

    def drain(self):
        return self._poll(PollOptions(drain=True))

    def cycle(self, batch=None):
        return self._poll(PollOptions(batch=batch, max_cycles=1))

    def _poll(self, options):
        poller = Poller(self.deployment(), options)
        poller.run()
        return poller.tally


def _wait_for_event(process, event, subject=None):
    """Returns the event's subject. Any will do, unless one is given."""
    assert event in get_args(Event)

    def subjects():
        return [each for each in process.heard(event) if subject in (None, each)]

    wait_until(lambda: process.poll() is not None or subjects(), event)
    assert subjects(), process.log()
    return subjects()[0]
