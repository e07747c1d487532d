"""Schemas, partitions, policies and the writer's own session."""

from dataclasses import replace

import psycopg
import pytest
import sqlalchemy

from tests.postgresql.support import NOTES, PARTITIONED, arrives, follow
from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from tests.support.waiting import wait_until
from toolkit import Outbox
from toolkit.harness.stack.postgresql import run_client

pytestmark = pytest.mark.postgresql_only


def test_tables_of_other_schemas_with_names_that_need_quotes(project):
    project.native('CREATE SCHEMA "Sync"; CREATE SCHEMA "Shop"')
    project.native(f'ALTER DATABASE {project.name} SET search_path = "Sync"')
    project.database_url += "?schema=Sync"
    follow(
        project,
        """CREATE TABLE makers (id int PRIMARY KEY, "it's 100%" text);
        CREATE TABLE "Shop"."Order Items" ("Id" int PRIMARY KEY, "select" int REFERENCES makers ON DELETE CASCADE);
        INSERT INTO makers VALUES (1, 'a'); INSERT INTO "Shop"."Order Items" VALUES (7, 1);
        SET search_path = "Sync", public""",
        """[entity.item]
        table = "Shop.Order Items"
        index = "$items"
        fields = ["Id"]
        one.maker = { table = "public.makers", fields = ["it's 100%"] }""",
    )

    arrives(project, """UPDATE makers SET "it's 100%" = 'b'""", "items")
    arrives(project, "DELETE FROM makers", "items")
    assert project.native("SELECT DISTINCT schemaname FROM pg_tables WHERE tablename ~ '^reindex'") == [
        ("Sync",)
    ]


def test_a_partition_is_followed_when_written_directly_or_attached_later(project):
    follow(project, PARTITIONED, NOTES)

    arrives(project, "UPDATE low SET body = 'direct' WHERE id = 1", "notes")
    arrives(project, "UPDATE notes SET id = 12 WHERE id = 2", "notes")
    project.native("""CREATE TABLE high (body text, id int NOT NULL); INSERT INTO high VALUES ('came with it', 21);
        ALTER TABLE notes ATTACH PARTITION high FOR VALUES FROM (20) TO (30)""")
    assert "altered" in project.run("status", expect=1).stdout
    project.run("reconcile", "--repair")
    arrives(project, "INSERT INTO high VALUES ('later', 22)", "notes")

    project.native("TRUNCATE low")
    assert "truncated" in project.run("status", expect=1).stdout
    project.run("reconcile", "--repair")
    arrives(project, "TRUNCATE notes", "notes")


def test_truncate_and_its_cascade_are_captured(shop):
    shop.init(triggers=True)
    shop.backfill()

    arrives(shop, "TRUNCATE categories CASCADE", "products")


def test_a_bulk_update_leaves_few_rows_and_one_that_changes_nothing_leaves_none(project):
    tables = """CREATE TABLE notes (id int PRIMARY KEY, body text, seen int);
        INSERT INTO notes SELECT generate_series(1, 2000)"""
    follow(project, tables, NOTES)
    project.native("UPDATE notes SET body = 'small' WHERE id = 1")

    project.native("UPDATE notes SET seen = 1, body = body")
    arrives(project, "UPDATE notes SET body = 'large'", "notes")

    assert [len(row["entity_ids"]) for row in project.outbox()] == [1, 500, 500, 500, 500]


def test_row_level_security_is_refused_and_deletes_nothing(shop):
    shop.backfill()
    row = shop.signal("product", [1, 2])
    shop.native("""ALTER TABLE reviews ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        ALTER TABLE products ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")

    for command in ("backfill", "reconcile --repair --force", "rebuild --force"):
        assert "row-level security" in shop.run(*command.split(), expect=2).stderr
    shop.run("poll", "--drain", expect=None)

    assert len(shop.documents("products")) == 5
    assert shop.row(row)["status"] != "done"


def test_a_policy_that_comes_under_a_running_poller_deletes_nothing(shop):
    shop.backfill()
    shop.start_poller()
    shop.wait_for_status(shop.signal("product", [1]), "done")

    shop.native("ALTER TABLE products ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    row = shop.signal("product", [1, 2])

    wait_until(lambda: "row-level security" in (shop.row(row)["error"] or ""))
    assert len(shop.documents("products")) == 5


def test_a_writer_needs_no_privilege_and_its_search_path_changes_nothing(shop):
    shop.init(triggers=True)
    shop.backfill()
    role = shop.create_user("SELECT, UPDATE")
    shop.native(f"""REVOKE ALL ON reindex_outbox FROM {role};
        CREATE SCHEMA mine; GRANT ALL ON SCHEMA mine TO {role}""")
    with replace(shop.stack.database, user=role, password="secret").connect(shop.name) as writer:
        writer.execute("""SET search_path = mine, pg_catalog;
            CREATE TEMPORARY TABLE reindex_outbox (id int);
            CREATE FUNCTION cardinality(bigint[]) RETURNS int LANGUAGE sql AS 'SELECT 1 / 0';
            CREATE FUNCTION to_json(bigint[]) RETURNS json LANGUAGE sql AS 'SELECT NULL::json'""")

        arrives(shop, "UPDATE public.products SET name = 'Renamed' WHERE id = 1", "products", on=writer)


@pytest.mark.parametrize(
    "migration",
    ["DROP TABLE reindex_outbox", "ALTER TABLE products RENAME id TO key", "ALTER TABLE products DROP price"],
)
def test_no_migration_fails_a_write(shop, migration):
    shop.init(triggers=True)
    shop.native("UPDATE products SET name = 'Before'")

    shop.native(migration)

    assert len(shop.native("UPDATE products SET name = 'After' RETURNING 1")) == 5
    shop.run("status", expect=None)


def test_a_disabled_trigger_fails_status_until_init(shop):
    shop.init(triggers=True)
    shop.backfill()
    shop.native("ALTER TABLE brands DISABLE TRIGGER USER")

    assert "capture" in {problem["kind"] for problem in shop.run_json("status", expect=1)["problems"]}
    shop.run("init", "--triggers")

    arrives(shop, "UPDATE brands SET name = 'Seen'", "brands")


def test_the_printed_script_sets_everything_up(project):
    project.script(SHOP_SQL)
    project.configure(SHOP_CONFIG)

    script = project.run("init", "--triggers", "--sql").stdout
    run_client("psql", project.stack.database, project.name, script.encode())
    project.init()
    project.backfill()

    arrives(project, "UPDATE countries SET name = 'Nippon'", "products")


@pytest.mark.parametrize("through", ["psycopg", "sqlalchemy"])
def test_the_python_api_joins_the_applications_transaction(shop, through):
    shop.backfill()
    outbox = Outbox.from_config(shop.config_path)
    if through == "psycopg":
        connection = shop.connect()
        connection.row_factory = psycopg.rows.dict_row
        execute = connection.execute
    else:
        connection = sqlalchemy.create_engine(shop.database_url, poolclass=sqlalchemy.NullPool).connect()
        execute = connection.exec_driver_sql

    with connection:
        outbox.enqueue(connection, [4], entity_type="product")
        connection.rollback()
        outbox.enqueue_cascade(connection, "countries", 1, op="delete")
        execute("DELETE FROM countries WHERE id = 1")
        assert not shop.outbox()
        connection.commit()

    shop.drain()
    shop.assert_in_step()
