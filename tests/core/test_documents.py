"""What the tree builds."""

from decimal import Decimal

import pytest

from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from tests.support.waiting import wait_until


def test_a_document_holds_every_kind_of_relation(shop):
    shop.run("backfill")

    assert shop.document("products", 1) == {
        "id": 1,
        "name": "Kettle",
        "price": Decimal("20.50"),
        "brand": {"name": "Kaze", "country": {"name": "Japan"}},
        "reviews": [{"stars": 5}],
        "categories": [
            {"name": "Tea", "ancestors": [{"name": "Kitchen"}]},
            {"name": "Coffee", "ancestors": [{"name": "Kitchen"}]},
        ],
    }
    assert shop.document("products", 4) | {"price": 0} == {
        "id": 4,
        "name": "Cup",
        "price": 0,
        "brand": None,
        "reviews": [],
        "categories": [],
    }
    assert shop.document("products", 5)["categories"][0]["ancestors"] == [
        {"name": "Kitchen"},
        {"name": "Tea"},
    ]


def test_a_cycle_in_a_hierarchy_ends_the_walk_both_ways(shop):
    shop.sql("UPDATE categories SET parent_id = 3 WHERE id = 1")
    shop.cascade("product", "categories", 1)
    shop.drain()

    assert shop.document("products", 5)["categories"][0]["ancestors"] == [
        {"name": "Kitchen"},
        {"name": "Tea"},
    ]
    assert set(shop.documents("products")) == {"1", "3", "5"}


def test_junction_fields_order_and_one_from_the_childs_side(project):
    project.script("""
        CREATE TABLE books (id INT PRIMARY KEY);
        CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20), hidden BOOL);
        CREATE TABLE roles (id INT PRIMARY KEY, role VARCHAR(20));
        CREATE TABLE credits (book INT, person INT, role_id INT, place INT, kind VARCHAR(10));
        CREATE TABLE editions (id INT PRIMARY KEY, book INT, year INT);
        INSERT INTO books VALUES (1);
        INSERT INTO people VALUES (1, 'c', 0), (2, 'b', 0), (3, 'a', 0), (4, 'd', 1);
        INSERT INTO roles VALUES (1, 'author');
        INSERT INTO credits VALUES (1, 1, 1, 1, 'book'), (1, 2, NULL, 2, 'book'), (1, 3, 1, 2, 'book'),
            (1, 1, 1, 3, 'book'), (1, 4, 1, 0, 'book'), (1, 9, 1, 0, 'book'), (1, 2, 1, 0, 'film');
        INSERT INTO editions VALUES (1, 1, 1990), (2, 1, 2020), (3, 1, 2005);
    """)
    project.configure("""
        [entity.book]
        table = "books"
        index = "$books"
        one.latest = { table = "editions", on = { id = "book" }, order_by = "year desc", fields = ["year"] }
        [entity.book.many.people]
        table = "people"
        where = "hidden = 0"
        fields = ["name"]
        order_by = "name"
        [entity.book.many.people.through]
        table = "credits"
        parent = { id = "book" }
        child = { person = "id" }
        where = "kind = 'book'"
        order_by = ["place"]
        fields = ["place"]
        one.role = { table = "roles", on = { role_id = "id" }, fields = ["role"] }
    """)
    project.init()
    project.backfill()

    author = {"role": "author"}
    assert project.document("books", 1) == {
        "latest": {"year": 2020},
        "people": [
            {"name": "c", "link": {"place": 1, "role": author}},
            {"name": "a", "link": {"place": 2, "role": author}},
            {"name": "b", "link": {"place": 2, "role": None}},
            {"name": "c", "link": {"place": 3, "role": author}},
        ],
    }


@pytest.mark.mysql_only
def test_text_binary_and_composite_joins_match_as_the_server_does(project):
    project.script("""
        CREATE TABLE lands (code CHAR(2) CHARACTER SET latin1 PRIMARY KEY, name VARCHAR(20));
        CREATE TABLE owners (id BINARY(2) PRIMARY KEY, name VARCHAR(20));
        CREATE TABLE slots (day DATE, number INT, name VARCHAR(20), PRIMARY KEY (day, number));
        CREATE TABLE items (id INT PRIMARY KEY, land VARCHAR(5), owner BINARY(2), day DATE, slot INT);
        INSERT INTO lands VALUES ('US', 'old');
        INSERT INTO owners VALUES (X'00FF', 'old');
        INSERT INTO slots VALUES ('2020-01-02', 1, 'old');
        INSERT INTO items VALUES (1, 'us', X'00FF', '2020-01-02', 1), (2, 'US', NULL, '2020-01-02', NULL);
    """)
    project.configure("""
        [entity.item]
        table = "items"
        index = "$items"
        one.land = { table = "lands", on = { land = "code" }, fields = ["name"] }
        one.owner = { table = "owners", on = { owner = "id" }, fields = ["name"] }
        one.slot = { table = "slots", on = { day = "day", slot = "number" }, fields = ["name"] }
    """)
    project.init(triggers=True)
    project.backfill()

    for table, field in (("lands", "land"), ("owners", "owner"), ("slots", "slot")):
        assert project.document("items", 1)[field] == {"name": "old"}
        project.sql(f"UPDATE {table} SET name = 'new'")
        project.drain()
        assert project.document("items", 1)[field] == {"name": "new"}
    assert project.document("items", 2) == {"land": {"name": "new"}, "owner": None, "slot": None}


@pytest.mark.mysql_only
def test_the_number_of_queries_does_not_grow_with_the_batch(shop):
    many = add_products(shop, 400)
    session = shop.session()
    entity = shop.deployment().registry.entity("product", session)

    def queries(ids):
        before = int(session.rows("SHOW SESSION STATUS LIKE 'Com_select'")[0][1])
        entity.build(session, ids)
        return int(session.rows("SHOW SESSION STATUS LIKE 'Com_select'")[0][1]) - before

    # The first build also reads the tables' definitions.
    queries([1])

    assert 0 < queries([1]) == queries([1, *many])


def test_batches_shrink_when_documents_are_large(shop):
    shop.sql("ALTER TABLE products MODIFY name LONGTEXT")
    ids = add_products(shop, 100)
    session = shop.session()
    entity = shop.deployment().registry.entity("product", session)

    def batch_after_building(document_bytes):
        shop.sql(f"UPDATE products SET name = REPEAT('x', {document_bytes}) WHERE id = {ids[0]}")
        entity.build(session, ids[:1])
        head, rest = entity.batch_size.split(ids)
        assert [*head, *rest] == ids
        return len(head)

    assert batch_after_building(10) == 100
    assert batch_after_building(1_000_000) <= 32


@pytest.mark.mysql_only
def test_5000_children_of_one_document_arrive_when_the_servers_group_concat_max_len_is_small(shop):
    shop.sql(
        "INSERT INTO reviews (id, product_id, stars) VALUES "
        + ", ".join(f"({10 + n}, 4, {n})" for n in range(5000))
    )
    shop.signal("product", [4])
    shop.sql("SET GLOBAL group_concat_max_len = 1024")
    try:
        shop.drain()
    finally:
        shop.sql("SET GLOBAL group_concat_max_len = DEFAULT")

    assert [review["stars"] for review in shop.document("products", 4)["reviews"]] == list(range(5000))


def test_a_transform_may_change_parts_that_documents_share(shop):
    shop.write("tidy.py", "def shout(doc):\n    if doc['brand']: doc['brand']['name'] += '!'\n    return doc")
    shop.configure(with_product_setting('transform = "tidy:shout"'))
    shop.backfill()

    assert [shop.document("products", number)["brand"]["name"] for number in (1, 2)] == ["Kaze!", "Kaze!"]


BUILDER = """
from sqlalchemy import text

class Names:
    def __init__(self):
        self.names = None

    def build(self, connection, ids):
        if 3 in ids:
            raise ValueError("no threes")
        self.names = self.names or dict(connection.execute(text("SELECT id, name FROM products")).all())
        return {number: {"title": self.names[number]} for number in ids}
"""
BUILDER_CONFIG = """
[entity.product]
table = "products"
index = "$titles"
where = "retired = 0"
builder = "names:Names"
mapping = "titles.json"
"""


@pytest.fixture
def own_builder(shop):
    shop.write("names.py", BUILDER)
    shop.write("titles.json", '{"mappings": {"properties": {"title": {"type": "keyword"}}}}')
    shop.configure(BUILDER_CONFIG)
    shop.init()
    return shop


def test_an_own_builder_is_made_afresh_and_fails_one_document_at_a_time(own_builder):
    project = own_builder
    project.start_poller()
    project.wait_for_status(project.signal("product", [1, 2]), "done")
    project.script(
        "UPDATE products SET name = 'Urn' WHERE id = 1; UPDATE products SET retired = 1 WHERE id = 2"
    )
    mixed = project.signal("product", [1, 2, 3, 99])
    project.wait_for_status(project.cascade("product", "brands", 1), "failed")
    wait_until(lambda: project.row(mixed)["error"])

    assert project.documents("titles") == {"1": {"title": "Urn"}}
    assert project.row(mixed)["error"] == "id 3: cannot be built: ValueError: no threes"


def test_a_builder_that_names_another_index_fails_at_start_up(own_builder):
    own_builder.write("names.py", BUILDER + "    index = 'elsewhere'\n")

    assert "the builder's index is 'elsewhere'" in own_builder.run("poll", expect=2).stderr


def test_a_mapping_file_is_laid_over_the_derived_mapping(shop):
    shop.write(
        "products.json",
        """{"settings": {"number_of_shards": 2}, "mappings": {"properties": {
            "name": {"type": "keyword"}, "price": null, "reviews": {"type": "nested"}}}}""",
    )
    shop.configure(with_product_setting('mapping = "products.json"').replace("$products", "$other"))
    shop.init()

    (index,) = shop.http("GET", f"/{shop.index('other')}").values()
    fields = index["mappings"]["properties"]
    assert index["settings"]["index"]["number_of_shards"] == "2"
    assert fields["name"] == {"type": "keyword"}
    assert fields["reviews"] == {"type": "nested", "properties": {"stars": {"type": "long"}}}
    assert "price" not in fields


def test_init_is_idempotent_and_maps_fields_added_later(shop):
    shop.backfill()
    assert shop.run("init").stdout == "Nothing to do.\n"

    shop.configure(SHOP_CONFIG.replace('["stars"]', '["stars", "approved"]'))
    assert "Mapped the new fields" in shop.run("init").stdout
    (index,) = shop.http("GET", f"/{shop.index('products')}/_mapping").values()
    assert index["mappings"]["properties"]["reviews"]["properties"]["approved"] == {"type": "long"}


def test_a_backfill_of_added_fields_makes_a_running_poller_reload(shop):
    shop.start_poller()
    shop.configure(SHOP_CONFIG.replace('"price"]', '"price", "stock"]'))
    shop.init(triggers=True)
    shop.backfill()
    shop.sql("UPDATE products SET stock = 9 WHERE id = 1")
    shop.wait_for_status(shop.outbox()[-1]["id"], "done")

    assert shop.document("products", 1)["stock"] == 9


def test_the_deepest_tree_allowed_works(project):
    project.script(
        "CREATE TABLE links (id INT PRIMARY KEY, next INT, current_version INT); INSERT INTO links VALUES (1, 1, 1)"
    )
    nested = "".join(
        f'[entity.link{".one.x" * depth}]\ntable = "links"\non = {{ next = "id" }}\nfields = ["id"]\n'
        for depth in range(1, 21)
    )
    project.configure(
        f'[entity.link]\ntable = "links"\nindex = "$links"\nwhere = "current_version = 1"\n{nested}'
    )
    project.init()
    project.cascade("link", "links", 1)
    project.drain()

    assert str(project.document("links", 1)).count("'x'") == 20


@pytest.mark.parametrize(("packet_limit", "status"), [("DEFAULT", "done"), (400 * 1024, "failed")])
@pytest.mark.mysql_only
def test_a_document_with_very_many_text_keys_is_built_or_fails_alone(project, packet_limit, status):
    likes = ", ".join(f"(1, '{number:036}')" for number in range(12_000))
    project.script(f"""
        CREATE TABLE posts (id INT PRIMARY KEY);
        CREATE TABLE users (id CHAR(36) PRIMARY KEY);
        CREATE TABLE likes (post INT, reader CHAR(36), PRIMARY KEY (post, reader));
        INSERT INTO posts VALUES (1), (2);
        INSERT INTO likes VALUES {likes};
        INSERT INTO users SELECT reader FROM likes
    """)
    project.configure(
        """
        [entity.post]
        table = "posts"
        index = "$posts"
        [entity.post.many.fans]
        table = "users"
        through = { table = "likes", parent = { id = "post" }, child = { reader = "id" } }
        """,
        poller="retry_delays = []",
    )
    project.init()
    project.signal("post", [1])
    project.signal("post", [2])
    project.sql(f"SET GLOBAL max_allowed_packet = {packet_limit}")
    try:
        project.drain()
    finally:
        project.sql("SET GLOBAL max_allowed_packet = DEFAULT")

    assert [row["status"] for row in project.outbox()] == [status, "done"]
    assert len((project.document("posts", 1) or {"fans": []})["fans"]) == 12_000 * (status == "done")
