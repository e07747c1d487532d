"""Putting triggers in, keeping them current, and taking them out."""

import re

import pytest

from tests.operations.support import url_as
from tests.support.project import Project
from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from tests.support.waiting import wait_until
from toolkit.harness.stack import Stack, local_database
from toolkit.harness.stack.local_proxy import local_proxy
from toolkit.operations.setup.run import Setup

OWN_TRIGGER = (
    "CREATE TRIGGER reindex_mine BEFORE UPDATE ON products FOR EACH ROW SET NEW.name = UPPER(NEW.name)"
)

COUNTRIES_CONFIG = '[entity.country]\ntable = "countries"\nindex = "$countries"\nfields = ["name"]'


def trigger_names(project):
    return {row[0] for row in project.sql("SHOW TRIGGERS")}


@pytest.mark.mysql_only
def test_the_users_own_triggers_work_beside_ours_and_outlast_them(shop):
    shop.run("init", "--triggers")
    shop.sql(OWN_TRIGGER)
    shop.sql("UPDATE products SET stock = 1 WHERE id = 1")
    shop.drain()
    assert shop.document("products", 1)["name"] == "KETTLE"

    shop.run("init", "--drop-triggers")
    assert trigger_names(shop) == {"reindex_mine"}


def test_updating_replaces_only_what_changed_and_leaves_no_gap(shop):
    shop.init(triggers=True)
    assert shop.init(triggers=True) == []
    shop.configure(SHOP_CONFIG.replace('"price"]', '"price", "stock"]'))
    assert "do not match this config" in shop.run("init").stderr

    steps = []
    for step in Setup(shop.deployment(), shop.session(), triggers=True).apply():
        steps.append(step.split("_au_")[0])
        signals = len(shop.outbox())
        shop.sql("UPDATE products SET price = price + 1 WHERE id = 1")
        assert len(shop.outbox()) > signals

    assert steps == ["Created the trigger reindex_products", "Dropped the trigger reindex_products"]
    shop.sql("UPDATE products SET stock = 3 WHERE id = 2")
    assert shop.outbox()[-1]["entity_ids"] == [2]


@pytest.mark.parametrize(
    "options",
    [["--triggers"], ["--triggers", "--sql"], ["--drop-triggers"], ["--triggers", "--forget", "other"]],
    ids=" ".join,
)
def test_a_second_config_cannot_end_the_first_ones_capture(shop, options):
    shop.init(triggers=True)
    before = trigger_names(shop)
    shop.configure(COUNTRIES_CONFIG)

    refused = shop.run("init", *options, expect=2)

    assert "--forget brand --forget product" in refused.stderr and not refused.stdout
    assert trigger_names(shop) == before


def test_a_second_configs_rebuild_leaves_the_first_ones_capture(shop):
    shop.init(triggers=True)
    before = trigger_names(shop)
    shop.configure(COUNTRIES_CONFIG)
    shop.init()

    shop.run("rebuild")

    assert trigger_names(shop) > before


def test_an_entity_is_renamed_by_forgetting_its_old_name(shop):
    shop.init(triggers=True)
    shop.configure(
        SHOP_CONFIG.replace("entity.brand", "entity.maker").replace("entity.product", "entity.Product")
    )

    shop.run("init", "--triggers", "--forget", "brand")
    shop.sql("UPDATE brands SET name = 'New' WHERE id = 1")

    assert [row["entity_type"] for row in shop.outbox()] == ["Product", "maker"]


@pytest.mark.mysql_only
def test_installing_leaves_the_session_as_patient_as_it_was(shop):
    session = shop.session()
    patience = session.value("SELECT @@lock_wait_timeout")

    assert list(Setup(shop.deployment(), session, triggers=True).apply())
    assert session.value("SELECT @@lock_wait_timeout") == patience


def test_triggers_that_followed_a_renamed_table_move_to_its_replacement(shop):
    shop.init(triggers=True)
    shop.script("""
        CREATE TABLE reviews_new LIKE reviews;
        ALTER TABLE reviews_new ADD CONSTRAINT anew FOREIGN KEY (product_id) REFERENCES products (id);
        RENAME TABLE reviews TO reviews_old, reviews_new TO reviews
    """)
    shop.init(triggers=True)
    shop.script("DELETE FROM reviews_old; INSERT INTO reviews VALUES (1, 4, 1, 1)")

    assert [row["entity_ids"] for row in shop.outbox()] == [[4]]


@pytest.mark.mysql_only
def test_printed_sql_changes_nothing_and_gives_the_same_triggers(project):
    project.script(SHOP_SQL)
    project.configure(SHOP_CONFIG)
    script = project.run("init", "--triggers", "--sql").stdout
    assert not trigger_names(project) and not project.sql("SHOW TABLES LIKE 'reindex%'")

    project.script(re.sub(r"^DELIMITER .*$", "", script, flags=re.MULTILINE).replace(";;", ";"))

    assert trigger_names(project)
    assert [change for change in project.init(triggers=True) if "index " not in change] == []


def test_writers_go_on_while_installation_waits_for_a_long_transaction(shop):
    long_transaction = shop.connect()
    shop.sql("UPDATE brands SET note = 'x' WHERE id = 2", on=long_transaction)
    installer = shop.start("init", "--triggers")
    wait_until(lambda: shop.connections_in_state("%metadata lock"), "the installer to wait")

    shop.sql("SET lock_timeout = '20s'" if shop.is_postgresql else "SET lock_wait_timeout = 20")
    shop.sql("UPDATE brands SET note = 'y' WHERE id = 1")
    assert installer.poll() is None
    long_transaction.commit()

    assert installer.wait(60) == 0, installer.log()


def as_user(project, privileges):
    user = project.create_user(privileges)
    project.database_url = url_as(project, user)
    project.configure(SHOP_CONFIG)
    return user


@pytest.fixture
def trusting_server(shop):
    """MySQL keeps a binary log by default."""
    shop.sql("SET GLOBAL log_bin_trust_function_creators = 1")
    yield
    shop.sql("SET GLOBAL log_bin_trust_function_creators = DEFAULT")


def run_the_advice(project):
    said = project.run("init", "--triggers", expect=3).stderr
    advice = said.partition("administrator run: ")[2]
    assert advice, said
    assert not trigger_names(project)
    project.sql(advice.partition(";")[0])
    project.run("init", "--triggers")
    project.sql("DELETE FROM countries WHERE id = 2")
    assert project.outbox("entity_type = 'product'")[-1]["entity_ids"] == [3]


@pytest.mark.parametrize("privileges", ["SELECT, INSERT", "SELECT, TRIGGER"])
@pytest.mark.mysql_only
def test_too_few_privileges_gives_the_grant_that_works(shop, trusting_server, privileges):
    as_user(shop, privileges)

    run_the_advice(shop)


@pytest.mark.mysql_only
def test_privileges_held_through_a_role_never_give_triggers_that_fail_writes(shop, trusting_server):
    user, role = as_user(shop, "TRIGGER"), f"{shop.name}_role"
    is_mariadb = shop.stack.database.flavour == "mariadb"
    shop.script(f"""
        CREATE ROLE {role}; GRANT SELECT, INSERT, UPDATE ON {shop.name}.* TO {role}; GRANT {role} TO {user}@'%';
        SET DEFAULT ROLE {role} {"FOR" if is_mariadb else "TO"} {user}@'%'
    """)

    if is_mariadb:
        run_the_advice(shop)
    else:
        shop.run("init", "--triggers")
    shop.sql("UPDATE products SET name = 'Written' WHERE id = 4")

    assert shop.outbox()[-1]["entity_ids"] == [4]


@pytest.mark.mysql_only
def test_a_user_who_may_write_but_not_manage_triggers_is_told_which_grant_drops_them(shop, trusting_server):
    shop.init(triggers=True)
    as_user(shop, "SELECT, INSERT, UPDATE, DELETE")

    assert "TRIGGER ON" in shop.run("init", "--drop-triggers", expect=3).stderr


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_binary_log_gives_the_setting_that_works(stack, tmp_path):
    with (
        local_database(stack.database.flavour, ["--log-bin=binlog", "--server-id=1"]) as server,
        Project(Stack("local", server, stack.search, local_proxy), tmp_path) as project,
    ):
        project.script(SHOP_SQL)
        as_user(project, "SELECT, INSERT, UPDATE, DELETE, TRIGGER, CREATE")

        assert "parameter group" in project.run("init", "--triggers", expect=3).stderr
        run_the_advice(project)
