"""Mistakes and absent servers give a short message with the next step."""

import pytest

from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from toolkit.config import load_config
from toolkit.database.mysql.session import require_recent_server
from toolkit.errors import ConfigError, ToolkitError

DEEP = "[entity.brand" + ".one.x" * 21 + ']\ntable = "brands"\n'
DEEP += "".join(f'[entity.brand{".one.x" * depth}]\ntable = "brands"\n' for depth in range(1, 21))

CONFIG_MISTAKES = [
    (
        'fields = ["stars"]',
        'feilds = ["stars"]',
        "[entity.product.many.reviews] has an unknown key 'feilds'. Did you mean 'fields'?",
    ),
    (
        'fields = ["stars"]',
        'fields = "stars"',
        "entity.product.many.reviews.fields: Expected `array`, got `str`",
    ),
    (
        '["stars"]',
        '["star"]',
        "entity.product.many.reviews.fields: reviews has no column 'star'. Did you mean 'stars'?",
    ),
    ('"reviews"', '"Review"', "entity.product.many.reviews.table: the database has no table 'Review'"),
    ('"reviews"', '"warehouses"', "warehouses has no column 'stars'"),
    ('through = "product_categories"', "", "no foreign key joins products and categories"),
    ('index = "$brands"', "", "[entity.brand] needs the key 'index'"),
    ("$brands", "$products", "have the same index"),
    ("$brands", "Brands*", "entity.brand.index must be"),
    ("many.reviews", "many.name", "two fields named 'name'"),
    ("[entity.brand]", "[entity.brand", "is not valid TOML"),
    ('= ["stars"]', '=\xa0["stars"]', "There it has '\\xa0' (no-break space)"),
    ("[entity.brand]", DEEP + "[entity.brand]", "deeper than the limit of 20"),
    (
        "[entity.brand]",
        '[entity.brand]\ntransform = "nowhere:f"',
        "entity.brand.transform: cannot load nowhere",
    ),
    ("[entity.brand]", '[entity.brand]\nmapping = "none.json"', "none.json: No such file"),
    ("retired = 0", "retird = 0", "products has no column 'retird'. Did you mean 'retired'?"),
    ("retired = 0", "retired = = 0", "is not an SQL condition"),
    ("retired = 0", "1) OR (1", "is not an SQL condition"),
    ("retired = 0", "brands.id = 1", "only the columns of products"),
    ("retired = 0", "id IN (SELECT 1)", "SELECT is not allowed"),
    ("retired = 0", "price < NOW()", "NOW() must be compared with a DATE, DATETIME or TIMESTAMP column"),
    ("retired = 0", "price < current_date", "current_date is not allowed"),
    ("retired = 0", "name = current_user", "is not allowed"),
    ("retired = 0", "is_visible(id)", "is_visible is not allowed"),
    ("retired = 0", "1 /*! OR RAND() */", "SQL comment"),
    ("retired = 0", "1; DROP TABLE brands", "is not allowed"),
]


def test_a_config_mistake_names_its_place_and_changes_nothing(project, subtests):
    project.script(SHOP_SQL)
    # To PostgreSQL, @x is the absolute value of a column.
    variable = ("retired = 0", "id = @x", "has no column 'x'" if project.is_postgresql else "is not allowed")
    for right, wrong, message in [*CONFIG_MISTAKES, variable]:
        with subtests.test(wrong[:40]):
            project.configure(SHOP_CONFIG.replace(right, wrong))
            with pytest.raises(ConfigError) as raised:
                project.init()
            assert message in str(raised.value)
    assert not project.sql("SHOW TABLES LIKE 'reindex%'")


@pytest.mark.mysql_only
def test_ordinary_conditions_are_accepted(shop):
    where = (
        "NOT (`Retired`) AND name NOT LIKE '%now()%' AND COALESCE(products.price, 0) IN (4, 45) AND id != 0"
    )
    shop.configure(SHOP_CONFIG.replace("retired = 0", where))
    shop.backfill()

    assert set(shop.documents("products")) == {"3", "4"}


def test_a_config_reads_the_same_with_a_bom_and_crlf(shop):
    clean = load_config(shop.config_path)
    text = shop.config_path.read_text()
    shop.config_path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_config(shop.config_path) == clean

    shop.config_path.write_bytes(text.encode("utf-16"))
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        load_config(shop.config_path)


def test_absent_things_are_reported_and_lose_nothing(shop, subtests):
    row = shop.signal("product", [1])
    database_url, search_url, password = shop.database_url, shop.search_url, shop.stack.database.password
    for link in (shop.link_database(), shop.link_search()):
        link.cut()
    unknown = "does not exist" if shop.is_postgresql else "Unknown database"
    odd_option = "takes only the options" if shop.is_postgresql else "set database.tls or database.ca_file"
    cases = [
        (database_url.replace(password, "wrong-" + password), search_url, 3, "refused the login"),
        (database_url + "x", search_url, 3, unknown),
        (database_url.replace(password, "a@b/" + password), search_url, 2, "percent-encoded"),
        (database_url + "?ssl_ca=ca.pem", search_url, 2, odd_option),
        (shop.database_url, search_url, 3, "Cannot reach the database at 127.0.0.1"),
        (database_url, shop.search_url, 3, "Cannot reach the search engine at 127.0.0.1"),
        (database_url, search_url + "/pre@fix", 2, "search.url must look like"),
        (database_url + "#x", search_url, 3, unknown),
        (database_url, "localhost", 2, "search.url must look like"),
    ]
    for shop.database_url, shop.search_url, code, message in cases:
        with subtests.test(message):
            shop.configure(SHOP_CONFIG)
            said = shop.run("poll", "--once", expect=code).stderr
            assert message in said and password not in said and len(said.splitlines()) <= 2
            assert (shop.row(row)["status"], shop.row(row)["retry_count"]) == ("pending", 0)


@pytest.mark.slow
def test_a_missing_config_outbox_or_index_says_what_to_run(project):
    assert "toolkit scaffold" in project.run("poll", expect=2).stderr
    project.configure(SHOP_CONFIG)
    assert "no table 'products'" in project.run("init", expect=2).stderr
    project.script(SHOP_SQL)
    assert "Run `toolkit init`" in project.run("poll", "--once", expect=3).stderr
    assert "Run `toolkit init`" in project.run("backfill", expect=3).stderr


@pytest.mark.parametrize("version", ["10.5.27-MariaDB-log", "5.5.5-10.3.39-MariaDB", "5.7.44", "8.0.28-19"])
def test_a_server_too_old_for_skip_locked_is_refused(version):
    with pytest.raises(ToolkitError, match=r"too old.*SKIP LOCKED.*Upgrade to"):
        require_recent_server(version)
