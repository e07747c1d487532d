"""What is embedded, and what an embedder's faults cost. The embedder here logs each text."""

import pytest

from tests.support.shop import SHOP_CONFIG, add_products
from tests.support.waiting import wait_until

EMBEDDER = """
import json, os, urllib.error, zlib

def embed(texts):
    if os.path.exists("down"):
        raise OSError("no route to the embedder")
    if os.path.exists("limited") and texts != ["test"]:
        raise urllib.error.HTTPError("", 429, "Too Many Requests", {}, None)
    if any("Refused" in text for text in texts):
        raise ValueError("too many tokens")
    with open("embedded", "a") as log:
        log.writelines(json.dumps(text) + "\\n" for text in texts)
    odd = {"Short": [1.0], "Broken": [float("nan")] * 3}
    return [odd.get(text.split()[0], [zlib.crc32(text.encode()) / 2**32, 1 / 3, 1e-5]) for text in texts]
"""
VECTOR = """
[entity.product.vector.meaning]
from = ["name", "categories.name"]
call = "embedder:embed"
dimensions = 3
"""


@pytest.fixture
def live(shop):
    shop.write("embedder.py", EMBEDDER)
    shop.write("embedded", "")
    shop.configure(SHOP_CONFIG + VECTOR)
    assert "needs a rebuild" in shop.run("init", "--triggers").stderr
    shop.run("rebuild")
    return shop


def embedded(project):
    """Since the last call. Every command is a new process, so only the index can have remembered a vector."""
    texts = (project.directory / "embedded").read_text().splitlines()
    project.write("embedded", "")
    return texts


def drain(project, statements, expect=0):
    project.script(statements)
    return project.run("poll", "--drain", expect=expect)


@pytest.mark.slow
def test_of_ten_thousand_documents_only_changed_text_is_embedded(live):
    add_products(live, 10_000)
    live.run("backfill")
    assert len(embedded(live)) == 10_005
    live.sql("DELETE FROM reindex_outbox")
    before = live.document("products", 100)["meaning"]

    drain(
        live, "UPDATE products SET price = 1 WHERE id = 100; UPDATE brands SET name = 'Renamed' WHERE id = 1"
    )
    for command in ("rebuild", "reconcile"):
        live.run(command)
    assert embedded(live) == []
    assert live.document("products", 100)["meaning"] == before

    drain(live, "UPDATE products SET name = 'Urn' WHERE id = 1")
    assert embedded(live) == ['"Urn\\nTea\\nCoffee"']
    live.run("status")


@pytest.mark.slow
def test_a_text_is_embedded_once_for_each_model(live):
    embedded(live)
    drain(live, "INSERT INTO products (id, name) VALUES (6, 'Cup'), (7, 'Mug'), (8, 'Mug')")
    assert embedded(live) == ['"Mug"']

    live.configure(SHOP_CONFIG + VECTOR + 'model = "second"')
    live.run("rebuild")
    assert len(embedded(live)) == 6

    live.write("embedder.py", EMBEDDER + "# The model is named, so this edit is no new one.")
    live.run("rebuild")
    assert embedded(live) == []


@pytest.mark.slow
def test_empty_text_gives_no_vector(live):
    drain(live, "UPDATE products SET name = ' ' WHERE id = 2; UPDATE products SET name = NULL WHERE id = 4")

    assert [live.document("products", each).keys() & {"meaning", "meaning_of"} for each in (2, 4)] == [
        set(),
        set(),
    ]
    live.run("reconcile")


@pytest.mark.slow
def test_reconcile_sees_a_vector_that_is_missing_stale_or_damaged(live):
    documents = live.documents("products")
    del documents["1"]["meaning"]
    documents["2"] |= {key: documents["3"][key] for key in ("meaning", "meaning_of")}
    documents["4"]["meaning"] = documents["3"]["meaning"]
    for key in "124":
        live.put_document("products", key, documents[key])
    embedded(live)

    findings = live.run_json("reconcile", expect=1)["entities"]["product"]["findings"]
    assert {each["id"]: each["fields"] for each in findings} == {each: ["meaning"] for each in (1, 2, 4)}
    assert "another vector, or none" in live.run("explain", "-e", "product", 2, expect=1).stdout
    assert embedded(live) == []

    live.run("reconcile", "--repair")
    assert len(embedded(live)) == 3
    live.run("reconcile")


@pytest.mark.parametrize("fault", ["down", "limited"])
@pytest.mark.slow
def test_an_embedders_outage_spends_no_attempt_and_holds_up_only_new_text(live, fault):
    live.write(fault, "")
    poller = live.start_poller()
    live.script(
        "BEGIN; UPDATE products SET name = 'Urn' WHERE id = 1; UPDATE products SET price = 1 WHERE id = 2; COMMIT"
    )
    poller.wait_for("poller.waiting", "product")
    wait_until(lambda: live.document("products", 2)["price"] == 1)
    assert live.document("products", 1)["name"] == "Kettle"
    assert "The embedder of product.meaning is failing" in poller.log()

    (live.directory / fault).unlink()

    wait_until(lambda: not live.outbox("status <> 'done'"))
    assert not live.outbox("retry_count > 0")
    live.run("reconcile")


@pytest.mark.parametrize(
    ("name", "reason"),
    [("Short", "it has 1 numbers, not 3"), ("Broken", "NaN"), ("Refused", "too many tokens")],
)
@pytest.mark.slow
def test_a_bad_vector_fails_its_document_alone(live, name, reason):
    drain(
        live, f"UPDATE products SET name = CASE id WHEN 2 THEN '{name}' ELSE CONCAT('New ', id) END", expect=1
    )

    (failed,) = live.outbox("status <> 'done'")
    # PostgreSQL signals a whole statement in one row.
    assert failed["entity_ids"] == ([1, 2, 3, 4, 5] if live.is_postgresql else [2])
    assert reason in failed["error"]
    assert live.document("products", 3)["name"] == "New 3"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("categories.name", "categories.nam", "Did you mean 'name'?"),
        ("vector.meaning", "vector.price", "has a field named 'price' already"),
        ("dimensions = 3", "", "needs `dimensions`"),
        ("from =", "form =", "Did you mean 'from'?"),
        ('call = "embedder:embed"\ndimensions = 3', 'model = "no/such"', "does not list the model"),
    ],
)
def test_a_mistake_is_named(shop, old, new, message):
    shop.write("embedder.py", EMBEDDER)
    shop.configure(SHOP_CONFIG + VECTOR.replace(old, new))
    assert message in shop.run("init", expect=2).stderr
