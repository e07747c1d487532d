"""From an unknown database to a live index, with no edit to the config."""

import os
import tomllib
from pathlib import Path

import pytest

from tests.support.shared_data import chinook_script, data_file
from tests.support.shop import SHOP_SQL
from toolkit import Outbox
from toolkit.config import Config, DatabaseConfig, SearchConfig
from toolkit.harness.subject.dumps import Dump
from toolkit.operations.scaffold.names import looks_secret
from toolkit.operations.scaffold.text import scaffold_text


def scaffold(project, *tables):
    servers = {"TOOLKIT_DATABASE_URL": project.database_url, "TOOLKIT_SEARCH_URL": project.search_url}
    text = project.run("scaffold", *tables, env=os.environ | servers).stdout
    assert project.stack.database.password not in text
    # The engine is shared with other tests, so the indexes take this project's prefix.
    project.configure(text[text.index("[entity.") :].replace('index = "', 'index = "$'))
    return tomllib.loads(text)["entity"]


@pytest.mark.mysql_only
@pytest.mark.slow
def test_chinook(project):
    project.script(chinook_script())
    entities = scaffold(project, "Album", "Customer", "Employee", "Track")
    project.run("init", "--triggers")
    project.run("backfill")
    project.script("""
        UPDATE Artist SET Name = 'Renamed' WHERE ArtistId = 1;
        UPDATE Employee SET Title = 'Chief' WHERE EmployeeId = 1;
        DELETE FROM PlaylistTrack WHERE TrackId = 1 AND PlaylistId > 1;
    """)
    project.run("poll", "--drain")

    track = project.document("track", 1)
    assert track["album"]["artist"]["Name"] == "Renamed"
    assert track["playlist"] == ["Music"]
    assert project.document("customer", 1)["support_rep"]["ancestors"][0]["Title"] == "Chief"
    assert list(entities["customer"]["many"]) == ["invoice"]
    project.assert_in_step()


def test_secrets_are_left_out(project):
    project.script(SHOP_SQL + """
        CREATE TABLE users (id INT PRIMARY KEY, name TEXT, `PasswordHash` TEXT, api_key TEXT, avatar BLOB);
        CREATE TABLE sessions (id CHAR(40) PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id));
        ALTER TABLE reviews ADD user_id INT;
        ALTER TABLE reviews ADD FOREIGN KEY (user_id) REFERENCES users (id)
    """)  # fmt: skip
    entities = scaffold(project, "products", "users")

    assert entities["users"]["fields"] == ["id", "name"]
    assert list(entities["users"]["many"]) == ["reviews"]
    assert entities["products"]["many"]["reviews"]["one"]["user"]["fields"] == ["id", "name"]
    assert "PasswordHash (looks like a secret)" in project.config_path.read_text()


@pytest.mark.parametrize(
    "name", ["passwd", "user_pass", "SSN", "remember_token", "otpSecret", "salt", "APIKey"]
)
def test_names_that_look_secret(name):
    assert looks_secret(name)


@pytest.mark.parametrize(
    "name", ["passenger", "hashtag", "basalt", "shipping", "author_key", "session_title"]
)
def test_names_that_do_not(name):
    assert not looks_secret(name)


@pytest.mark.mysql_only
def test_types_keys_and_flat_lists_are_drafted(project):
    project.script("""
        CREATE TABLE pages (
            site INT, title VARBINARY(99), is_new BOOL, level TINYINT(1), picture BLOB, PRIMARY KEY (site, title));
        CREATE TABLE tags (id INT PRIMARY KEY, name TEXT, created_at DATETIME);
        CREATE TABLE page_tags (site INT, title VARBINARY(99), tag INT, FOREIGN KEY (tag) REFERENCES tags (id),
            FOREIGN KEY (site, title) REFERENCES pages (site, title));
        CREATE TABLE codes (code CHAR(2) NOT NULL UNIQUE, `${name}` TEXT);
        INSERT INTO pages VALUES (1, 'Thé', 1, 3, x'89504e47');
        INSERT INTO tags VALUES (1, 'tea', NULL);
        INSERT INTO page_tags VALUES (1, 'Thé', 1);
        INSERT INTO codes VALUES ('fr', 'France')
    """)
    scaffold(project, "pages", "codes")
    project.init()
    project.backfill()

    assert project.documents("pages") == {
        "1:5468c3a9": {"site": 1, "title": "Thé", "is_new": True, "level": 3, "tags": ["tea"]}
    }
    assert project.document("pages", "1:5468c3a9")["is_new"] is True
    assert project.documents("codes") == {"fr": {"code": "fr", "${name}": "France"}}


def test_history_and_users_are_left_out_unless_asked_for(project):
    project.script(SHOP_SQL + """
        CREATE TABLE auth_user (id INT PRIMARY KEY, email TEXT);
        CREATE TABLE price_history (id INT PRIMARY KEY, product INT, FOREIGN KEY (product) REFERENCES products (id));
        ALTER TABLE products ADD editor INT, ADD FOREIGN KEY (editor) REFERENCES auth_user (id)
    """)  # fmt: skip

    assert "email" not in str(scaffold(project, "products"))
    assert "--include price_history" in project.config_path.read_text().replace("\n#", "")
    asked = scaffold(project, "products", "--include", "auth_user")["products"]
    assert "editor_record" in asked["one"] and "price_history" not in asked["many"]


def test_a_product_holds_no_customer_and_no_address_unless_asked_for(project):
    project.script(SHOP_SQL + """
        CREATE TABLE customers (id INT PRIMARY KEY, surname TEXT, phone TEXT);
        CREATE TABLE sales (
            id INT PRIMARY KEY, product INT, buyer INT, billing_address TEXT, gift_email TEXT, shipping_cost INT,
            FOREIGN KEY (product) REFERENCES products (id), FOREIGN KEY (buyer) REFERENCES customers (id))
    """)  # fmt: skip

    sales = scaffold(project, "products")["products"]["many"]["sales"]
    assert sales["fields"] == ["id", "product", "buyer", "shipping_cost"] and "one" not in sales

    asked = scaffold(project, "products", "--include", "sales", "--include", "customers")
    assert all(name in str(asked) for name in ("billing_address", "gift_email", "phone"))


@pytest.mark.mysql_only
def test_with_no_foreign_keys_it_says_so_and_offers_relations_that_work(project):
    Dump(data_file("apps/wordpress.sql.gz")).load(project.stack.database, project.name)

    assert scaffold(project, "wp_posts")["wp_posts"].keys().isdisjoint({"one", "many"})
    head, said, offered = project.config_path.read_text().partition("to use it.\n")
    assert "No foreign key leads to or from wp_posts" in head
    project.config_path.write_text(head + said + offered.replace("\n# ", "\n"))
    project.init()
    project.backfill()
    assert {"wp_postmeta", "wp_comments"} <= project.document("wp_posts", 1).keys()


def test_an_unknown_table_names_the_nearest(project):
    project.script(SHOP_SQL)
    environment = os.environ | {"TOOLKIT_DATABASE_URL": project.database_url}

    assert "Did you mean 'products'" in project.run("scaffold", "product", env=environment, expect=2).stderr


@pytest.mark.mysql_only
def test_awkward_names_work_everywhere(project):
    project.script("""
        CREATE TABLE `Group` (`Key` INT PRIMARY KEY, `it's 100%s` TEXT, `from` INT,
            FOREIGN KEY (`from`) REFERENCES `Group` (`Key`) ON DELETE CASCADE);
        CREATE TABLE `or``der: %` (`se"lect` VARCHAR(9) PRIMARY KEY, `é :b {}` INT, `Group ``id``\\` INT,
            CONSTRAINT `a ``) b` FOREIGN KEY (`Group ``id``\\`) REFERENCES `Group` (`Key`)
            ON DELETE SET NULL ON UPDATE CASCADE);
        INSERT INTO `Group` VALUES (1, 'top', NULL), (2, 'low', 1);
        INSERT INTO `or``der: %` VALUES ('%s', 1, 2), (':x', 2, 1)
    """)
    scaffold(project, "or`der: %", "Group")
    project.init()
    project.backfill()
    Outbox.from_config(project.config_path).enqueue_cascade(project.connection, "Group", 2, op="delete")
    project.sql("DELETE FROM `Group` WHERE `Key` = 2")
    project.drain()
    project.assert_in_step()

    project.init(triggers=True)
    for statement in (
        "UPDATE `Group` SET `Key` = 3, `it's 100%s` = 'new'",
        "UPDATE `or``der: %` SET `é :b {}` = 7",
    ):
        project.sql(statement)
        project.drain()
        project.assert_in_step()
    assert project.document("or_der", ":x")["group"]["it's 100%s"] == "new"


@pytest.mark.mysql_only
def test_a_foreign_key_may_spell_its_column_in_another_case(project):
    project.script("""
        SET foreign_key_checks = 0;
        CREATE TABLE comments (id INT PRIMARY KEY, post INT,
            FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE);
        CREATE TABLE posts (ID INT PRIMARY KEY, link TEXT);
        INSERT INTO posts VALUES (1, 'here');
        INSERT INTO comments VALUES (7, 1)
    """)
    scaffold(project, "posts")
    project.init(triggers=True)
    project.backfill()

    assert project.document("posts", 1) == {"ID": 1, "link": "here", "comments": [{"id": 7, "post": 1}]}


def test_no_password_is_printed_however_it_is_written():
    database = DatabaseConfig(url="mysql://u:hunter2?x@h/db?unix_socket=/s&password=hunter2")
    search = SearchConfig(url="http://u:p@hunter2,x@a:9200,https://u:hunter2@b")

    printed = tomllib.loads(
        scaffold_text(Config(path=Path(), base_dir=Path(), database=database, search=search), [])
    )

    assert printed["database"]["url"] == "mysql://u@h/db?unix_socket=/s&password="
    assert printed["search"]["url"] == "http://u@a:9200,https://u@b"
