"""Each command says what an edit needs, and a running poller takes it up at the right moment."""

import pytest

from tests.healthy.support import problems, status, wait_until_right
from tests.support.shop import SHOP_CONFIG, with_product_setting
from tests.support.waiting import wait_until

WITH_STOCK = SHOP_CONFIG.replace('"price"]', '"price", "stock"]')
WAREHOUSES = '[entity.warehouse]\ntable = "warehouses"\nindex = "$warehouses"\nfields = ["name"]\n'
LABELLING = """
def label(document):
    import helper

    return document | {"name": helper.LABEL}
"""


def edit_arrives(project, name="Edited"):
    project.sql("UPDATE products SET name = %s, price = price + 1 WHERE id = 1", [name])
    wait_until(lambda: not project.outbox("status IN ('pending', 'processing')"), "the outbox to drain")
    return project.document("products", 1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"name", "price"]', '"name"]', "lost the field price"),
        ('"name", "price"]', '"name", "stock"]', "lost the field price"),
        ("retired = 0", "retired = 0 AND stock > 0", "which rows go into the index"),
        ('where = "approved = 1"', 'where = "stars > 4"', "which rows go into reviews"),
        ("[entity.product]", '[entity.product]\nmapping = "keyword.json"', "name has type text, not keyword"),
        ("[entity.product]", '[entity.product]\nmapping = "analysis.json"', "index.analysis.analyzer"),
        ("[entity.product]", '[entity.product]\ntransform = "same:same"', "Python has changed"),
    ],
)
@pytest.mark.slow
def test_an_edit_that_needs_a_rebuild_is_named_by_init_doctor_and_status(live, old, new, cause):
    live.write("keyword.json", '{"mappings": {"properties": {"name": {"type": "keyword"}}}}')
    live.write("analysis.json", '{"settings": {"analysis": {"analyzer": {"default": {"type": "standard"}}}}}')
    live.write("same.py", "def same(document):\n    return document")
    live.configure(SHOP_CONFIG.replace(old, new))

    said = [
        live.run("init", "--triggers").stderr,
        live.run("doctor", expect=1).stdout,
        live.run("status", expect=1).stdout,
    ]

    assert all(cause in text and "toolkit rebuild" in text for text in said), said
    assert status(live)["entities"]["product"]["needs"] == "rebuild"
    live.run("rebuild", "--force")
    assert status(live)["healthy"]


def test_an_edit_that_needs_nothing_leaves_status_healthy(live):
    live.configure(f"# A comment.\n{SHOP_CONFIG}", poller="batch = 7")

    assert live.run("init", "--triggers").stdout == "Nothing to do.\n"
    assert status(live)["healthy"]


@pytest.mark.slow
def test_an_added_field_needs_a_backfill_and_the_poller_takes_it_up(live):
    poller = live.start_poller()
    live.configure(WITH_STOCK, audit=True)
    assert "`toolkit init`, then `toolkit backfill`" in problems(live)["config", "product"]

    assert "toolkit backfill" in live.run("init", "--triggers").stderr
    assert "toolkit backfill" in live.run("doctor", expect=1).stdout
    assert status(live)["entities"]["product"]["needs"] == "backfill"
    poller.wait_for("poller.reloaded", "product")
    assert "stock" in edit_arrives(live)
    live.run("backfill")

    wait_until_right(live)


def test_an_edit_that_awaits_its_rebuild_is_not_taken_up_while_another_entity_is(live):
    poller = live.start_poller()
    live.configure(SHOP_CONFIG.replace('"name", "price"]', '"name"]') + WAREHOUSES, audit=True)
    live.sql("INSERT INTO warehouses VALUES (1, 'Main')")
    live.run("init")
    live.wait_for_status(live.signal("warehouse", [1]), "done")

    assert "price" in edit_arrives(live)
    assert "product" not in poller.heard("poller.reloaded")


@pytest.mark.slow
def test_a_backfill_with_a_narrower_where_is_followed_by_the_pollers_deletions(live):
    live.configure(SHOP_CONFIG.replace("retired = 0", "retired = 0 AND id > 1"), audit=True)
    live.run("init", "--triggers")
    live.run("backfill")

    assert "documents that have no row" in problems(live)["unverified", "product"]
    live.start_poller()
    wait_until_right(live)


@pytest.mark.slow
def test_a_whole_repair_settles_an_edit_of_the_python(live):
    live.write("same.py", "def same(document):\n    return document")
    live.configure(with_product_setting('transform = "same:same"'))
    live.run("reconcile")
    assert ("config", "product") in problems(live)

    live.run("reconcile", "--repair")

    assert status(live)["healthy"]


def test_a_mended_config_is_taken_up_after_a_column_is_renamed(live):
    poller = live.start_poller()
    live.sql("ALTER TABLE products RENAME COLUMN price TO cost")
    row = live.signal("product", [1])
    poller.wait_for("poller.waiting", "product")
    assert "has no column 'price'" in poller.log()

    live.configure(SHOP_CONFIG.replace('"price"', '"cost"'), audit=True)

    live.wait_for_status(row, "done")
    assert "cost" in live.document("products", 1)


def test_a_config_that_cannot_be_read_leaves_the_poller_working(live):
    poller = live.start_poller()

    live.config_path.write_text("[entity")

    poller.wait_for("poller.config-refused")
    assert edit_arrives(live)["name"] == "Edited"


@pytest.mark.slow
def test_new_settings_restart_the_poller_in_place_unless_it_could_not_start(live):
    poller, good_url = live.start_poller(), live.database_url
    live.database_url = good_url.replace(live.stack.database.password, "wrong")
    live.configure(SHOP_CONFIG)
    poller.wait_for("poller.config-refused")
    assert "refused the login" in poller.log()
    assert edit_arrives(live)["name"] == "Edited"

    live.database_url = good_url
    live.configure(SHOP_CONFIG, poller="batch = 7")

    wait_until(lambda: len(poller.heard("poller.started")) == 2)
    assert edit_arrives(live, "Again")["name"] == "Again" and poller.poll() is None


@pytest.mark.parametrize("has_imported", [True, False])
@pytest.mark.slow
def test_a_poller_never_writes_old_logic_into_a_new_index_nor_new_logic_into_an_old(live, has_imported):
    live.write("labelling.py", LABELLING)
    live.write("helper.py", "LABEL = 'old'")
    live.configure(with_product_setting('transform = "labelling:label"'))
    live.run("rebuild")
    poller = live.start_poller()
    wait_until(lambda: status(live)["poller"]["pid"] == poller.pid)
    if has_imported:
        assert edit_arrives(live)["name"] == "old"

    live.write("helper.py", "LABEL = 'newer'")
    assert edit_arrives(live)["name"] == "old"
    live.run("rebuild")

    assert edit_arrives(live)["name"] == "newer"
    assert poller.poll() is None and not live.outbox("error IS NOT NULL")


@pytest.mark.slow
def test_python_that_would_not_load_is_taken_up_once_it_is_mended(live):
    live.write("labelling.py", "import helper\n" + LABELLING)
    live.write("helper.py", "LABEL = 1 / 0")
    live.configure(with_product_setting('transform = "labelling:label"'))
    poller = live.start_poller()
    poller.wait_for("poller.waiting", "product")
    assert "ZeroDivisionError" in poller.log()

    live.write("helper.py", "LABEL = 'mended'")

    assert edit_arrives(live)["name"] == "mended"
